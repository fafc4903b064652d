"""An id that a user registers works wherever ours do, and nothing that is stored depends on it."""

import json
import sys

import gymnasium as gym
import pettingzoo
import pytest
from helpers import ROOT
from sb3_contrib import MaskablePPO

import marblegym
from marblegym.agents import load, solve
from marblegym.envs import UsageError, load_game
from marblegym.envs.core.registry import full_id, known_games, own_ids, simulator_for
from marblegym.envs.ids import described_ids, id_for, make_simulator, portable_task
from marblegym.envs.solitaire.env import SolitaireEnv
from marblegym.training import benchmark, dataset, evaluate, exploit, export, match, tournament

SOLITAIRE = "marblegym.envs.solitaire.env:SolitaireEnv"
ONE_SIDE = "marblegym.agents.single_agent:FoxAndGeeseEnv"
FOX_GAME = "marblegym.agents.single_agent:FoxGameEnv"
REGISTRIES = gym.registry, pettingzoo.aec_registry, pettingzoo.parallel_registry


@pytest.fixture(autouse=True)
def _registries_restored():
    before = [set(registry) for registry in REGISTRIES]
    marblegym.register("Small-v0", "marblegym/FoxGame-v0", variant="hounds4")
    yield
    for registry, ids in zip(REGISTRIES, before, strict=True):
        for env_id in registry.keys() - ids:
            del registry[env_id]


@pytest.fixture
def users_module(tmp_path, monkeypatch):
    """`my_ids.py` in the current folder, not yet imported."""
    code = "import marblegym\nmarblegym.register('Tiny-v0', 'FoxGame-v0', variant='hounds4')\n"
    (tmp_path / "my_ids.py").write_text(code)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    yield
    sys.modules.pop("my_ids", None)


def test_it_is_registered_wherever_its_base_is():
    envs = [gym.make("Small-v0"), gym.make_vec("Small-v0", 3)]
    envs += [pettingzoo.make(kind, "Small-v0") for kind in ("aec", "parallel")]
    assert [type(env).__name__ for env in envs] == [
        "FoxGameEnv",
        "FoxGameVectorEnv",
        "FoxGameAEC",
        "FoxGameParallel",
    ]
    assert envs[0].action_space.n == envs[1].single_action_space.n == envs[2].action_space("fox_0").n == 18

    marblegym.register("Both-v0", "FoxAndGeese13-v0", huffing=False)
    assert pettingzoo.make("aec", "Both-v0").action_space("fox_0").n == 241
    with pytest.raises(UsageError, match=r'pettingzoo\.make\("aec", "Both-v0"\)'):
        gym.make("Both-v0")


def test_options_of_one_side_stay_with_gymnasium():
    marblegym.register("lab/Hounds-v1", "Small-v0", side="geese", opponent="greedy", max_episode_steps=1)
    env = gym.make("lab/Hounds-v1")
    assert env.step(env.reset()[1]["action_mask"].argmax())[3] is True
    assert make_simulator("lab/Hounds-v1", 1, {}).controlled == ("geese",)
    assert pettingzoo.make("aec", "lab/Hounds-v1").possible_agents == ["geese_0", "fox_0"]


@pytest.mark.filterwarnings("error")
def test_registering_again_replaces_it_everywhere():
    marblegym.register("Small-v0", "SolitaireTriangle-v0", goal="a3")
    assert gym.make("Small-v0").action_space.n == 36
    assert "Small-v0" not in pettingzoo.aec_registry.keys() | pettingzoo.parallel_registry.keys()


@pytest.mark.parametrize(
    ("env_id", "base_id", "options", "cause"),
    [
        ("New-v0", "FoxGame-v0", {"varient": "asalto"}, "did you mean 'variant'"),
        ("New-v0", "FoxGame-v0", {"variant": "hounds7"}, "unknown variant"),
        ("New-v0", "FoxGame-v0", {"side": "wolf"}, "unknown side"),
        ("New-v0", "FoxAndGeese-v0", {"side": "fox"}, "unknown option 'side'"),
        ("New-v0", "Solitaire-v0", {"max_episode_steps": 0}, "max_episode_steps must be"),
        ("New-v0", "Solitare-v0", {}, "did you mean 'marblegym/Solitaire-v0'"),
        ("New-v0", "CartPole-v1", {}, "not one of marblegym's own envs"),
        ("CartPole-v1", "Fox-v0", {}, "the id of another env"),
        ("marblegym/Fox-v0", "Geese-v0", {}, "marblegym's own"),
        ("my id", "Fox-v0", {}, "an id is written like"),
        ("mine:New-v0", "Fox-v0", {}, "an id is written like"),
    ],
)
def test_a_mistake_is_refused_when_it_is_registered(env_id, base_id, options, cause):
    before = [dict(registry) for registry in REGISTRIES]
    with pytest.raises(UsageError, match=cause):
        marblegym.register(env_id, base_id, **options)
    assert list(REGISTRIES) == before


@pytest.mark.parametrize(
    ("entry_point", "preset", "own_id"),
    [
        (SOLITAIRE, {"board": "triangle15", "goal": "a3", "render_mode": "ansi"}, "SolitaireTriangle"),
        (SolitaireEnv, {"marbles": (3, 4)}, "Solitaire"),
        (ONE_SIDE, {}, "Fox"),
        (ONE_SIDE, {"side": "geese", "layout": "flock13", "huffing": False}, "Geese13"),
        (FOX_GAME, {"variant": "hounds6"}, "FoxGame"),
        (FOX_GAME, {"variant": "asalto", "side": "geese"}, "Asalto"),
    ],
)
def test_a_plain_gymnasium_id_is_the_same_env_as_its_portable_task(entry_point, preset, own_id):
    gym.register("Plain-v0", entry_point, kwargs=preset)
    wanted = gym.make("Plain-v0").unwrapped._simulator
    env_id, options = portable_task("Plain-v0", {"observation": "planes"})
    del gym.registry["Plain-v0"]
    simulator = make_simulator(env_id, 1, options)
    assert env_id == f"marblegym/{own_id}-v0"
    assert type(simulator) is type(wanted)
    assert simulator.options == wanted.options | {"observation": "planes"}


def test_a_variant_file_is_read_when_the_id_is_registered(tmp_path):
    path = tmp_path / "mine.toml"
    path.write_text((ROOT / "envs/fox_games/variants/hounds6.toml").read_text())
    wanted = load_game("FoxGame-v0", variant=path).start().positions
    marblegym.register("Declared-v0", "FoxGame-v0", variant=path)
    gym.register("Plain-v0", FOX_GAME, kwargs={"variant": path})
    env_id, options = portable_task("Plain-v0")
    path.unlink()
    assert load_game("Declared-v0").start().positions == wanted
    assert make_simulator(env_id, 1, json.loads(json.dumps(options))).rules.num_actions == 50


def test_an_env_with_code_of_its_own_is_not_taken_for_ours():
    class Generous(SolitaireEnv):
        def step(self, action):
            return *super().step(action)[:1], 1.0, False, False, {}

    gym.register("Subclass-v0", Generous)
    gym.register("Function-v0", lambda: gym.make("marblegym/Solitaire-v0"))
    gym.register("Wrapped-v0", SOLITAIRE, additional_wrappers=(gym.wrappers.ClipReward.wrapper_spec(),))
    for env_id in ("Subclass-v0", "Function-v0", "Wrapped-v0"):
        with pytest.raises(UsageError, match="adds code to one"):
            simulator_for(env_id)


def test_it_never_passes_for_one_of_ours():
    gym.register("marblegym/Squatter-v0", SOLITAIRE, kwargs={"board": "triangle15", "goal": "a1"})
    gym.register("Fox-v0", SOLITAIRE)
    assert (full_id("Fox-v0"), full_id("fox-v0"), full_id("small-V0")) == (
        "Fox-v0",
        "marblegym/Fox-v0",
        "Small-v0",
    )
    assert not {"marblegym/Squatter-v0", "Small-v0"} & {env_id for env_id, _, _ in own_ids()}
    assert id_for("solitaire", {"board": "triangle15", "goal": "a1"}) == "marblegym/SolitaireTriangle-v0"
    assert list(known_games()) == ["solitaire", "fox_and_geese", "fox_game"]
    assert described_ids()["Small-v0"] == "Fox game, variant='hounds4'"


@pytest.mark.usefixtures("users_module")
def test_a_module_is_imported_only_for_an_id_that_names_it():
    with pytest.raises(UsageError, match=r"unknown env 'Tiny-v0'.*module:Id-v0"):
        load_game("Tiny-v0")
    with pytest.raises(UsageError, match="unknown env"):  # a check for trust would not see this colon
        load_game("my_ids\uff1aTiny-v0")
    with pytest.raises(UsageError, match="No module named 'your_ids'"):
        load_game("your_ids:Tiny-v0")
    assert load_game("my_ids:Tiny-v0").start().positions == load_game("Small-v0").start().positions


@pytest.mark.usefixtures("users_module")
def test_a_modules_ids_are_listed_after_ours():
    assert list(described_ids(["my_ids"]))[-2:] == ["Small-v0", "Tiny-v0"]


def test_it_is_judged_as_its_base_with_those_options():
    marblegym.register("Opened-v0", "Small-v0", opening_turns=1)
    base = {"env": "FoxGame-v0", "options": {"variant": "hounds4", "opening_turns": 1}}
    own = evaluate("greedy", "Opened-v0", games=20)
    assert own == evaluate("greedy", games=20, **base) | {"env": "Opened-v0"}
    assert own["opening_turns"] == 1
    assert match("greedy", "random", 4, env="Opened-v0") == match("greedy", "random", 4, **base)
    rivals = ["greedy", "random"]
    assert tournament(rivals, 4, env="Opened-v0", progress=False) == tournament(
        rivals, 4, progress=False, **base
    )
    assert exploit("greedy", "fox", env="Small-v0", progress=False)["rules"]["variant"] == "hounds4"
    assert solve(env="Small-v0") == solve(variant="hounds4")


def test_its_side_and_its_opponent_are_those_of_an_evaluation():
    marblegym.register("Hounds-v0", "Small-v0", side="geese", opponent="greedy")
    report = evaluate("random", "Hounds-v0", games=2)
    assert (list(report["sides"]), report["opponent"]) == (["geese"], "greedy")
    assert evaluate("random", "Hounds-v0", opponent="solver", games=2)["opponent"] == "solver"


def test_it_gets_a_benchmark_and_a_data_set(tmp_path):
    (entry,) = benchmark("random", "Small-v0", quick=True, progress=False)["entries"]
    assert entry["rules"]["variant"] == "hounds4"
    assert dataset("Small-v0", 8, tmp_path / "small.npz")["positions"] == 8


@pytest.mark.slow
def test_what_was_trained_on_it_opens_where_it_is_not_registered(tmp_path):
    marblegym.register("Corner-v0", "SolitaireTriangle-v0", empty="a3", goal="a3", marbles=(3, 5))
    model = MaskablePPO("MlpPolicy", gym.make("Corner-v0"), n_steps=64)
    model.save(tmp_path / "model.zip")
    assert export(model, tmp_path / "model.onnx", "Corner-v0")["env"] == "marblegym/SolitaireTriangle-v0"
    wanted = evaluate(model, "Corner-v0", games=20)
    del gym.registry["Corner-v0"]
    for path in ("model.zip", "model.onnx"):
        report = evaluate(load(tmp_path / path, trust=True), games=20)
        assert (report["task"], report["grades"]) == (wanted["task"], wanted["grades"])


@pytest.mark.slow
def test_worker_processes_do_not_need_it():
    rivals = ["greedy", "random"]
    alone = tournament(rivals, 4, env="Small-v0", progress=False)
    assert tournament(rivals, 4, env="Small-v0", workers=2, progress=False) == alone


@pytest.mark.usefixtures("users_module")
@pytest.mark.parametrize(
    ("words", "shown"),
    [
        ("eval random --games 2 --json --env", '"variant": "hounds4"'),
        ("solve --env", "Proved by the oracle"),
        ("play --watch greedy --seed 0", "alphabeta:4 plays"),
    ],
)
def test_a_command_takes_it_with_its_module(words, shown, command, monkeypatch):
    monkeypatch.setattr("marblegym.cli.terminal._WATCHING_PAUSE", 0)
    status, output, _ = command(*words.split(), "my_ids:Tiny-v0")
    assert status == 0
    assert shown in output
