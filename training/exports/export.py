"""`export`: writing a network as one ONNX file, which anyone can run without PyTorch and without trust.

Each format builds its own graph, in `to_onnx`. This file adds the notes, and checks that the file plays as
the network does.
"""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from marblegym.agents.core.evaluator import Evaluator
from marblegym.agents.names import AgentLike, load_agent
from marblegym.agents.networks.agent import MAX_WEIGHT_BYTES, NetworkAgent
from marblegym.agents.networks.onnx_model import (
    EVALUATOR_NOTES,
    METADATA_KEY,
    Exportable,
    Notes,
    OnnxModel,
    onnx_evaluator,
)
from marblegym.envs.core.arrays import GameArray
from marblegym.envs.core.rules import Rules, positions_of_random_games
from marblegym.envs.ids import portable_task
from marblegym.envs.support.errors import UsageError, require
from marblegym.envs.support.files import PathLike, require_new, write_file
from marblegym.training.evaluation.reports import Export
from marblegym.training.evaluation.task import choose_task

REPORT_VERSION = 1
_TRIAL_GAMES = 16  # of the random play whose positions the file is tried on
_TRIAL_ACTIONS = 40
_TIE = 1e-3  # a file may prefer another action only if its logits for the two are this near


def _trial_positions(rules: Rules) -> GameArray:
    starts = rules.start.repeat(_TRIAL_GAMES)
    games = positions_of_random_games(rules, starts, _TRIAL_ACTIONS, np.random.default_rng(0))
    _, distinct = np.unique(rules.keys(games, False), return_index=True)
    return games.take(distinct)


def _agreement(agent: NetworkAgent, exported: Evaluator, rules: Rules, games: GameArray) -> int:
    """In how many positions the two play alike. Raises if rounding cannot explain the rest."""
    seeds = np.zeros(len(games), np.int64)
    original_actions = agent.choose(rules, games, seeds)
    exported_actions = NetworkAgent(exported).choose(rules, games, seeds)

    logits = exported(rules, games).logits
    rows = np.arange(len(games))
    best = logits[rows, exported_actions]
    shortfall = best - logits[rows, original_actions]
    margin = max(_TIE, 5 * agent.network.close_call)
    wrong = int((shortfall > margin * (1 + np.abs(best))).sum())
    if wrong:
        raise UsageError(
            f"as ONNX, {agent.name} would play differently in {wrong:,} of {len(games):,} positions, so "
            "nothing was written. Its choice must be the legal action with the highest logit"
        )
    return int((original_actions == exported_actions).sum())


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
        env: the id that the file is evaluated on by default; by default, where the network was trained.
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
    if not isinstance(agent, NetworkAgent) or not isinstance(agent.network, Exportable):
        raise UsageError(
            f"{agent.name} cannot be exported; that takes an SB3 model, a PyTorch module, a run's folder "
            "or a shipped policy"
        )
    if env is None and agent.training_task() is None:
        raise UsageError(f"{agent.name} fits no registered env; name its env, with the options that it had")
    task = choose_task(agent, env, options)
    rules = task.rules
    agent.check(rules, task.sides[0])
    env_id, _ = portable_task(task.env, task.options)

    graph, format_notes = agent.network.to_onnx(rules)
    network_notes = {name: getattr(agent.network, name) for name in EVALUATOR_NOTES} | format_notes
    marbles = task.simulator.options.get("marbles")
    notes = Notes(env=env_id, rules=dict(rules.settings), marbles=marbles, **network_notes)
    graph.metadata_props.add(key=METADATA_KEY, value=notes.model_dump_json(exclude_none=True))
    if graph.ByteSize() > MAX_WEIGHT_BYTES:
        raise UsageError(f"{agent.name} is larger than the limit of {MAX_WEIGHT_BYTES:,} bytes")

    data = graph.SerializeToString()
    games = _trial_positions(rules)
    exported = OnnxModel(str(path), data)
    agreed = _agreement(agent, onnx_evaluator(exported), rules, games)
    write_file(path, data)
    return {
        "version": REPORT_VERSION,
        "agent": agent.name,
        "out": str(path),
        "env": env_id,
        "bytes": len(data),
        "inputs": {port.name: list(port.shape[1:]) for port in exported.inputs},
        "outputs": {port.name: list(port.shape[1:]) for port in exported.outputs},
        "positions": len(games),
        "agreed": agreed,
    }
