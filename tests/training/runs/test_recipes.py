import pytest

from marblegym.training.runs.recipe_files import built_in_recipes, load_recipe, parse_assignment


@pytest.mark.parametrize("name", built_in_recipes())
def test_built_in_recipes_are_valid(name):
    assert load_recipe(name).name == name


@pytest.mark.parametrize(
    ("assignment", "cause"),
    [
        ("stpes=5", "did you mean 'steps'"),
        ("learner.learning_rat=1", "did you mean 'learner.learning_rate'"),
        ("gamma=1", "did you mean 'learner.gamma'"),
        ("learner.gamma=2", "learner.gamma: it should be less than or equal to 1"),
        ("learner.gamma=nan", "learner.gamma"),
        ("steps=many", "steps: it should be a valid integer, not 'many'"),
        ("steps=5", "at least n_envs"),
        ("steps.more=5", "not a section"),
        ("env=Solitare-v0", "did you mean 'marblegym/Solitaire-v0'"),
        ("env=Fox-v0", "it is for Marble Solitaire"),
        ("version=5", "format version 5"),
        ("steps", "KEY=VALUE"),
    ],
)
def test_bad_settings_name_the_cause(assignment, cause):
    with pytest.raises(ValueError, match=cause):
        load_recipe("solitaire", dict([parse_assignment(assignment)]))


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_recipe_as_windows_saves_it(tmp_path, encoding):
    text = "# caf\u00e9\n" + built_in_recipes()["fox"].read_text().replace("n_envs", "N_Envs")
    (tmp_path / "fox.toml").write_bytes(text.replace("\n", "\r\n").encode(encoding))
    assert load_recipe(tmp_path / "fox.toml") == load_recipe("fox")


@pytest.mark.parametrize(
    "text",
    [
        "a = " + "[" * 5000 + "]" * 5000,
        "a" + ".a" * 3000 + " = 1",
        "a = " + "{a = " * 3000 + "1" + "}" * 3000,
    ],
    ids=["lists", "keys", "tables"],
)
def test_deep_nesting_gets_one_line(text, tmp_path, command):
    (tmp_path / "deep.toml").write_text(text)
    for arguments in ([tmp_path / "deep.toml"], ["fox", "--set", text]):
        status, _, errors = command("train", *arguments)
        assert (status, errors.count("\n")) == (2, 1)


def test_version_1_gets_its_reward_written_out_and_loses_what_had_no_effect(tmp_path):
    old = built_in_recipes()["triangle15"].read_text().replace("version = 4", "version = 1")
    (tmp_path / "triangle15.toml").write_text(old + '[env_options]\nreward = "dense"\nmarbles = 5')
    recipe = load_recipe(tmp_path / "triangle15.toml")
    assert recipe == load_recipe("triangle15")
    assert (recipe.env_options, recipe.shaping["near_miss"]) == ({"reward": "sparse"}, 1)


def write_self_play(tmp_path, text):
    (tmp_path / "mine.toml").write_text(f'env = "Solitaire-v0"\nsteps = 100_000\n{text}')
    return tmp_path / "mine.toml"


def test_one_key_of_a_self_play_curriculum_leaves_the_others_as_they_were(tmp_path):
    path = write_self_play(tmp_path, 'learner.algorithm = "klent"')
    before = load_recipe(path).curriculum
    assert load_recipe(path, {"curriculum.window": 5}).curriculum == before | {"window": 5}
    assert load_recipe(path, {"curriculum.standard_share": 0.0}).curriculum["candidates"] == 4
    with pytest.raises(ValueError, match="opening_jumps has no effect"):
        load_recipe(path, {"curriculum.standard_share": 0.0, "curriculum.opening_jumps": 5})


def test_an_older_self_play_curriculum_keeps_the_defaults_that_it_had(tmp_path):
    path = write_self_play(tmp_path, 'version = 3\nlearner.algorithm = "alphazero"\ncurriculum.window = 5')
    curriculum = load_recipe(path).curriculum
    assert (curriculum["window"], curriculum["first_marbles"], curriculum["candidates"]) == (5, 4, 1)
