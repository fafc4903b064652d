"""From a name or a user's object to an agent. Each kind is imported when it is asked for."""

import importlib.util
import os
import pkgutil
import re
import secrets
import sys
from collections.abc import Callable
from importlib.machinery import SourceFileLoader
from pathlib import Path
from typing import Any, NamedTuple, Protocol, TypeAlias, cast

import cloudpickle
import numpy as np

from marblegym.agents.baselines import AlphaBeta, Greedy, Random
from marblegym.agents.core.agent import Agent, Reply, as_built_in, is_built_in
from marblegym.agents.core.evaluator import Evaluator, TrainingTask
from marblegym.agents.language_models import LanguageModel, TextAgent
from marblegym.agents.networks.agent import NetworkAgent
from marblegym.agents.networks.observations import Chooser, FunctionEvaluator, accepts
from marblegym.agents.networks.tasks import shared_task
from marblegym.envs.core.arrays import Actions, GameArray, Seeds
from marblegym.envs.core.rules import OBSERVATIONS, Rules
from marblegym.envs.support.errors import UntrustedError, UsageError, WrongTypeError, require
from marblegym.envs.support.files import PathLike
from marblegym.envs.support.terminal import printable_line
from marblegym.envs.support.text import flag, one_of, quote, unknown, whole_number
from marblegym.envs.support.user_modules import loading as loading

CODE_NAME = re.compile(r"[^\W\d][\w.]*:[^\W\d][\w.]*")


class Model(Protocol):
    """One of Stable-Baselines3, which the base install cannot name."""

    policy: Any

    def predict(self, *args: Any, **kwargs: Any) -> Any: ...


def _is_a(thing: object, module: str, name: str) -> bool:
    """Whoever holds an instance has imported its library, so this imports nothing."""
    return isinstance(thing, getattr(sys.modules.get(module), name, ()))


def from_object(thing: Any, name: str | None = None) -> Agent | None:
    """An `Agent` or its class, an SB3 model or policy, a PyTorch module or a function; None for the rest."""
    if isinstance(thing, type) and issubclass(thing, Agent):
        thing = thing()
    if isinstance(thing, Agent):
        return thing
    sb3 = "stable_baselines3.common"
    if _is_a(thing, f"{sb3}.base_class", "BaseAlgorithm") or _is_a(thing, f"{sb3}.policies", "BasePolicy"):
        from marblegym.agents.networks.sb3_model import Sb3Evaluator

        return NetworkAgent(Sb3Evaluator(thing, name))
    # A module that needs the masks too is called as any other function is, with NumPy's arrays.
    if _is_a(thing, "torch.nn", "Module") and accepts(thing.forward, 1):
        from marblegym.agents.networks.torch_module import ModuleEvaluator

        return NetworkAgent(ModuleEvaluator(thing, name))
    return NetworkAgent(FunctionEvaluator(thing, name)) if callable(thing) else None


def import_callable(name: str, kind: str) -> Any:
    """`package.module:name`, found on the path or, failing that, in the current folder."""
    if not CODE_NAME.fullmatch(name):
        raise UsageError(f"a recipe names its {kind} as module:callable, not as {name!r}")
    with loading(f"the {kind} {name}"):
        found = pkgutil.resolve_name(name)
    if not callable(found):
        raise UsageError(f"the {kind} {name} is a {type(found).__name__}, not a callable")
    return found


def agent_in_file(path: str) -> Agent:
    """What a Python file calls `agent` or `act`, or else its only subclass of `Agent`."""
    name = f"marblegym_agent_{secrets.token_hex(8)}"  # the file's own name may be that of any library
    spec = importlib.util.spec_from_loader(name, loader := SourceFileLoader(name, path))
    assert spec is not None
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    sys.path.append(str(Path(path).resolve().parent))
    with loading(f"the agent {path}"):
        loader.exec_module(module)
        cloudpickle.register_pickle_by_value(module)  # a worker cannot import it by that name
        own = vars(module)
        found = [own[key] for key in ("agent", "act") if key in own][:1] or [
            kind
            for kind in own.values()
            if isinstance(kind, type) and issubclass(kind, Agent) and kind.__module__ == name
        ]
        agent = from_object(found[0], path) if len(found) == 1 else None
    if agent is None:
        raise UsageError(f"{path} must define a function `act`, an `agent`, or exactly one subclass of Agent")
    agent.name = path
    return agent


def import_agent(name: str) -> Agent:
    """It names anything that `from_object` takes. A subclass of `Agent` must need no arguments."""
    with loading(f"the agent {name}"):
        agent = from_object(found := pkgutil.resolve_name(name), name)
    if agent is None:
        raise UsageError(f"the agent {name} is a {type(found).__name__}, not a callable or an SB3 model")
    return agent


# Agents by name. Each kind is imported when it is asked for, which keeps the start of an env quick.


AgentLike: TypeAlias = PathLike | Agent | Chooser | LanguageModel | Model
# A change to how `greedy`, `alphabeta` or `mcts` play needs a new version, and the old one stays.
YARDSTICK_VERSION = 0
_SHIPPED = Path(__file__).with_name("networks") / "pretrained"
PRETRAINED = tuple(sorted({folder.name.rpartition("-v")[0] for folder in _SHIPPED.glob("*-v*")}))
_ABOUT_PRETRAINED = {
    "solitaire": "the centre game from any position, learnt without the oracle",
    "solitaire-taught": "the same, learnt from the oracle",
    "fox": "the fox, learnt against a search",
    "geese": "the geese, learnt by self-play; it can play the fox too",
    "geese-taught": "the geese, taught by the table of clean wins",
    "hounds-zero": "Fox and Hounds by AlphaZero; its hounds always win",
    "geese-zero": "both sides of Fox and Geese by AlphaZero, from the raw board",
    "geese13-zero": "the same for the 13-piece start",
    "solitaire-zero": "the centre game by AlphaZero, from the raw board",
    "geese13": "the geese of the 13-piece start, learnt without the table",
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


class _Trust(NamedTuple):
    zips: bool
    imports: bool
    only_ours: bool = False

    def admit_foreign(self) -> None:
        if self.only_ours:
            raise _ForeignError


class _ForeignError(Exception):
    """The agent is a user's code, or a file that holds a program."""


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
    if guide is not None:
        loaded = _guided(agent, guide, trust, observation)
    else:
        loaded = _find(agent, _Trust(trust, imports=True))
        if observation is not None:
            loaded = _observing(loaded, observation)
    if flag("mask", mask) and is_built_in(loaded):
        loaded = loaded.masked()
    if seed is not None or loaded is not agent:
        loaded.seed(seed)
    return loaded


class Pair(Agent):
    def __init__(self, fox: Agent, geese: Agent) -> None:
        self.name, self.parts = f"{fox.name}+{geese.name}", (geese, fox)
        self.trusted = fox.trusted and geese.trusted

    def check(self, rules: Rules, side: str | None = None) -> None:
        if len(rules.players) != 2:
            raise UsageError(f"{self.name} plays a game for two, not {rules.title}")
        for own_side, agent in zip(rules.players, self.parts, strict=True):
            if side in (None, own_side):
                agent.check(rules, own_side)

    def uses_seed(self, rules: Rules, side: int) -> bool:
        return self.parts[side].uses_seed(rules, side)

    def task(self) -> TrainingTask | None:
        return shared_task({part.name: part.task() for part in self.parts})

    def evaluator(self, side: int) -> Evaluator | None:
        return self.parts[side].evaluator(side)

    def choose(self, rules: Rules, games: GameArray, seeds: Seeds) -> Actions:
        actions = np.empty(len(games), np.int64)
        for side, agent in enumerate(self.parts):
            if len(rows := np.flatnonzero(rules.to_act(games) == side)):
                actions[rows] = agent.choose(rules, games.take(rows), seeds[rows])
        return actions

    def reply(self, rules: Rules, games: GameArray, seeds: Seeds) -> Reply:
        actions = np.empty(len(games), np.int64)
        faults: dict[int, str] = {}
        for side, agent in enumerate(self.parts):
            if len(rows := np.flatnonzero(rules.to_act(games) == side)):
                actions[rows], own_faults = agent.reply(rules, games.take(rows), seeds[rows])
                faults |= {int(rows[row]): fault for row, fault in own_faults.items()}
        return Reply(actions, faults)


def load_agent(agent: AgentLike, *, trust: bool = False, imports: bool = True) -> Agent:
    """Without `imports`, which is for a name that a file gives, it may not name a module."""
    return as_built_in(_find(agent, _Trust(trust, imports)))


def load_if_ours(agent: AgentLike, trust: bool) -> Agent | None:
    """None for an agent that might hang or crash, of which nothing is run."""
    try:
        actor = as_built_in(_find(agent, _Trust(trust, imports=True, only_ours=True)))
    except _ForeignError:
        return None
    return actor if actor.trusted else None


def _find(agent: AgentLike, trust: _Trust) -> Agent:
    if isinstance(agent, os.PathLike):
        named = _from_path(Path(agent), trust)
    elif isinstance(agent, str):
        named = _from_name(agent.strip(), trust)
    elif (found := from_object(agent)) is not None:
        return found
    else:
        raise WrongTypeError(f"an agent is a name, a path, an SB3 model or a callable, not {quote(agent)}")
    named.name = printable_line(named.name)  # a file's name may hold any bytes, and every report carries it
    return named


def _observing(agent: Agent, observation: str) -> Agent:
    if not isinstance(agent, NetworkAgent):
        raise UsageError(f"{agent.name} knows what it observes; observation is for a function or a module")
    if observation != "text":
        return agent.with_evaluators(lambda network: network.with_observation(observation, fixed=True))
    evaluator = agent.evaluator(0)
    if not isinstance(evaluator, FunctionEvaluator) or not accepts(evaluator.function, 1):
        raise UsageError(
            f'observation="text" is for a function of a list of prompts, which {agent.name} is not'
        )
    return TextAgent(cast(LanguageModel, evaluator.function), agent.name)


def _guided(
    search: AgentLike, guide: AgentLike | tuple[AgentLike, AgentLike], trust: bool, observation: str | None
) -> Agent:
    from marblegym.agents.fox_and_geese.playout_search import PlayoutSearch
    from marblegym.agents.search.search_agent import SearchAgent

    plain, parts = _find(search, _Trust(trust, imports=True)), guide if isinstance(guide, tuple) else (guide,)
    if not isinstance(plain, PlayoutSearch):
        raise UsageError(f"only mcts:SIMULATIONS takes a guide, not {plain.name}")
    if len(parts) not in (1, 2):
        raise UsageError(f"a guide is one network, or the fox's and the geese's, not {len(parts)}")
    networks = [as_built_in(load(part, trust=trust, observation=observation)) for part in parts]
    whole = networks[0] if len(networks) == 1 else Pair(*networks)
    return SearchAgent(f"{plain.name}:{whole.name}", plain.simulations, whole)


def _from_path(path: Path, trust: _Trust, name: str | None = None) -> Agent:
    from marblegym.agents.networks.onnx_model import OnnxModel, onnx_evaluator, read_model
    from marblegym.agents.networks.policies import policy_evaluator
    from marblegym.agents.networks.policy_file import MODULE_FILE, policy_folder, read_policy

    if not path.exists():
        raise UsageError(f"there is no agent at {path}")
    if path.is_dir() or path.name in ("policy.json", "policy.safetensors"):
        folder = policy_folder(path)
        policy = read_policy(folder)
        if policy.description.network != "module":
            return NetworkAgent(policy_evaluator(name or str(path), policy))
        trust.admit_foreign()
        model = OnnxModel(str(path), read_model(folder / MODULE_FILE))
        return NetworkAgent(onnx_evaluator(model).changed(met=policy.description.met))
    if path.suffix.lower() == ".py":
        return _from_code(str(path), trust, agent_in_file)
    if path.suffix.lower() == ".onnx":
        trust.admit_foreign()
        return NetworkAgent(onnx_evaluator(OnnxModel(str(path), read_model(path))))
    if path.suffix.lower() != ".zip":
        raise UsageError(f"{path} is neither a run folder, an ONNX file, a Python file nor an SB3 zip")
    if not trust.zips:
        raise UntrustedError(
            f"loading {path} can run code hidden in it; if you trust it, add --trust (trust=True)"
        )
    require("train", "an SB3 model")
    trust.admit_foreign()
    from marblegym.agents.networks.sb3_model import zip_evaluator

    with loading(f"{path} as an SB3 model"):  # its policy may be the user's own
        return NetworkAgent(zip_evaluator(path))


def _from_code(name: str, trust: _Trust, load_code: Callable[[str], Agent]) -> Agent:
    if not trust.imports:
        raise UntrustedError(
            f"a file imports and runs {name}; if you trust that code, add --trust (trust=True)"
        )
    trust.admit_foreign()
    return load_code(name)


def _shipped(name: str) -> Path:
    """`NAME-vN` is one policy for good, and `NAME` the newest."""
    folders = sorted(_SHIPPED.glob("*-v*"), key=lambda folder: int(folder.name.rpartition("-v")[2]))
    known = {folder.name.rpartition("-v")[0]: folder for folder in folders} | {f.name: f for f in folders}
    return known[one_of("pretrained policy", name, known)]


def _number(what: str, text: str, most: int) -> int:
    return whole_number(what, int(text) if text.isdecimal() and len(text) < 12 else text, 1, most)


def _searcher(name: str, kind: str, size: str, extra: str, trust: _Trust) -> Agent:
    from marblegym.agents.core.solver import MAX_DEPTH
    from marblegym.agents.fox_and_geese.playout_search import PlayoutSearch
    from marblegym.agents.search.search_agent import SearchAgent
    from marblegym.agents.search.simulations import MAX_SIMULATIONS

    if kind == "mcts":
        simulations = _number("SIMULATIONS in mcts:SIMULATIONS", size, MAX_SIMULATIONS)
        return (
            SearchAgent(name, simulations, as_built_in(_find(extra, trust)))
            if extra
            else PlayoutSearch(name, simulations)
        )
    if extra and not re.fullmatch(r"\d*\.?\d+s?", extra):
        raise UsageError(f"SECONDS in alphabeta:DEPTH:SECONDS must be a number, not {quote(extra)}")
    depth = _number("DEPTH in alphabeta:DEPTH", size, MAX_DEPTH)
    return AlphaBeta(name, depth, float(extra.removesuffix("s")) if extra else None)


def _from_name(name: str, trust: _Trust) -> Agent:
    yardstick = re.fullmatch(
        r"(greedy|alphabeta|mcts)(?:-v(\d+))?(?::([^:+]*)(?::(.*))?)?", name, re.IGNORECASE
    )
    if yardstick and (yardstick[1].lower() == "mcts" or "+" not in name):
        kind, version, size, extra = yardstick.groups("")
        if int(version or 0) != YARDSTICK_VERSION:
            raise UsageError(f"this marblegym has only version {YARDSTICK_VERSION} of {kind}, not {version}")
        if kind.lower() != "greedy":
            return _searcher(name, kind.lower(), size, extra, trust)
        if not size:
            return Greedy()
    if name.lower() == "random":
        return Random()
    if name.lower() == "solver":
        from marblegym.agents.solver import SolverAgent

        return SolverAgent()
    if name.lower().startswith("pretrained:") and "+" not in name:
        return _from_path(_shipped(name.lower().removeprefix("pretrained:")), trust, name.lower())
    if name and os.path.exists(name):  # noqa: PTH110  (`Path.exists` raises for a very long name)
        return _from_path(Path(name), trust)
    if name.count("+") == 1:
        return Pair(*(as_built_in(_find(part, trust)) for part in name.split("+")))
    if CODE_NAME.fullmatch(name):
        return _from_code(name, trust, import_agent)
    if "/" in name or os.sep in name or name.lower().endswith((".zip", ".onnx", ".py")):
        raise UsageError(f"there is no agent at {name}")
    raise UsageError(unknown("agent", name, AGENTS))
