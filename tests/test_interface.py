"""The public interface explains itself, and the folders keep to their design."""

import ast
import graphlib
import inspect
import pickle
import pydoc
import tomllib
import types
import typing

import gymnasium as gym
import pytest
from helpers import QUICK, ROOT, run_python

from marblegym import agents, envs, training
from marblegym.envs import fox_and_geese_v0
from marblegym.envs.core.registry import simulator_for
from marblegym.registration import GYMNASIUM_IDS

PUBLIC = [getattr(package, name) for package in (envs, agents, training) for name in package.__all__]


def callables(thing):
    if not inspect.isclass(thing):
        return [thing]
    members = inspect.getmembers(thing, lambda m: inspect.isfunction(m) or isinstance(m, property))
    found = [getattr(member, "fget", member) for name, member in members if not name.startswith("_")]
    return [function for function in found if function.__module__.startswith("marblegym")]


@pytest.mark.parametrize("thing", PUBLIC, ids=lambda thing: thing.__name__)
def test_public_callables_describe_their_arguments(thing):
    assert thing.__doc__
    extends_sb3 = any(
        base.__module__.startswith("stable_baselines3") for base in getattr(thing, "__mro__", ())
    )
    for function in [thing.__init__] if extends_sb3 else callables(thing):
        doc = inspect.getdoc(function)
        assert doc, function
        for name in inspect.signature(function).parameters.keys() - {"self"}:
            assert f"{name}: " in doc, (function, name)


@pytest.mark.parametrize("env_id", GYMNASIUM_IDS)
def test_help_shows_every_option_with_its_default(env_id):
    options = simulator_for(env_id)[0].accepted_options()
    classes = [type(gym.make(env_id).unwrapped), type(gym.make_vec(env_id))]
    if "opponent" in options:
        classes += [envs.FoxAndGeeseBatch, fox_and_geese_v0.env, fox_and_geese_v0.parallel_env]
    for kind in classes:
        page = pydoc.render_doc(kind)
        sections = "Action Space", "Observation Space", "Rewards", "Episode End", "Arguments"
        assert all(f"\n## {section}\n" in kind.__doc__ for section in sections)
        assert "max_cycles: " in kind.__doc__ or "marbles: " in kind.__doc__
        for name in options.keys() - ({"side", "opponent"} if kind in classes[2:] else set()):
            assert f"{name}: {options[name].meaning}. Default: {options[name].default!r}." in page
        for name in inspect.signature(kind.__init__).parameters.keys() - {"self", "options"}:
            assert f"\n{name}: " in kind.__doc__


def conforms(value, kind):
    origin, arguments = typing.get_origin(kind), typing.get_args(kind)
    if typing.is_typeddict(kind):
        hints = typing.get_type_hints(kind)
        fits = isinstance(value, dict) and kind.__required_keys__ <= value.keys() <= hints.keys()
        return fits and all(conforms(item, hints[key]) for key, item in value.items())
    if origin in (types.UnionType, typing.Union):
        return any(conforms(value, choice) for choice in arguments)
    if origin in (list, dict):
        items = value.values() if origin is dict else value
        return type(value) is origin and all(conforms(item, arguments[-1]) for item in items)
    return kind is typing.Any or isinstance(value, int | float if kind is float else kind)


def test_reports_are_plain_dicts_of_their_declared_types(tmp_path):
    for function, arguments, keywords in [
        (agents.solve, ["cross"], {}),
        (training.evaluate, ["greedy"], {"games": 4}),
        (training.evaluate, ["greedy"], {"games": 4, "opponent": "random"}),
        (agents.solve, ["standard"], {}),
        (training.evaluate, ["solver", "Geese-v0"], {"suite": "proven"}),
        (training.exploit, ["greedy"], {}),
        (training.benchmark, ["greedy"], {"quick": True}),
        (training.match, ["greedy", "random"], {}),
        (training.tournament, [["greedy", "random"], 2], {}),
        (training.train, ["solitaire", tmp_path / "run"], {"overrides": QUICK}),
        (training.sweep, ["fox", tmp_path / "sweep", [0]], {"overrides": QUICK}),
    ]:
        report = function(*arguments, **keywords)
        kind = typing.get_type_hints(function)["return"]
        assert conforms(report, kind), report
        assert not conforms(report | {"surprise": 1}, kind)
        assert type(pickle.loads(pickle.dumps(report))) is dict
        assert (
            function is agents.solve or "<table>" in report._repr_html_() or "Beaten" in report._repr_html_()
        )


def sources():
    for folder in ("app", "envs", "agents", "training", "configs"):
        for path in (ROOT / folder).rglob("*.py"):
            yield ".".join(("marblegym", *path.relative_to(ROOT).parts[folder == "app" : -1])), path


def test_the_wheel_lists_every_folder():
    listed = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]["packages"]
    assert set(listed) == {package for package, _ in sources()}


def imports_by_folder():
    """Imports inside functions count too. Nothing imports `__main__`."""
    folders, found = {package for package, _ in sources()}, {}
    for package, path in (source for source in sources() if source[1].stem != "__main__"):
        nodes = [node for node in ast.walk(ast.parse(path.read_text())) if isinstance(node, ast.ImportFrom)]
        for name in (f"{node.module}.{alias.name}" for node in nodes for alias in node.names):
            while name and name not in folders:
                name = name.rpartition(".")[0]
            found.setdefault(package, set()).update({name} - {"", package})
    return found


def test_no_folders_import_each_other_in_a_circle():
    graph = imports_by_folder()
    assert "marblegym.envs.core" in graph["marblegym.agents.core"]
    graphlib.TopologicalSorter(graph).prepare()


def test_no_files_import_each_other_in_a_circle():
    paths = {f"{package}.{path.stem}".removesuffix(".__init__"): path for package, path in sources()}
    graph = {module: set() for module in paths}
    for module, path in paths.items():
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.ImportFrom):
                members = {f"{node.module}.{alias.name}" for alias in node.names}
                graph[module] |= {name if name in paths else node.module for name in members}
    assert "marblegym.envs.solitaire.kernels" in graph["marblegym.envs.solitaire.rules"]
    graphlib.TopologicalSorter(graph).prepare()


def test_evaluation_stands_apart_from_training_and_the_games_from_the_reader():
    for folder, imported in imports_by_folder().items():
        if folder.startswith("marblegym.training.evaluation"):
            assert not {name.split(".")[-1] for name in imported} & {
                "runs",
                "algorithms",
                "afterstates",
                "sb3",
            }
    code = """
        import sys, gymnasium, marblegym
        gymnasium.make("marblegym/Fox-v0").reset()
        print("marblegym.envs.text.drawings" in sys.modules)
    """
    assert run_python(code) == "False"
