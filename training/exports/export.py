"""Writing a network as one ONNX file, which anyone can run without PyTorch and without trusting it."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from marblegym.agents.core.evaluator import Evaluator
from marblegym.agents.names import AgentLike, load_agent
from marblegym.agents.networks.agent import NetworkAgent
from marblegym.agents.networks.onnx_model import (
    EVALUATOR_NOTES,
    METADATA_KEY,
    Notes,
    OnnxModel,
    onnx_evaluator,
)
from marblegym.agents.networks.policies import playing_weights
from marblegym.agents.networks.policy_file import MAX_WEIGHT_BYTES
from marblegym.envs.core.arrays import GameArray, join_games
from marblegym.envs.core.rules import Rules, random_actions
from marblegym.envs.ids import portable_task
from marblegym.envs.support.errors import UsageError, require
from marblegym.envs.support.files import PathLike, require_new, write_file
from marblegym.training.evaluation.arena import seeds_for
from marblegym.training.evaluation.reports import Export
from marblegym.training.evaluation.task import choose_task

FORMAT_VERSION = 1
_GAMES, _ACTIONS = 16, 40  # of the random play whose positions the file is tried on
_TIE = 1e-3  # a file may prefer another action only if the model's logits for the two are this near


def _trial_positions(rules: Rules) -> GameArray:
    games, seen = rules.start.repeat(_GAMES), []
    for number in range(_ACTIONS):
        seen.append(games.take(np.flatnonzero(games["ending"] == 0)))
        rules.play(games, random_actions(rules, games, seeds_for(0, _GAMES, number)))
    games = join_games(seen)
    return games.take(np.unique(rules.keys(games, False), return_index=True)[1])


def _graph(network: Any, rules: Rules) -> tuple[Any, dict[str, Any]]:
    """With what its notes must say about it."""
    from marblegym.training.exports.graphs import relu_graph, traced_graph

    notes = {name: getattr(network, name) for name in EVALUATOR_NOTES}
    if network.policy:
        weights, afterstates = playing_weights(network.policy), getattr(network, "afterstates", None)
    elif afterstates := getattr(network.module, "afterstates", None):
        from marblegym.agents.networks.torch_module import named_weights

        weights = {
            name: w.detach().cpu().numpy()
            for name, w in named_weights(network.module.stored_layers()).items()
        }
        notes["temperature"] = network.module.temperature
    else:
        require("export", "exporting a PyTorch model")
        example = rules.observe(rules.start.repeat(2), network.observation(rules))[0]
        return traced_graph(network, example), notes | {"q_values": network.gives_q_values}
    if afterstates is None:
        shape = rules.observation_high(network.observation).shape
        return relu_graph("observations", shape, weights, network.bounded_values), notes
    notes |= {"features": afterstates.feature_set, "folds": afterstates.folds}
    return relu_graph("features", (afterstates.size,), weights), notes


def _agreement(agent: NetworkAgent, exported: Evaluator, rules: Rules, games: GameArray) -> int:
    """In how many positions the two play alike. Raises if rounding cannot explain the rest."""
    seeds = np.zeros(len(games), np.int64)
    own, theirs = (player.choose(rules, games, seeds) for player in (agent, NetworkAgent(exported)))
    logits, rows = exported(rules, games).logits, np.arange(len(games))
    best, margin = logits[rows, theirs], max(_TIE, 5 * agent.network.close_call)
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
    agent = load_agent(model, trust=trust)
    if not (isinstance(agent, NetworkAgent) and (agent.network.policy or hasattr(agent.network, "module"))):
        raise UsageError(
            f"{agent.name} cannot be exported; that takes an SB3 model, a PyTorch module, a run's folder "
            "or a shipped policy"
        )
    if env is None and agent.task() is None:
        raise UsageError(f"{agent.name} fits no registered env; name its env, with the options that it had")
    task = choose_task(agent, env, options)
    simulator, rules = task.simulator, task.rules
    agent.check(rules, task.sides[0])
    env_id = portable_task(task.env, task.options)[0]
    graph, known = _graph(agent.network, rules)
    notes = Notes(env=env_id, rules=dict(rules.settings), marbles=simulator.options.get("marbles"), **known)
    graph.metadata_props.add(key=METADATA_KEY, value=notes.model_dump_json(exclude_none=True))
    if graph.ByteSize() > MAX_WEIGHT_BYTES:
        raise UsageError(f"{agent.name} is larger than the limit of {MAX_WEIGHT_BYTES:,} bytes")
    data, games = graph.SerializeToString(), _trial_positions(rules)
    exported = OnnxModel(str(path), data)
    agreed = _agreement(agent, onnx_evaluator(exported), rules, games)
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
