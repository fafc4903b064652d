"""Telling a newcomer, once, why their episodes end at the first step."""

import logging
from typing import Any

_ADVICE = (
    "an illegal action ended a marblegym game, with a reward of -1. Most actions are illegal in any one "
    "position, so choose among those that the action mask allows, as in "
    "env.action_space.sample(info['action_mask']); PettingZoo has it in observation['action_mask']. With "
    "Stable-Baselines3, train sb3_contrib's MaskablePPO, and judge it with the evaluate_policy of "
    "sb3_contrib.common.maskable.evaluation, because the plain one ignores masks. This is said only once."
)
_told = False


def explained(results: dict[str, Any]) -> dict[str, Any]:
    """The last info of one game, or those of many as arrays, unchanged."""
    global _told
    flags = results["illegal_action"]
    if not _told and (flags if isinstance(flags, bool) else flags.any()):
        _told = True
        logging.getLogger("marblegym").warning(_ADVICE)
    return results
