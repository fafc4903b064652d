"""The games and their ids. Registering an id with Gymnasium or PettingZoo is what makes a game known.

Our own ids are the built-in ones and each game's `env_id`. Files store only those. A user's id is native if
it only sets options of such an env, so that its games can run in our simulators. The options that an id sets
are its preset.
"""

import difflib
import functools
import os
import pkgutil
import re
from collections.abc import Container, Iterable, Iterator, Mapping
from typing import Any

import gymnasium as gym
import pettingzoo

from marblegym.envs.core.built_in_ids import GYMNASIUM_IDS, PETTINGZOO_IDS
from marblegym.envs.core.rules import Rules
from marblegym.envs.core.settings import Option, options_of
from marblegym.envs.core.simulator import Simulator
from marblegym.envs.support.errors import UsageError, WrongTypeError
from marblegym.envs.support.files import read_text
from marblegym.envs.support.text import MAX_TEXT_LENGTH, one_of, quote, tidy
from marblegym.envs.support.user_modules import import_for_ids

DEFAULT_GAME = "solitaire"  # where nothing says which game is meant
SINGLE_AGENT_OPTIONS = "side", "opponent"  # of an env for one side
ADAPTER_OPTIONS = "render_mode", "autoreset_mode", "max_episode_steps"  # which no simulator takes
_NAMESPACE = "marblegym/"
NativeId = tuple[str, type[Simulator], dict[str, Any]]  # with its simulator and the options that it sets


# Reading the two registries


def _registered() -> list[str]:
    only_gymnasium = [env_id for env_id in gym.registry if env_id not in pettingzoo.aec_registry]
    return [*only_gymnasium, *pettingzoo.aec_registry]


def _spec(env_id: str, options: Container[str] = ()) -> Any:
    """An id that both libraries have stands for both sides, unless a side or an opponent is named.

    Gymnasium's entry may also be a function that only points to PettingZoo.
    """
    one_side = gym.registry.get(env_id)
    both_sides = pettingzoo.aec_registry.get(env_id)
    if one_side is None or both_sides is None:
        return one_side or both_sides
    is_single_agent = any(name in options or name in one_side.kwargs for name in SINGLE_AGENT_OPTIONS)
    points_to_pettingzoo = isinstance(one_side.entry_point, functools.partial)
    return one_side if is_single_agent and not points_to_pettingzoo else both_sides


def _env_type(spec: Any) -> Any:
    """Its entry point, or None for another package's, which is not imported."""
    entry_point = spec.entry_point or getattr(spec, "vector_entry_point", None)
    if not isinstance(entry_point, str):
        return entry_point
    if entry_point.startswith("marblegym.") or spec.id.startswith(_NAMESPACE):
        try:
            return pkgutil.resolve_name(entry_point)
        except (ImportError, AttributeError, ValueError) as error:
            raise UsageError(f"the entry point of {spec.id} is not found: {error}") from None
    return None


def _simulator_type(spec: Any) -> type[Simulator] | None:
    """None for a foreign env. A wrapper or a subclass of ours has code that a simulator would skip."""
    env_type = _env_type(spec)
    is_wrapped = bool(getattr(spec, "additional_wrappers", None))
    if is_wrapped or not isinstance(env_type, type):
        return None
    declared: type[Simulator] | None = vars(env_type).get("simulator_type")
    return declared


def _preset(spec: Any) -> dict[str, Any]:
    preset = {name: value for name, value in spec.kwargs.items() if name not in ADAPTER_OPTIONS}
    if getattr(spec, "max_cycles", None) not in (None, -1):  # PettingZoo keeps it apart
        preset.setdefault("max_cycles", spec.max_cycles)
    return preset


def _native(specs: Iterable[Any]) -> Iterator[NativeId]:
    for spec in specs:
        try:
            simulator_type = _simulator_type(spec)
        except UsageError:  # a broken entry point is reported when its id is used
            continue
        if simulator_type is not None:
            yield spec.id, simulator_type, _preset(spec)


def native_ids() -> Iterator[NativeId]:
    """Ours and the user's. Those that set the fewest options come first."""
    return _native(sorted(map(_spec, _registered()), key=lambda spec: len(spec.kwargs)))


def is_native(env_id: str) -> bool:
    """For a registered id, as `full_id` gives it."""
    return _simulator_type(_spec(env_id)) is not None


def is_own(env_id: str) -> bool:
    """For a registered id, as `full_id` gives it."""
    if env_id in GYMNASIUM_IDS or env_id in PETTINGZOO_IDS:
        return True
    simulator_type = _simulator_type(_spec(env_id))
    return simulator_type is not None and simulator_type.rules_type.env_id == env_id


def own_ids() -> Iterator[NativeId]:
    for env_id, simulator_type, preset in native_ids():
        if is_own(env_id):
            yield env_id, simulator_type, preset


# Finding the id that a user or a file means


def _with_namespace(env_id: str) -> str:
    return _NAMESPACE + env_id.lower().removeprefix(_NAMESPACE)


def module_of_id(env_id: str) -> str | None:
    """The user's module that `module:Id-v0` imports."""
    module, colon, _ = env_id.partition(":")
    module = module.strip()
    return module if colon and module.lower() != "marblegym" else None


def full_id(env_id: str) -> str:
    """The registered id. The `marblegym/` in front and the letter case may be left out.

    `module:Id-v0` imports the module first, as Gymnasium does. So an id from a file goes to `stored_id`.
    """
    name = tidy(env_id, "an env id").rpartition(":")[2].strip()
    module = module_of_id(env_id)
    if module:
        import_for_ids(module)
    registered = _registered()
    if name in registered:
        return name
    for wanted in (_with_namespace(name), name.lower()):
        for known in registered:
            if known.lower() == wanted:
                return known
    message = _unknown_env(env_id, name, [known for known, _, _ in native_ids()])
    raise UsageError(f"{message} Name an id that your own module registers as module:Id-v0")


def stored_id(env_id: str) -> str:
    """The id that a file names: ours, or one under our namespace. No module is imported."""
    storable = [known for known, _, _ in native_ids() if known.startswith(_NAMESPACE) or is_own(known)]
    for known in storable:
        if _with_namespace(known) == _with_namespace(env_id):
            return known
    raise UsageError(_unknown_env(env_id, env_id, storable))


def _unknown_env(typed: str, name: str, known: list[str]) -> str:
    """Names are compared without our namespace, which would make any two of them look alike."""
    by_short_name = {env_id.lower().removeprefix(_NAMESPACE): env_id for env_id in known}
    close = difflib.get_close_matches(name.lower().removeprefix(_NAMESPACE), by_short_name, n=1)
    hint = f"did you mean {by_short_name[close[0]]!r}?" if close else f"choose from {', '.join(known)}."
    return f"unknown env {quote(typed)}; {hint}"


def simulator_for(env_id: str, options: Container[str] = ()) -> tuple[type[Simulator], dict[str, Any]]:
    """The kind of simulator behind an id with these options, and the options that the id sets."""
    spec = _spec(full_id(env_id), options)
    simulator_type = _simulator_type(spec)
    if simulator_type is None:
        raise UsageError(
            f"{env_id} is not one of marblegym's own envs, or adds code to one, which would be skipped here. "
            "Name the id that it is built on, or one from marblegym.register"
        )
    return simulator_type, _preset(spec)


# Games, by the names that files store


def known_games() -> dict[str, type[Rules]]:
    """By the name that files store."""
    return _known_games(len(gym.registry), *pettingzoo.aec_registry)


@functools.cache
def _known_games(*cache_key: object) -> dict[str, type[Rules]]:
    """A game is known by the id that sets no options. The others' envs need not be imported.

    The arguments only make the cache miss once another id is registered.
    """
    without_options = [spec for spec in map(_spec, _registered()) if not spec.kwargs]
    games = {}
    for env_id, simulator_type, _ in _native(without_options):
        game = simulator_type.rules_type
        if game.env_id == env_id:
            games[game.name] = game
    return games


def first_game_for_two() -> type[Rules]:
    return next(game for game in known_games().values() if len(game.players) == 2)


def all_options() -> dict[str, Option]:
    """The settings of every game."""
    return options_of(*(game.settings_type for game in known_games().values()))


def find_game(name: object) -> type[Rules]:
    return known_games()[one_of("game", name, known_games())]


def make_rules(game: str, settings: Mapping[str, Any]) -> Rules:
    """The rules that a file stored as `rules.name` and `rules.settings`, in the game's exact notation."""
    rules_type = find_game(game)
    try:
        for name, option in options_of(rules_type.settings_type).items():
            if option.drawn and settings.get(name, option.default) != option.default:
                tidy(settings[name], name)  # refuses whatever is not a short text
        return rules_type(**settings)
    except WrongTypeError as error:  # in a file, a wrong type is a wrong value
        raise UsageError(str(error)) from None


def with_files_read(game: type[Rules], given: Mapping[str, Any]) -> dict[str, Any]:
    """A user's settings, with each file that they name replaced by what it declares.

    The settings in a stored file or in a request to the page must not pass through here.
    """
    settings = dict(given)
    for name, option in options_of(game.settings_type).items():
        path: Any = settings.get(name)
        looks_like_path = isinstance(path, str) and "=" not in path and re.search(r"[./\\]", path)
        if not option.declared or not (looks_like_path or isinstance(path, os.PathLike)):
            continue
        if not os.path.isfile(path):  # noqa: PTH113  (`Path` raises for a very long name)
            raise UsageError(f"there is no {name} file {path}")
        text = read_text(path, MAX_TEXT_LENGTH)
        try:
            settings[name] = option.declared(text)
        except UsageError as error:
            raise UsageError(f"{path}: {error}") from None
    return settings
