"""The methods that every env adds to its library's interface."""

import copy
from typing import Any, ClassVar, Self

from marblegym.envs.adapters.states import MoveMethods, Position, States, read_games, snapshot
from marblegym.envs.core.arrays import Actions, Games, Masks, State
from marblegym.envs.core.simulator import Simulator
from marblegym.envs.render.viewer import Viewer
from marblegym.envs.support.errors import WrongTypeError
from marblegym.envs.support.text import quote, unknown
from marblegym.envs.text.positions import own_settings


def simulator_of(env: Any) -> Simulator:
    """The games behind any marblegym env, wrapped or not."""
    simulator = getattr(getattr(env, "unwrapped", env), "_simulator", None)
    if not isinstance(simulator, Simulator):
        raise WrongTypeError(f"expected a marblegym env or States, not {type(env).__name__}")
    return simulator


class EnvMethods(MoveMethods):
    simulator_type: ClassVar[type[Simulator]]
    _simulator: Simulator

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
        return self._use(self.simulator_type(size, **own_settings(self.simulator_type.rules_type, options)))

    def _read(self, position: Position) -> Games | None:
        return None if position is None else read_games(self._rules, position)

    def _use(self, simulator: Simulator) -> Simulator:
        self._simulator, self._rules = simulator, simulator.rules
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
    _viewer: Viewer
    metadata: dict[str, Any]
    render_mode: str | None

    def _view(self, render_mode: str | None) -> None:
        self._viewer, self.render_mode = Viewer(render_mode), render_mode
        self.metadata = copy.deepcopy(self.metadata)  # so that changing one env's leaves the others' alone

    def _render(self, game: State) -> Any:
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
