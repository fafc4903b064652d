"""The agents that the page offers, and which of them can play each side."""

import re
from collections.abc import Sequence
from typing import Any

from marblegym.agents.core.agent import Agent
from marblegym.agents.names import PRETRAINED, load_agent
from marblegym.envs.core.history import History
from marblegym.envs.core.rules import Rules
from marblegym.envs.support.errors import UsageError
from marblegym.envs.support.text import one_of

# The page analyses with the first policy that can play a side, so the strongest for each come first.
_POLICIES = dict.fromkeys(["fox", "geese-zero", "solitaire", *PRETRAINED])
_BUILT_IN = (
    *("random", "greedy", "solver", "alphabeta:2", "alphabeta:4", "alphabeta:6", "alphabeta:8", "mcts:1000"),
    *(f"pretrained:{name}" for name in _POLICIES),
    "mcts:800:pretrained:fox+pretrained:geese",
    *(f"mcts:200:pretrained:{name}" for name in PRETRAINED if name.endswith("-zero")),
)
_STAND_INS = ("alphabeta:4", "greedy")  # never `solver`, which builds tables
_CHECKBOXES = {"nest_egg": "Nest Egg", "huffing": "Huffing"}
_SWITCH = re.compile(rf"\b({'|'.join(_CHECKBOXES)})[ =](?i:(true|false))(, not (True|False))?")


def for_the_page(message: str) -> str:
    """A message with the page's checkboxes in place of options, as "Huffing ticked" for "huffing=true"."""

    def checkbox(found: re.Match[str]) -> str:
        state = "ticked" if found[2].lower() == "true" else "unticked"
        return f"{_CHECKBOXES[found[1]]} {state}"

    return _SWITCH.sub(checkbox, message)


def _refusal(agent: Agent, rules: Rules, side: str) -> str | None:
    try:
        agent.check(rules, side)
    except UsageError as error:
        return for_the_page(str(error).partition(";")[0])  # what follows is advice for the command line
    return None


def _can_analyse(agent: Agent, rules: Rules, side: str) -> bool:
    network = agent.evaluator(rules.players.index(side))
    return network is not None and network.has_values(rules)


class Roster:
    """Requests choose among these agents by name, and a name is never loaded: it cannot reach a file."""

    def __init__(self, extra: Sequence[Agent]) -> None:
        self.agents = {agent.name: agent for agent in (*extra, *map(load_agent, _BUILT_IN))}

    def agent_to_act(self, name: str | None, game: History) -> Agent:
        """The agent of this name, if it can play the side whose turn it is."""
        agent = self.agents[one_of("agent", name, self.agents)]
        agent.check(game.rules, game.side)
        return agent

    def offers(self, rules: Rules) -> dict[str, Any]:
        """By side: who can play it, who can analyse it, why the others cannot, and who stands in for them."""
        offers: dict[str, Any] = {"agents": {}, "policies": {}, "refusals": {}, "stand_ins": {}}
        for side in reversed(rules.players):
            refusals = {name: _refusal(agent, rules, side) for name, agent in self.agents.items()}
            able = [name for name, refusal in refusals.items() if refusal is None]
            offers["agents"][side] = able
            offers["policies"][side] = [name for name in able if _can_analyse(self.agents[name], rules, side)]
            offers["refusals"][side] = {name: refusal for name, refusal in refusals.items() if refusal}
            offers["stand_ins"][side] = next(name for name in _STAND_INS if name in able)
        return offers
