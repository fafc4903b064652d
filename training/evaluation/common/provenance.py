"""The keys that every report has, so that it can be repeated and cited."""

import importlib.metadata
from collections.abc import Sequence

from marblegym.envs.core.rules import Rules
from marblegym.training.evaluation.common.reports import Provenance


def provenance(
    rules: Rules, protocol: str, start: str | None = None, sides: Sequence[str] = ()
) -> Provenance:
    """By default the games begin at the start of the rules, and every side is judged."""
    return {
        "marblegym": importlib.metadata.version("marblegym"),
        "rules": dict(rules.settings),
        "task": {
            "board": rules.board.name,
            "start": start or rules.notation.format_position(rules.start[0]),
            "goal": rules.settings.get("goal"),
            "sides": list(sides or rules.players),
        },
        "protocol": protocol,
    }
