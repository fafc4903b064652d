"""What all the envs share, whichever library they serve.

`EnvMethods` makes the simulator from a user's options. `BatchMethods` and `SingleEnvMethods` add the methods
for many games and for one, and `ViewedMethods` adds rendering.
"""

import copy
import inspect
import logging
import textwrap
from collections.abc import Mapping
from typing import Any, ClassVar, Self

from marblegym.envs.adapters.states import MoveMethods, Position, States, read_games, snapshot
from marblegym.envs.core.arrays import Actions, GameArray, GameRow, Masks
from marblegym.envs.core.settings import describe_options
from marblegym.envs.core.simulator import Simulator
from marblegym.envs.render.viewer import Viewer
from marblegym.envs.support.errors import UsageError, WrongTypeError
from marblegym.envs.support.text import quote, unknown
from marblegym.envs.text.positions import read_settings

_ADVICE = (
    "an illegal action ended a marblegym game, with a reward of -1. Most actions are illegal in any one "
    "position, so choose among those that the action mask allows, as in "
    "env.action_space.sample(info['action_mask']); PettingZoo has it in observation['action_mask']. With "
    "Stable-Baselines3, train sb3_contrib's MaskablePPO, and evaluate it with the evaluate_policy of "
    "sb3_contrib.common.maskable.evaluation, because the plain one ignores masks. This is said only once."
)
# Options of `reset`: Gymnasium's vector envs pass the first on, and PettingZoo's API tests give the second.
_OF_THE_LIBRARIES = "reset_mask", "options"
_told = False  # whether the advice has been given in this process


class EnvMethods(MoveMethods):
    """A game's env subclasses an adapter and names its `simulator_type`, which also gives it its help."""

    simulator_type: ClassVar[type[Simulator]]
    _simulator: Simulator

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        if "simulator_type" in vars(cls):
            cls.__doc__ = _help_text(cls)

    @property
    def states(self) -> States:
        """The games in progress as values, which later steps do not change."""
        return snapshot(self._rules, self._simulator.games)

    def _simulate(self, size: int, options: dict[str, Any]) -> Simulator:
        accepted = self.simulator_type.accepted_options()
        for name in options:
            if name not in accepted:
                # TorchRL offers each env a `frameskip`, and withdraws it only on Python's own words.
                raise WrongTypeError(
                    f"{unknown('option', name, accepted)} (unexpected keyword argument {quote(name)})"
                )
        options = read_settings(self.simulator_type.rules_type, options)
        return self._use(self.simulator_type(size, **options))

    def _read(self, position: Position) -> GameArray | None:
        return None if position is None else read_games(self._rules, position)

    def _use(self, simulator: Simulator) -> Simulator:
        self._simulator = simulator
        self._rules = simulator.rules
        return simulator


class BatchMethods(EnvMethods):
    @property
    def positions(self) -> list[str]:
        """Each game as text."""
        return self.states.positions

    def action_masks(self) -> Masks:
        """The legal actions.

        Returns:
            int8 (games, actions): 1 for each legal action, and all zero for a finished game.
        """
        return self._rules.masks(self._simulator.games)

    def sample_actions(self) -> Actions:
        """Draw actions, without changing how any game goes on.

        Returns:
            int64 (games,): a uniform legal action for each game, and 0 for a finished one.
        """
        return self._simulator.sample_actions()


class ViewedMethods(EnvMethods):
    _viewer = Viewer(None)  # older Gymnasiums close even an env whose options were refused
    metadata: dict[str, Any]
    render_mode: str | None

    def _view(self, render_mode: str | None) -> None:
        self._viewer = Viewer(render_mode)
        self.render_mode = render_mode
        self.metadata = copy.deepcopy(self.metadata)  # so that changing one env's leaves the others' alone

    def _render(self, game: GameRow) -> Any:
        return self._viewer.render(self._simulator.rules, game, self.metadata.get("render_fps"))

    def close(self, **kwargs: Any) -> None:
        """Close the window, if `render_mode="human"` opened one."""
        self._viewer.close()

    def __copy__(self) -> Self:
        """Even a shallow copy is an independent game."""
        return copy.deepcopy(self)


class SingleEnvMethods(ViewedMethods):
    @property
    def position(self) -> str:
        """The game as text, which `reset(options={"position": ...})` loads."""
        return self.states.positions[0]

    def action_masks(self) -> Masks:
        """The legal actions.

        Returns:
            int8 (actions,): 1 for each legal action.
        """
        mask: Masks = self._rules.masks(self._simulator.games)[0]
        return mask

    def render(self) -> Any:
        """Show the game as `render_mode` says.

        Returns:
            Text for "ansi", uint8 (512, 480, 3) for "rgb_array", and None for "human".
        """
        return self._render(self._simulator.games[0])


def _help_text(env_type: type[EnvMethods]) -> str:
    """The env's own docstring, its game's description, and every argument that it takes."""
    simulator_type = env_type.simulator_type
    constructor_doc = inspect.getdoc(env_type.__init__) or ""
    arguments = textwrap.dedent(constructor_doc.partition("Args:\n")[2])
    options = describe_options(simulator_type.accepted_options())
    paragraphs = [
        inspect.cleandoc(env_type.__doc__ or ""),
        simulator_type.description,
        "## Arguments",
        f"{arguments}\n{options}",
    ]
    return "\n\n".join(paragraph for paragraph in paragraphs if paragraph)


def simulator_of(env: Any) -> Simulator:
    """The games behind any marblegym env, wrapped or not."""
    simulator = getattr(getattr(env, "unwrapped", env), "_simulator", None)
    if not isinstance(simulator, Simulator):
        raise WrongTypeError(f"expected a marblegym env or States, not {type(env).__name__}")
    return simulator


def position_option(options: object) -> Position:
    """The position among the options of `reset`, which takes no other of ours."""
    if options is None:
        return None
    if not isinstance(options, Mapping):
        raise WrongTypeError(f"the options of reset must be a dict, not {quote(options)}")
    for key in options:
        if key != "position" and key not in _OF_THE_LIBRARIES:
            raise UsageError(
                f"unknown reset option {quote(key)}; reset takes only 'position', and an env's other options "
                "are given when it is made"
            )
    position: Position = options.get("position")
    return position


def explained(results: dict[str, Any]) -> dict[str, Any]:
    """The last info of one game, or those of many as arrays, unchanged. The first forfeit logs advice."""
    global _told
    if _told:
        return results
    forfeited = results["illegal_action"]
    any_forfeit = forfeited if isinstance(forfeited, bool) else forfeited.any()
    if any_forfeit:
        _told = True
        logging.getLogger("marblegym").warning(_ADVICE)
    return results
