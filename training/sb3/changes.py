"""Changing an env's starts or opponent in mid-run, as `set_attr` does for a curriculum of the user's own."""

from typing import Any

from marblegym.agents.seated.base import Seated
from marblegym.envs.adapters.states import read_games
from marblegym.envs.core.simulator import Simulator
from marblegym.envs.core.starts import ListedStarts


def changeable(simulator: Simulator) -> list[str]:
    options = simulator.accepted_options()
    return list(
        dict.fromkeys(
            ["start", *(name for name in ("marbles", "opening_turns", "opponent") if name in options)]
        )
    )


def change(simulator: Simulator, name: str, value: Any) -> None:
    """New starts hold from each game's next reset, and a new opponent at once. An error changes nothing."""
    rules = simulator.rules
    if name not in changeable(simulator):
        raise AttributeError(f"cannot set {name!r}; this env can change {', '.join(changeable(simulator))}")
    if name == "opponent":
        assert isinstance(simulator, Seated)
        simulator.seat(value)
        return
    # The new starts replace those of every other kind.
    accepted, before = simulator.accepted_options(), simulator.options
    blank = {
        key: accepted[key].default for key in changeable(simulator) if key in accepted and key != "opponent"
    }
    simulator.options = before | blank | {name: value}
    try:
        if name != "start":
            simulator.starts = simulator.make_starts()
        else:
            simulator.starts = None if value is None else ListedStarts(rules, read_games(rules, value).copy())
    except Exception:
        simulator.options = before
        raise
