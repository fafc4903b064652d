import json
import sys

import numpy as np
import pytest
from helpers import first_legal

from marblegym.agents import Agent, load
from marblegym.agents.names import Pair, load_agent
from marblegym.envs.ids import rules_of
from marblegym.training import BrokenAgentWarning, benchmark, evaluate, exploit, match, tournament
from marblegym.training.evaluation.arena import play_games, seeds_for

SHORT = {"max_cycles": 6}
EVALUATIONS = {
    "evaluate": lambda agent: evaluate(agent, "Geese-v0", games=4, options=SHORT),
    "opponent": lambda agent: evaluate("random", "Fox-v0", opponent=agent, games=4, options=SHORT),
    "guide": lambda agent: evaluate(load("mcts:1", guide=agent), "Geese-v0", games=4, options=SHORT),
    "match": lambda agent: match(agent, "random", 4, options=SHORT),
    "tournament": lambda agent: tournament(["random", agent], 4, options=SHORT, progress=False),
    "exploit": lambda agent: exploit(agent, "geese", progress=False),
    "benchmark": lambda agent: benchmark(agent, "Geese-v0", quick=True, options=SHORT, progress=False),
}
COMMANDS = [
    "eval {} --env Geese-v0 --games 4 --move-seconds inf",
    "match {} random --games 4 --move-seconds inf",
    "tournament {} random --games 4 --workers 1 --move-seconds inf",
    "exploit {} --side geese",
    "benchmark {} --env Geese-v0 --quick --workers 1 --move-seconds inf",
]


def crashing(observations, masks):
    raise RuntimeError("out of \x1b[31mideas")


def homesick(observations, masks):
    """Fails once the fox has left the column in which it began."""
    if not observations[:, 66:99][:, [1, 4, 9, 16, 23, 28, 31]].any(axis=1).all():
        raise RuntimeError("out of \x1b[31mideas")
    return -masks.cumsum(axis=1), np.zeros(len(masks))


@pytest.fixture
def _importable(monkeypatch):
    monkeypatch.setitem(sys.modules, "mine", sys.modules[__name__])


@pytest.mark.parametrize("way", [name for name in EVALUATIONS if name != "tournament"])
def test_an_agent_that_never_moves_raises_with_its_traceback(way):
    with pytest.raises(ValueError, match="crashing never made a legal move: RuntimeError: out of") as caught:
        EVALUATIONS[way](crashing)
    assert "in crashing" in caught.value.__notes__[0]


@pytest.mark.parametrize("way", EVALUATIONS)
def test_an_agent_that_fails_at_times_warns_once_at_the_caller(way):
    with pytest.warns(BrokenAgentWarning, match="homesick failed.*RuntimeError: out of") as caught:
        (failure,) = EVALUATIONS[way](homesick)["failures"]
    assert [warning.filename for warning in caught] == [__file__]
    assert "\x1b" not in str(caught[0].message)
    assert 0 < failure["forfeits"] <= failure["games"]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("way", [name for name in EVALUATIONS if name != "guide"])
def test_a_sound_agent_is_quiet(way):
    assert EVALUATIONS[way](first_legal)["failures"] == []


class Slips:
    """Plays the first legal action, but spoils some rows of its first reply. It counts what it is asked."""

    def __init__(self, rows, spoil):
        self.rows, self.spoil, self.sizes = rows, spoil, []

    def __call__(self, observations, masks):
        actions = masks.argmax(axis=1).tolist()
        if not self.sizes:
            for row in self.rows:
                actions[row] = self.spoil(masks[row])
        self.sizes.append(len(masks))
        return actions


def as_subclass(function):
    class Wrapped(Agent):
        def act(self, states):
            return function(None, states.masks())

    return Wrapped()


def forfeited_games(agent, games=10):
    """Numbered from 0."""
    player = load_agent(agent)
    rules = rules_of("marblegym/FoxAndHounds-v0")
    played = play_games(rules, rules.start.repeat(games), [player, player], seeds_for(0, games))
    assert sum(log.forfeits for log in played.forfeit_logs) == len(played.forfeits)
    return sorted(played.forfeits)


@pytest.mark.parametrize("dress", [lambda f: f, as_subclass, lambda f: Pair(*[load_agent(f)] * 2)])
@pytest.mark.parametrize("spoil", [np.argmin, lambda _: -1, lambda _: 10**30, lambda _: None, lambda _: 2.5])
@pytest.mark.parametrize("rows", [[2, 7], list(range(10))])
def test_a_reply_stands_and_only_its_bad_rows_forfeit(rows, spoil, dress):
    slips = Slips(rows, spoil)
    assert forfeited_games(dress(slips)) == rows
    assert set(slips.sizes[1:]) <= {10 - len(rows)}


@pytest.mark.parametrize("spoiled", [0, 1], ids=["logits", "values"])
def test_only_the_rows_that_hold_nan_forfeit(spoiled):
    rows = [2, 7]

    def network(observations, masks):
        reply = np.zeros(masks.shape), np.zeros(len(masks))
        reply[spoiled][rows] = np.nan
        rows.clear()
        return reply

    assert forfeited_games(network) == [2, 7]


def test_a_reply_of_the_wrong_shape_forfeits_every_game():
    assert forfeited_games(lambda seen, masks: masks[0].argmax()) == list(range(10))


def test_an_error_that_does_not_come_again_costs_a_game():
    errors = [RuntimeError("once")]

    def stumbles(observations, masks):
        if errors:
            raise errors.pop()
        return masks.argmax(axis=1)

    assert len(forfeited_games(stumbles)) == 1


def test_the_reply_of_an_agents_own_helper_is_not_taken_for_its_reply():
    helper = load(lambda seen, masks: masks.argmin(axis=1)[:1].tolist() + masks.argmax(axis=1)[1:].tolist())

    class Asks(Agent):
        def act(self, states):
            return helper.act(states)

    with pytest.raises(ValueError, match="Asks never made a legal move"):
        evaluate(Asks(), games=10)


@pytest.mark.usefixtures("_importable")
@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("line", COMMANDS)
def test_a_command_says_so_first_and_fails(command, line):
    status, out, errors = command(*line.format("mine:crashing").split())
    assert (status, out, errors.count("\n")) == (2, "", 1)
    assert "never made a legal move: RuntimeError: out of" in errors
    status, out, errors = command(*line.format("mine:homesick").split(), "--json")
    assert status == 1
    assert errors.startswith("marblegym: the agent mine:homesick failed")
    assert "\x1b" not in errors
    assert json.loads(out)["failures"][0]["cause"].startswith("RuntimeError")


@pytest.mark.usefixtures("_importable")
def test_exploit_keeps_the_game_in_which_the_agent_failed(command, tmp_path):
    status, out, _ = command("exploit", "mine:homesick", "--save", tmp_path / "game.txt")
    assert (status, "loses this game (illegal_action)" in out) == (1, True)
    assert (
        "RuntimeError"
        in json.loads(command("replay", tmp_path / "game.txt", "--json")[1])["notes"]["forfeit"]
    )
