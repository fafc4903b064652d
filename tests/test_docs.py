"""The manual's examples run, its links lead somewhere, and its tables have the source's keys and defaults."""

import ast
import inspect
import re
import shlex
import tomllib

import gymnasium as gym
import pytest
import tomli_w
import typer
from helpers import ROOT
from sb3_contrib import MaskablePPO

import marblegym
from marblegym.agents import tree_search
from marblegym.cli import app
from marblegym.envs.text.records import parse_record
from marblegym.training import (
    KLENT,
    AlphaZero,
    Curriculum,
    ExploringStarts,
    PlanesExtractor,
    SelfPlayPPO,
    SharedPolicy,
    evaluate,
)
from marblegym.training.runs.recipe_files import load_recipe
from marblegym.training.runs.recipes import Recipe, all_keys

PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted(ROOT.glob("docs/*.md"))]
TRAINS = re.compile(r"\.learn\(|\btrain\(|^marblegym (train|sweep|benchmark) ", re.MULTILINE)


def read_page(name):
    return (ROOT / "docs" / name).read_text("utf-8")


# Examples


def blocks(language, *, are_run=True):
    """A block that is run is slow if it trains, or if the page says so in the line above it."""
    pattern = re.compile(rf"^(<!-- slow -->\n)?```{language}\n(.*?)^```", re.DOTALL | re.MULTILINE)
    found = []
    for page in PAGES:
        for number, (remark, text) in enumerate(pattern.findall(page.read_text("utf-8")), 1):
            is_slow = are_run and (remark or TRAINS.search(text))
            marks = [pytest.mark.slow] if is_slow else []
            found.append(pytest.param(text, id=f"{page.stem}-{number}", marks=marks))
    return found


def commands(block):
    lines = [line for line in block.splitlines() if line.startswith("marblegym ")]
    return [shlex.split(line, comments=True)[1:] for line in lines]


def sample(page, language, beginning=""):
    (text,) = re.findall(rf"```{language}\n({beginning}.*?)```", read_page(page), re.DOTALL)
    return text


@pytest.mark.parametrize("code", blocks("python"))
def test_python_examples_run(code, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exec(code, {"__name__": "example"})


@pytest.mark.parametrize("block", blocks("sh"))
def test_commands_run(block, command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert commands(block)
    for arguments in commands(block):
        status, _, errors = command(*arguments)
        assert status == 0, errors


@pytest.mark.parametrize("block", blocks("shell", are_run=False))
def test_long_and_interactive_commands_parse(block):
    for name, *arguments in commands(block):
        typer.main.get_command(app).commands[name].make_context(name, arguments)
    for target in re.findall(r"^make ([\w-]+)", block, re.MULTILINE):
        assert f"\n{target}:" in (ROOT / "Makefile").read_text()


def test_the_sample_record_opens():
    record = parse_record(sample("reading.md", "text", "marblegym record"))
    assert len(record.game.actions) == 3


def test_the_sample_variant_opens(command, tmp_path):
    (tmp_path / "mine.toml").write_text(sample("fox-games.md", "toml"))
    assert "Proved by the oracle" in command("solve", "--option", f"variant={tmp_path}/mine.toml")[1]


def test_the_sample_recipe_opens(tmp_path):
    (tmp_path / "mine.toml").write_text(sample("recipes.md", "toml"))
    assert load_recipe(tmp_path / "mine.toml").learner["algorithm"] == "klent"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
            anchors = [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]
            assert anchor in anchors, path


def test_the_readme_lists_every_page():
    listed = re.findall(r"\]\(docs/([\w-]+\.md)\)", (ROOT / "README.md").read_text("utf-8"))
    assert set(listed) == {page.name for page in ROOT.glob("docs/*.md")}


def test_the_citation_has_the_packages_version():
    (cited,) = re.findall(r"^version: (.*)", (ROOT / "CITATION.cff").read_text(), re.MULTILINE)
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    assert cited == project["version"] == marblegym.__version__


# Tables of keys and defaults

REQUIRED = "required"
WORDS = {"none": None, "true": True, "false": False, "required": REQUIRED}


def table_under(page, heading):
    """The first table below that heading, as a dict for each row."""
    _, below = re.split(rf"^#+ {heading}\n", read_page(page), flags=re.MULTILINE)
    lines = re.search(r"(^\|.*\n)+", below, re.MULTILINE)[0].splitlines()
    header, _, *rows = ([cell.strip(" `") for cell in line.split("|")[1:-1]] for line in lines)
    return [dict(zip(["key", *header[1:]], row, strict=True)) for row in rows]


def documented(page, heading, column="Default"):
    """The defaults in one column, by key. An empty cell says that the key does not apply."""
    cells = {row["key"]: row[column] for row in table_under(page, heading) if row[column]}
    return {key: WORDS[cell] if cell in WORDS else ast.literal_eval(cell) for key, cell in cells.items()}


def defaults_of(function):
    defaults = {}
    for name, parameter in inspect.signature(function).parameters.items():
        if isinstance(parameter.default, tuple):
            defaults[name] = list(parameter.default)
        elif parameter.default is not parameter.empty:
            defaults[name] = parameter.default
    return defaults


@pytest.mark.parametrize(
    ("page", "heading", "function"),
    [
        ("training.md", "Convolutions", PlanesExtractor),
        ("training.md", "Varied starts", ExploringStarts),
        ("training.md", "A curriculum for solitaire", Curriculum),
        ("evaluation.md", "Evaluating agents", evaluate),
        ("planning.md", "Tree search", tree_search),
    ],
)
def test_a_table_of_arguments_is_the_signature(page, heading, function):
    assert documented(page, heading) == defaults_of(function)


@pytest.mark.parametrize("algorithm", [KLENT, SelfPlayPPO, AlphaZero])
def test_the_table_of_an_algorithm_is_its_signature(algorithm):
    defaults = defaults_of(algorithm)
    defaults.pop("policy_kwargs", None)  # they have a table of their own
    defaults["n_envs"] = algorithm("MlpPolicy", "marblegym/SolitaireTriangle-v0").n_envs
    assert documented("training.md", "Arguments", algorithm.__name__) == defaults


def test_the_table_of_the_network_is_the_policys_signature():
    policy = SharedPolicy(gym.spaces.Box(0, 1, (3,)), gym.spaces.Discrete(2), lambda _: 0.001)
    defaults = defaults_of(SharedPolicy) | {"net_arch": policy.net_arch}
    assert documented("training.md", "The network") == defaults


@pytest.fixture
def resolve(tmp_path):
    """Loads a recipe that says as little as it can, and so has the defaults."""

    def load(env, overrides):
        (tmp_path / "least.toml").write_text(tomli_w.dumps({"env": env, "steps": 1_000_000}))
        return load_recipe(tmp_path / "least.toml", overrides, trust=True)

    return load


def test_the_curriculum_that_comes_with_self_play_is_documented(resolve):
    recipe = resolve("Solitaire-v0", {"learner.algorithm": "klent"})
    assert documented("training.md", "A curriculum for solitaire", "With an id") == recipe.curriculum


def test_klents_defaults_by_the_size_of_the_game_are_documented(resolve):
    for column, env in (("In a small game", "FoxAndHounds-v0"), ("Elsewhere", "Asalto-v0")):
        table = documented("training.md", "KLENT in small games", column)
        learner = resolve(env, {"learner.algorithm": "klent"}).learner
        model = KLENT("MlpPolicy", env, n_envs=2)
        assert len(table) == 3
        assert table == {key: learner[key] for key in table} == {key: getattr(model, key) for key in table}
    starts = documented("training.md", "Varied starts", "KLENT in a small game")
    recipe = resolve("FoxAndHounds-v0", {"learner.algorithm": "klent"})
    assert {key: value for key, value in starts.items() if value is not None} == recipe.exploring_starts


def test_the_tables_have_exactly_the_keys_of_a_recipe():
    keys = set(re.findall(r"^\| `([\w.]+)` \|", read_page("recipe-keys.md"), re.MULTILINE))
    # These sections hold the arguments of a class, whose table is on the page about training.
    for section, heading in [
        ("learner", "Arguments"),
        ("curriculum", "A curriculum for solitaire"),
        ("exploring_starts", "Varied starts"),
    ]:
        keys |= {f"{section}.{row['key']}" for row in table_under("training.md", heading)}
    keys -= {"learner.n_envs", "learner.env_kwargs"}  # a recipe has these at its top level
    assert keys == set(all_keys())


def test_the_top_level_of_a_recipe_has_the_documented_defaults():
    fields = Recipe.model_fields
    defaults = {key: REQUIRED if field.is_required() else field.default for key, field in fields.items()}
    assert documented("recipe-keys.md", "The top level") == defaults


def stated_defaults(heading, column="Default"):
    """Those that a resolved recipe holds."""
    table = documented("recipe-keys.md", heading, column)
    return {key: value for key, value in table.items() if value not in (None, REQUIRED)}


def section_of(recipe, section):
    return {f"{section}.{key}": value for key, value in getattr(recipe, section).items()}


AFTERSTATE = {"network.kind": "afterstate"}
IMITATION = AFTERSTATE | {"learner.algorithm": "imitation"}


@pytest.mark.parametrize(
    ("section", "heading", "column", "env", "overrides"),
    [
        ("network", "The network", "mlp", "Solitaire-v0", {}),
        ("network", "The network", "shared", "Solitaire-v0", {"network.kind": "shared"}),
        ("network", "The network", "afterstate", "Solitaire-v0", AFTERSTATE),
        ("evaluation", "Evaluations", "Solitaire", "Solitaire-v0", {}),
        ("evaluation", "Evaluations", "A game for two", "Fox-v0", {}),
        ("shaping", "Extra rewards", "Solitaire", "Solitaire-v0", {}),
        ("shaping", "Extra rewards", "Fox and Geese", "Fox-v0", {}),
        ("selfplay", "The opponent pool", "Default", "FoxAndGeese-v0", AFTERSTATE | {"selfplay": {}}),
        ("teaching", "Starts for imitation", "Default", "Geese-v0", IMITATION),
    ],
)
def test_a_section_has_the_documented_defaults(section, heading, column, env, overrides, resolve):
    assert stated_defaults(heading, column) == section_of(resolve(env, overrides), section)


def test_ppo_has_the_documented_defaults(resolve):
    of_sb3 = {f"learner.{key}": value for key, value in defaults_of(MaskablePPO).items()}
    of_recipes = section_of(resolve("Solitaire-v0", {}), "learner")
    table = stated_defaults("Keys of every learner") | documented("recipe-keys.md", "PPO")
    assert table == {key: of_sb3.get(key) for key in table} | of_recipes


@pytest.mark.parametrize(
    ("column", "name"), [("Value iteration", "value_iteration"), ("Imitation", "imitation")]
)
def test_an_afterstate_learner_has_the_documented_defaults(column, name, resolve):
    choice = {"learner.algorithm": name}
    table = stated_defaults("Keys of every learner") | stated_defaults(
        "Value iteration and imitation", column
    )
    assert table | choice == section_of(resolve("Solitaire-v0", AFTERSTATE | choice), "learner")


@pytest.mark.parametrize("name", ["klent", "self_play_ppo", "alphazero"])
def test_self_play_has_the_documented_optimizer(name, resolve):
    learner = section_of(resolve("FoxAndHounds-v0", {"learner.algorithm": name}), "learner")
    table = stated_defaults("Keys of every learner", "In self-play")
    assert table == {key: learner[key] for key in table}
