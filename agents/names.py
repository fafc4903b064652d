"""`load`: from a name, a path or a user's object to an agent.

Each format of network is one case here: in `_from_object` if it is a live object, and in `_from_path` if it
is a file. A format is imported only when it is asked for, since most need a large library.
"""

import importlib.util
import os
import pkgutil
import re
import secrets
import sys
from collections.abc import Iterator
from importlib.machinery import SourceFileLoader
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple, Protocol, TypeAlias

import cloudpickle
import numpy as np

from marblegym.agents.baselines import AlphaBeta, Greedy, Random, SolverAgent
from marblegym.agents.core.agent import Agent, Reply, as_built_in, is_built_in
from marblegym.agents.core.evaluator import Evaluator, TrainingTask
from marblegym.agents.core.solver import MAX_DEPTH
from marblegym.agents.fox_and_geese.playout_search import PlayoutSearch
from marblegym.agents.language_models import LanguageModel, TextAgent
from marblegym.agents.networks.agent import Chooser, FunctionEvaluator, NetworkAgent, accepts
from marblegym.agents.networks.tasks import shared_task
from marblegym.agents.search.search_agent import SearchAgent
from marblegym.agents.search.simulations import MAX_SIMULATIONS
from marblegym.envs.core.arrays import Actions, GameArray, Rows, Seeds
from marblegym.envs.core.rules import OBSERVATIONS, Rules
from marblegym.envs.support.errors import UntrustedError, UsageError, WrongTypeError, require
from marblegym.envs.support.files import PathLike
from marblegym.envs.support.terminal import printable_line
from marblegym.envs.support.text import flag, one_of, quote, unknown, whole_number
from marblegym.envs.support.user_modules import loading


class Sb3Model(Protocol):
    """A model of Stable-Baselines3, which the base install cannot name."""

    policy: Any

    def predict(self, *args: Any, **kwargs: Any) -> Any: ...


AgentLike: TypeAlias = PathLike | Agent | Chooser | LanguageModel | Sb3Model

# A change to how `greedy`, `alphabeta` or `mcts` play needs a new version, and the old one stays.
YARDSTICK_VERSION = 0
_YARDSTICK_NAME = re.compile(
    r"(?P<kind>greedy|alphabeta|mcts)(?:-v(?P<version>\d+))?(?::(?P<size>[^:+]*)(?::(?P<extra>.*))?)?",
    re.IGNORECASE,
)
_MOST_DIGITS = 11  # of a number in a name
CODE_NAME = re.compile(r"[^\W\d][\w.]*:[^\W\d][\w.]*")  # package.module:name

_SHIPPED = Path(__file__).with_name("networks") / "pretrained"
PRETRAINED = tuple(sorted({folder.name.rpartition("-v")[0] for folder in _SHIPPED.glob("*-v*")}))
_ABOUT_PRETRAINED = {
    "solitaire": "the centre game from any position, learnt without the oracle",
    "solitaire-taught": "the same, learnt from the oracle",
    "fox": "the fox, learnt against a search",
    "geese": "the geese, learnt by self-play; it can play the fox too",
    "geese-taught": "the geese, taught by the table of clean wins",
    "hounds-zero": "Fox and Hounds by AlphaZero; its hounds always win from the start",
    "geese-zero": "both sides of Fox and Geese by AlphaZero, from the raw board",
    "geese13-zero": "the same for the 13-piece start",
    "solitaire-zero": "the centre game by KLENT, from the raw board",
}
AGENTS = {
    "random": "a uniform legal action",
    "greedy": "looks one action ahead",
    "solver": "perfect where the oracle is exact; elsewhere it takes proved wins, and searches",
    "alphabeta:DEPTH": "a game for two, searched DEPTH turns; alphabeta:DEPTH:SECONDS limits the time",
    "mcts:SIMULATIONS": "Fox and Geese by playouts; mcts:SIMULATIONS:POLICY searches any game with a network",
    **{f"pretrained:{name}": about for name, about in _ABOUT_PRETRAINED.items() if name in PRETRAINED},
    "pretrained:NAME-vN": "one version of those for good; without it, the newest",
    "RUN_FOLDER": "the policy that `marblegym train` left there",
    "MODEL.zip": "a Stable-Baselines3 model, with --trust",
    "MODEL.onnx": "a network from `marblegym export` or any framework; it needs no --trust",
    "package.module:callable": "your function, PyTorch module, SB3 model or Agent",
    "FILE.py": "the same, which that file calls `agent` or `act`, or its only subclass of Agent",
    "FOX+GEESE": "one agent for each side",
}


class _Permissions(NamedTuple):
    """What loading an agent may do."""

    unpickle_zips: bool
    import_code: bool = True
    load_foreign: bool = True  # a user's code, or a file that holds a program, which may hang or crash

    def require_foreign(self) -> None:
        if not self.load_foreign:
            raise _ForeignAgentError

    def require_import(self, name: str) -> None:
        if not self.import_code:
            raise UntrustedError(
                f"a file imports and runs {name}; if you trust that code, add --trust (trust=True)"
            )
        self.require_foreign()


class _ForeignAgentError(Exception):
    """Stops `load_if_ours` before anything of the agent has run."""


def load(
    agent: AgentLike,
    seed: int | None = None,
    *,
    trust: bool = False,
    mask: bool = False,
    observation: str | None = None,
    guide: AgentLike | tuple[AgentLike, AgentLike] | None = None,
) -> Agent:
    """Find or make an agent.

    Args:
        agent: a name from `marblegym list`, a run's folder, an ONNX file, an `Agent`, an SB3 model or
            policy, a PyTorch module, or a function from observations, and masks if it takes them, to
            actions or to logits and values.
        seed: makes the random choices of its `act` repeat.
        trust: allow an SB3 zip, which can run code when it is loaded.
        mask: let an SB3 model that learnt without masks play its best legal action. Otherwise it plays
            what it predicts, and an illegal action forfeits the game.
        observation: "flat" or "planes": what a function gets, whatever the env's kind is. With "text" it is a
            language model: it gets a list of prompts, and returns a list of replies.
        guide: for "mcts:SIMULATIONS": a network that guides the search, or a tuple of the fox's and the
            geese's.

    Returns:
        The agent.
    """
    if observation is not None:
        one_of("observation", observation, (*OBSERVATIONS, "text"))
    loaded = _find(agent, _Permissions(unpickle_zips=trust))
    if guide is not None:
        loaded = _with_guide(loaded, guide, trust, observation)
    elif observation is not None:
        loaded = _with_observation(loaded, observation)
    if flag("mask", mask) and is_built_in(loaded):
        loaded = loaded.masked()
    if seed is not None or loaded is not agent:
        loaded.seed(seed)
    return loaded


def load_agent(agent: AgentLike, *, trust: bool = False, imports: bool = True) -> Agent:
    """`load` for marblegym's own use: the agent has a `choose`, even if it is a user's subclass.

    Turn `imports` off for a name that a file gives. It may then not name a module.
    """
    return as_built_in(_find(agent, _Permissions(unpickle_zips=trust, import_code=imports)))


def load_if_ours(agent: AgentLike, trust: bool) -> Agent | None:
    """None for an agent that might hang or crash, of which nothing is run."""
    try:
        loaded = as_built_in(_find(agent, _Permissions(unpickle_zips=trust, load_foreign=False)))
    except _ForeignAgentError:
        return None
    return loaded if loaded.trusted else None


def _find(agent: AgentLike, permissions: _Permissions) -> Agent:
    if isinstance(agent, os.PathLike):
        found = _from_path(Path(agent), permissions)
    elif isinstance(agent, str):
        found = _from_name(agent.strip(), permissions)
    else:
        given = _from_object(agent)
        if given is None:
            raise WrongTypeError(
                f"an agent is a name, a path, an SB3 model or a callable, not {quote(agent)}"
            )
        return given
    found.name = printable_line(found.name)  # a file's name may hold any bytes, and every report carries it
    return found


def _with_observation(agent: Agent, observation: str) -> Agent:
    if not isinstance(agent, NetworkAgent):
        raise UsageError(f"{agent.name} knows what it observes; observation is for a function or a module")
    if observation != "text":
        return agent.with_evaluators(lambda network: network.with_observation(observation, fixed=True))
    network = agent.network
    if not isinstance(network, FunctionEvaluator) or not accepts(network.function, 1):
        raise UsageError(
            f'observation="text" is for a function of a list of prompts, which {agent.name} is not'
        )
    return TextAgent(network.function, agent.name)


def _with_guide(
    search: Agent, guide: AgentLike | tuple[AgentLike, AgentLike], trust: bool, observation: str | None
) -> Agent:
    if not isinstance(search, PlayoutSearch):
        raise UsageError(f"only mcts:SIMULATIONS takes a guide, not {search.name}")
    parts = guide if isinstance(guide, tuple) else (guide,)
    if len(parts) not in (1, 2):
        raise UsageError(f"a guide is one network, or the fox's and the geese's, not {len(parts)}")
    networks = [as_built_in(load(part, trust=trust, observation=observation)) for part in parts]
    whole_guide = networks[0] if len(networks) == 1 else Pair(*networks)
    return SearchAgent(f"{search.name}:{whole_guide.name}", search.simulations, whole_guide)


# Objects


def _is_a(thing: object, module: str, name: str) -> bool:
    """`isinstance` without an import: whoever holds an instance has imported its library."""
    return isinstance(thing, getattr(sys.modules.get(module), name, ()))


def _from_object(thing: Any, name: str | None = None) -> Agent | None:
    """An `Agent` or its class, an SB3 model or policy, a PyTorch module or a function; None for the rest."""
    if isinstance(thing, type) and issubclass(thing, Agent):
        return thing()
    if isinstance(thing, Agent):
        return thing

    is_sb3_model = _is_a(thing, "stable_baselines3.common.base_class", "BaseAlgorithm")
    if is_sb3_model or _is_a(thing, "stable_baselines3.common.policies", "BasePolicy"):
        from marblegym.agents.networks.sb3_model import Sb3Evaluator

        return NetworkAgent(Sb3Evaluator(thing, name))
    # A module that needs the masks too is called as any other function is, with NumPy's arrays.
    if _is_a(thing, "torch.nn", "Module") and accepts(thing.forward, 1):
        from marblegym.agents.networks.torch_module import ModuleEvaluator

        return NetworkAgent(ModuleEvaluator(thing, name))
    if callable(thing):
        return NetworkAgent(FunctionEvaluator(thing, name))
    return None


# Files


def _from_path(path: Path, permissions: _Permissions, name: str | None = None) -> Agent:
    from marblegym.agents.networks.onnx_model import read_onnx
    from marblegym.agents.networks.policy_file import (
        MODULE_FILE,
        policy_evaluator,
        policy_folder,
        read_policy,
    )

    if not path.exists():
        raise UsageError(f"there is no agent at {path}")
    suffix = path.suffix.lower()

    if path.is_dir() or path.name in ("policy.json", "policy.safetensors"):
        folder = policy_folder(path)
        policy = read_policy(folder)
        if policy.description.network != "module":
            return NetworkAgent(policy_evaluator(name or str(path), policy))
        permissions.require_foreign()
        network = read_onnx(str(path), folder / MODULE_FILE)
        return NetworkAgent(network.changed(met=policy.description.met))

    if suffix == ".onnx":
        permissions.require_foreign()
        return NetworkAgent(read_onnx(str(path), path))

    if suffix == ".zip":
        if not permissions.unpickle_zips:
            raise UntrustedError(
                f"loading {path} can run code hidden in it; if you trust it, add --trust (trust=True)"
            )
        require("train", "an SB3 model")
        permissions.require_foreign()
        from marblegym.agents.networks.sb3_model import read_zip

        with loading(f"{path} as an SB3 model"):  # its policy may be the user's own
            return NetworkAgent(read_zip(path))

    if suffix == ".py":
        permissions.require_import(str(path))
        return _from_python_file(str(path))

    raise UsageError(f"{path} is neither a run folder, an ONNX file, a Python file nor an SB3 zip")


def _from_python_file(path: str) -> Agent:
    module_name = f"marblegym_agent_{secrets.token_hex(8)}"  # the file's own name may be that of any library
    loader = SourceFileLoader(module_name, path)
    spec = importlib.util.spec_from_loader(module_name, loader)
    assert spec is not None
    module = importlib.util.module_from_spec(spec)
    sys.modules[module_name] = module
    sys.path.append(str(Path(path).resolve().parent))
    with loading(f"the agent {path}"):
        loader.exec_module(module)
        cloudpickle.register_pickle_by_value(module)  # a worker cannot import it by that name
        agent = _from_object(_agent_defined_in(module), path)
    if agent is None:
        raise UsageError(f"{path} must define a function `act`, an `agent`, or exactly one subclass of Agent")
    agent.name = path
    return agent


def _agent_defined_in(module: ModuleType) -> Any:
    """What it calls `agent` or `act`, or else its only subclass of `Agent`, or else None."""
    members = vars(module)
    for name in ("agent", "act"):
        if name in members:
            return members[name]
    subclasses = [
        member
        for member in members.values()
        if isinstance(member, type) and issubclass(member, Agent) and member.__module__ == module.__name__
    ]
    return subclasses[0] if len(subclasses) == 1 else None


# Names


def _from_name(name: str, permissions: _Permissions) -> Agent:
    lower_name = name.lower()
    if yardstick := _yardstick(name, permissions):
        return yardstick
    if lower_name == "random":
        return Random()
    if lower_name == "solver":
        return SolverAgent()
    if lower_name.startswith("pretrained:") and "+" not in name:
        return _from_path(_shipped_folder(lower_name.removeprefix("pretrained:")), permissions, lower_name)
    if name and os.path.exists(name):  # noqa: PTH110  (`Path.exists` raises for a very long name)
        return _from_path(Path(name), permissions)
    if name.count("+") == 1:
        fox, geese = (as_built_in(_find(part, permissions)) for part in name.split("+"))
        return Pair(fox, geese)
    if CODE_NAME.fullmatch(name):
        permissions.require_import(name)
        return _from_code_name(name)
    if "/" in name or os.sep in name or lower_name.endswith((".zip", ".onnx", ".py")):
        raise UsageError(f"there is no agent at {name}")
    raise UsageError(unknown("agent", name, AGENTS))


def _yardstick(name: str, permissions: _Permissions) -> Agent | None:
    """`greedy`, `alphabeta` or `mcts`, whose play is versioned. None for any other name."""
    match = _YARDSTICK_NAME.fullmatch(name)
    if match is None:
        return None
    written_kind, version, size, extra = match.groups(default="")
    kind = written_kind.lower()
    if "+" in name and kind != "mcts":  # that names a pair. In `mcts:N:A+B`, the pair is the guide.
        return None
    if int(version or 0) != YARDSTICK_VERSION:
        raise UsageError(
            f"this marblegym has only version {YARDSTICK_VERSION} of {written_kind}, not {version}"
        )
    if kind == "alphabeta":
        return _alphabeta(name, depth_text=size, seconds_text=extra)
    if kind == "mcts":
        return _mcts(name, simulations_text=size, guide_name=extra, permissions=permissions)
    return None if size else Greedy()


def _number_in_name(what: str, text: str, most: int) -> int:
    is_number = text.isdecimal() and len(text) <= _MOST_DIGITS
    return whole_number(what, int(text) if is_number else text, 1, most)


def _alphabeta(name: str, depth_text: str, seconds_text: str) -> Agent:
    seconds = None
    if seconds_text:
        if not re.fullmatch(r"\d*\.?\d+s?", seconds_text):
            raise UsageError(
                f"SECONDS in alphabeta:DEPTH:SECONDS must be a number, not {quote(seconds_text)}"
            )
        seconds = float(seconds_text.removesuffix("s"))
    depth = _number_in_name("DEPTH in alphabeta:DEPTH", depth_text, MAX_DEPTH)
    return AlphaBeta(name, depth, seconds)


def _mcts(name: str, simulations_text: str, guide_name: str, permissions: _Permissions) -> Agent:
    simulations = _number_in_name("SIMULATIONS in mcts:SIMULATIONS", simulations_text, MAX_SIMULATIONS)
    if not guide_name:
        return PlayoutSearch(name, simulations)
    return SearchAgent(name, simulations, as_built_in(_find(guide_name, permissions)))


def _shipped_folder(name: str) -> Path:
    """`NAME-vN` is one policy for good, and `NAME` the newest."""
    oldest_first = sorted(_SHIPPED.glob("*-v*"), key=lambda folder: int(folder.name.rpartition("-v")[2]))
    newest = {folder.name.rpartition("-v")[0]: folder for folder in oldest_first}
    folders = newest | {folder.name: folder for folder in oldest_first}
    return folders[one_of("pretrained policy", name, folders)]


def _from_code_name(name: str) -> Agent:
    """`package.module:name` may be whatever `_from_object` takes. A class must need no arguments."""
    with loading(f"the agent {name}"):
        found = pkgutil.resolve_name(name)
        agent = _from_object(found, name)
    if agent is None:
        raise UsageError(f"the agent {name} is a {type(found).__name__}, not a callable or an SB3 model")
    return agent


def import_callable(name: str, kind: str) -> Any:
    """A recipe's `package.module:name`, found on the path or, failing that, in the current folder."""
    if not CODE_NAME.fullmatch(name):
        raise UsageError(f"a recipe names its {kind} as module:callable, not as {name!r}")
    with loading(f"the {kind} {name}"):
        found = pkgutil.resolve_name(name)
    if not callable(found):
        raise UsageError(f"the {kind} {name} is a {type(found).__name__}, not a callable")
    return found


class Pair(Agent):
    """`FOX+GEESE`: one agent for each side. Its `parts` are in the order of `Rules.players`."""

    def __init__(self, fox: Agent, geese: Agent) -> None:
        self.name = f"{fox.name}+{geese.name}"
        self.parts = (geese, fox)
        self.trusted = fox.trusted and geese.trusted

    def check(self, rules: Rules, side: str | None = None) -> None:
        if len(rules.players) != 2:
            raise UsageError(f"{self.name} plays a game for two, not {rules.title}")
        for own_side, agent in zip(rules.players, self.parts, strict=True):
            if side in (None, own_side):
                agent.check(rules, own_side)

    def uses_seed(self, rules: Rules, side: int) -> bool:
        return self.parts[side].uses_seed(rules, side)

    def training_task(self) -> TrainingTask | None:
        return shared_task({part.name: part.training_task() for part in self.parts})

    def evaluator(self, side: int) -> Evaluator | None:
        return self.parts[side].evaluator(side)

    def _rows_by_agent(self, rules: Rules, games: GameArray) -> Iterator[tuple[Agent, Rows]]:
        """Each agent that is to act in some games, with their rows."""
        sides = rules.to_act(games)
        for side, agent in enumerate(self.parts):
            rows = np.flatnonzero(sides == side)
            if len(rows):
                yield agent, rows

    def choose(self, rules: Rules, games: GameArray, seeds: Seeds) -> Actions:
        actions = np.empty(len(games), np.int64)
        for agent, rows in self._rows_by_agent(rules, games):
            actions[rows] = agent.choose(rules, games.take(rows), seeds[rows])
        return actions

    def reply(self, rules: Rules, games: GameArray, seeds: Seeds) -> Reply:
        actions = np.empty(len(games), np.int64)
        faults: dict[int, str] = {}
        for agent, rows in self._rows_by_agent(rules, games):
            reply = agent.reply(rules, games.take(rows), seeds[rows])
            actions[rows] = reply.actions
            faults |= {int(rows[index]): fault for index, fault in reply.faults.items()}
        return Reply(actions, faults)
