"""Writing a network as one ONNX file, which anyone can run without PyTorch and without trusting it."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from marblegym.agents.actor import Actor, Home
from marblegym.agents.learned.onnx_file import METADATA_KEY, Notes
from marblegym.agents.learned.onnx_model import OnnxAgent
from marblegym.agents.learned.policies import AfterstateScorer, MlpPolicy, Policy
from marblegym.agents.learned.policy_file import MAX_WEIGHT_BYTES
from marblegym.agents.learned.user_network import UserNetwork
from marblegym.agents.names import AgentLike, load_actor
from marblegym.envs.ids import full_id, make_simulator
from marblegym.envs.rules.arrays import Games, join_games
from marblegym.envs.rules.base import Rules
from marblegym.envs.simulators.base import Simulator
from marblegym.envs.support.errors import UsageError
from marblegym.envs.support.extras import require
from marblegym.envs.support.files import PathLike, require_new, write_file
from marblegym.training.evaluation.arena import seeds_for
from marblegym.training.evaluation.evaluate import refuse_other_task, with_options
from marblegym.training.reports import Export

FORMAT_VERSION = 1
_GAMES, _ACTIONS = 16, 40  # of the random play whose positions the file is tried on
_TIE = 1e-3  # a file may prefer another action only if the model's logits for the two are this near


def _trial_positions(rules: Rules) -> Games:
    games, seen = rules.start.repeat(_GAMES), []
    for number in range(_ACTIONS):
        seen.append(games.take(np.flatnonzero(games["ending"] == 0)))
        rules.play(games, rules.sample(games, seeds_for(0, _GAMES, number)))
    games = join_games(seen)
    return games.take(np.unique(rules.keys(games, False), return_index=True)[1])


def _run_graph(policy: Policy) -> tuple[Any, dict[str, Any]]:
    from marblegym.training.onnx_graphs import layers_of, relu_graph

    about = policy.description
    both_sides = policy.guide_for(policy.rules, 0) is not None
    notes = {
        "temperature": about.temperature,
        "met": about.met,
        "judges_both_sides": both_sides,
        "sides": about.sides,
    }
    if isinstance(policy, MlpPolicy):
        shape = policy.rules.observation_high(about.observation).shape
        return relu_graph("observations", shape, layers_of(policy.actor), layers_of(policy.critic)), notes
    assert isinstance(policy, AfterstateScorer)
    layers = layers_of(policy.scorer), layers_of(policy.critic)
    graph = relu_graph("features", (policy.afterstates.size,), *layers)
    return graph, notes | {"features": about.features, "folds": about.folds}


def _torch_graph(agent: Any, rules: Rules) -> tuple[Any, dict[str, Any]]:
    from marblegym.training.onnx_graphs import layers_of, relu_graph, traced_graph

    notes = {"temperature": agent.temperature, "judges_both_sides": agent.judges_both_sides}
    if afterstates := getattr(agent.module, "afterstates", None):
        scorer, critic = agent.module.scorer, agent.module.critic
        layers = layers_of([*scorer.hidden, scorer.head]), layers_of(critic and [*scorer.hidden, critic])
        return relu_graph("features", (afterstates.size,), *layers), notes | {
            "temperature": agent.module.temperature,
            "features": afterstates.feature_set,
            "folds": afterstates.folds,
        }
    require("export", "exporting a PyTorch model")
    example = rules.observe(rules.start.repeat(2), agent.observation(rules))[0]
    return traced_graph(agent, example), notes | {
        "q_values": agent.gives_q_values,
        "masked": agent.masks_logits,
    }


def _home(agent: Actor, env: str | None, options: Mapping[str, Any]) -> tuple[str, Simulator]:
    home = Home(full_id(env), {}) if env else agent.home()
    if home is None:
        raise UsageError(f"{agent.name} fits no registered env; name its env, with the options that it had")
    simulator = make_simulator(home.env, 1, with_options(home.env, home.settings, options))
    refuse_other_task(agent, simulator.rules, options)
    return home.env, simulator


def _agreement(agent: Policy | UserNetwork, exported: OnnxAgent, rules: Rules, games: Games) -> int:
    """In how many positions the two play alike. Raises if rounding cannot explain the rest."""
    seeds = np.zeros(len(games), np.int64)
    own, theirs = (player.choose(rules, games, seeds) for player in (agent, exported))
    logits, rows = exported.scores(rules, games)[0], np.arange(len(games))
    best, margin = logits[rows, theirs], max(_TIE, 5 * getattr(agent, "close_call", 0))
    if wrong := int((best - logits[rows, own] > margin * (1 + np.abs(best))).sum()):
        raise UsageError(
            f"as ONNX, {agent.name} would play differently in {wrong:,} of {len(games):,} positions, so "
            "nothing was written. Its choice must be the legal action with the highest logit"
        )
    return int((own == theirs).sum())


def export(
    model: AgentLike,
    out: PathLike,
    env: str | None = None,
    *,
    options: Mapping[str, Any] | None = None,
    trust: bool = False,
) -> Export:
    """Write a network as one ONNX file, after checking that the file plays as the network does.

    Args:
        model: an SB3 model, policy or zip, a PyTorch module, a run's folder or a shipped policy.
        out: a new file, whose name ends in `.onnx`.
        env: the id that the file is judged on by default; by default, where the network was trained.
        options: the env's options, for a board or variation that has no id.
        trust: as for `load`.

    Returns:
        A dict with the file's `inputs` and `outputs`, and in how many `positions` the two `agreed`.
    """
    path = Path(out)
    if path.suffix.lower() != ".onnx":
        raise UsageError(f"the name {path} must end in .onnx, which is how `load` knows the file")
    require_new(path)
    require("onnx", "export")
    agent = load_actor(model, trust=trust)
    if not isinstance(agent, Policy | UserNetwork) or isinstance(agent, OnnxAgent):
        raise UsageError(
            f"{agent.name} cannot be exported; that takes an SB3 model, a PyTorch module, a run's folder "
            "or a shipped policy"
        )
    env_id, simulator = _home(agent, env, options or {})
    rules = simulator.rules
    agent.check(rules, next((side for side in rules.players if agent.plays(rules, side)), None))
    graph, known = _run_graph(agent) if isinstance(agent, Policy) else _torch_graph(agent, rules)
    notes = Notes(env=env_id, rules=dict(rules.settings), marbles=simulator.options.get("marbles"), **known)
    graph.metadata_props.add(key=METADATA_KEY, value=notes.model_dump_json(exclude_none=True))
    if graph.ByteSize() > MAX_WEIGHT_BYTES:
        raise UsageError(f"{agent.name} is larger than the limit of {MAX_WEIGHT_BYTES:,} bytes")
    data, games = graph.SerializeToString(), _trial_positions(rules)
    exported = OnnxAgent(str(path), data)
    agreed = _agreement(agent, exported, rules, games)
    write_file(path, data)
    return {
        "version": FORMAT_VERSION,
        "agent": agent.name,
        "out": str(path),
        "env": env_id,
        "bytes": len(data),
        "inputs": {port.name: list(port.shape[1:]) for port in exported.inputs},
        "outputs": {port.name: list(port.shape[1:]) for port in exported.outputs},
        "positions": len(games),
        "agreed": agreed,
    }
