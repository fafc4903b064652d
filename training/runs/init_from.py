"""Starting a run from the weights of an earlier one."""

from pathlib import Path
from typing import Any

from marblegym.agents.learned.policies import AfterstateScorer, MlpPolicy
from marblegym.agents.learned.policy_file import Weights
from marblegym.agents.names import load_actor
from marblegym.envs.support.errors import UsageError

Source = AfterstateScorer | MlpPolicy


def load_source(name: str) -> Source:
    if not (
        name.lower().startswith("pretrained:") or Path(name).is_dir() or Path(name).name.startswith("policy.")
    ):
        raise UsageError(
            f"init_from takes the folder of a finished run, or pretrained:NAME, and {name} is neither"
        )
    source = load_actor(name if name.lower().startswith("pretrained:") else Path(name), imports=False)
    if not isinstance(source, Source):
        raise UsageError(f"init_from takes one policy, not {name}")
    return source


def weights_of(source: Source) -> Weights:
    """As in its file."""
    networks = {"scorer": source.scorer} if isinstance(source, AfterstateScorer) else {"actor": source.actor}
    return {
        f"{prefix}.{number}.{part}": values
        for prefix, network in (networks | {"critic": source.critic}).items()
        for number, (weight, bias) in enumerate(network.layers if network else ())
        for part, values in (("weight", weight.T), ("bias", bias))
    }


def shape_of(source: Source) -> dict[str, Any]:
    """The keys of a recipe's `network` that its weights fix."""
    network = source.scorer if isinstance(source, AfterstateScorer) else source.actor
    layers = [len(bias) for _, bias in network.layers[:-1]]
    return {"kind": source.description.network, "features": source.description.features, "layers": layers}
