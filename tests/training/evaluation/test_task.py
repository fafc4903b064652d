"""The game in which agents are evaluated is stated by someone or is the only one that fits."""

import json

import gymnasium as gym
import onnx
import pytest
import torch
from onnx import TensorProto, helper, numpy_helper

from marblegym.agents import load
from marblegym.agents.networks.onnx_model import METADATA_KEY
from marblegym.envs import UsageError
from marblegym.training import BrokenAgentWarning, benchmark, evaluate, exploit, export, match, tournament

FORTRESS, FOX_AND_GEESE, HOUNDS6, SOLITAIRE = (100, 248), (174, 257), (37, 50), (33, 76)


def network(path, sizes, env=None, **rules):
    """An ONNX file that says where it was trained only if `env` is given."""
    weights = numpy_helper.from_array(torch.zeros(sizes).numpy(), "w")
    inputs = [helper.make_tensor_value_info("x", TensorProto.FLOAT, ["N", sizes[0]])]
    outputs = [helper.make_tensor_value_info("y", TensorProto.FLOAT, ["N", sizes[1]])]
    graph = helper.make_graph(
        [helper.make_node("MatMul", ["x", "w"], ["y"])], "g", inputs, outputs, [weights]
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=9)
    if env:
        model.metadata_props.add(key=METADATA_KEY, value=json.dumps({"env": env, "rules": rules}))
    onnx.save(model, path)
    return path


def rated(agents, **keywords):
    return tournament(agents, 2, progress=False, **keywords)


@pytest.mark.parametrize(
    "way",
    [
        evaluate,
        lambda agent: evaluate("random", opponent=agent),
        lambda agent: match("random", agent),
        lambda agent: rated([agent, "random"]),
        lambda agent: exploit(agent, "fox", progress=False),
        lambda agent: benchmark(agent, quick=True, progress=False),
    ],
)
def test_where_two_games_fit_the_env_is_asked_for(way):
    with pytest.raises(UsageError, match=r"fits marblegym/Asalto-v0 and marblegym/Halatafl-v0.*--env"):
        way(torch.nn.Linear(*FORTRESS))


def test_a_named_env_settles_it_and_nothing_is_exported_without_one(tmp_path):
    module = torch.nn.Linear(*FORTRESS)
    with pytest.raises(UsageError, match="Halatafl"):
        export(module, tmp_path / "net.onnx")
    assert not (tmp_path / "net.onnx").exists()
    assert evaluate(module, "Halatafl-v0", games=2)["rules"]["variant"] == "halatafl"


def test_variants_without_an_id_count_too():
    with pytest.raises(UsageError, match="variant=traditional15"):
        evaluate(torch.nn.Linear(100, 249))
    assert evaluate(torch.nn.Linear(*HOUNDS6), games=2)["rules"]["variant"] == "hounds6"


def test_a_users_id_counts_too():
    assert evaluate(torch.nn.Linear(*SOLITAIRE), games=2)["env"] == "marblegym/Solitaire-v0"
    gym.register("Corner-v0", gym.spec("marblegym/Solitaire-v0").entry_point, kwargs={"goal": "d1"})
    try:
        with pytest.raises(UsageError, match="fits marblegym/Solitaire-v0 and Corner-v0"):
            evaluate(torch.nn.Linear(*SOLITAIRE))
    finally:
        del gym.registry["Corner-v0"]


def test_the_shapes_are_tried_once():
    module, calls = torch.nn.Linear(*HOUNDS6), []
    module.register_forward_pre_hook(lambda _, inputs: calls.append(inputs[0].shape))
    agent = load(module)
    evaluate(agent, games=2)
    calls.clear()
    evaluate(agent, games=2)
    assert {shape[1:] for shape in calls} == {HOUNDS6[:1]}


@pytest.mark.slow
def test_a_file_in_its_own_process_is_asked_about_too(command, tmp_path):
    status, _, errors = command("eval", network(tmp_path / "net.onnx", FORTRESS))
    assert (status, errors.count("\n")) == (2, 1)
    assert "Halatafl" in errors


@pytest.mark.parametrize("odd_name", ["aaron.onnx", "zoe.onnx"])
@pytest.mark.parametrize(
    ("sizes", "env", "rules"),
    [(FORTRESS, "Asalto-v0", {}), ((174, 241), "FoxAndGeese-v0", {"huffing": False})],
)
def test_no_entrant_picks_the_game_for_the_others(odd_name, sizes, env, rules, tmp_path):
    odd = network(tmp_path / odd_name, sizes, env, **rules)
    network(tmp_path / "mia.onnx", FOX_AND_GEESE, "FoxAndGeese-v0")
    network(tmp_path / "noah.onnx", FOX_AND_GEESE)
    with pytest.raises(UsageError, match=r"do not play one game.*--env"):
        rated([tmp_path, "random"])
    with pytest.warns(BrokenAgentWarning):
        report = rated([tmp_path, "random"], env="FoxAndGeese-v0")
    assert report["rules"]["huffing"] is True
    assert [failure["agent"] for failure in report["failures"]] == [str(odd)]


@pytest.mark.parametrize("odd_name", ["aaron.onnx", "zoe.onnx"])
def test_a_misfit_of_the_right_shape_only_forfeits(odd_name, tmp_path):
    odd = network(tmp_path / odd_name, FORTRESS, "Asalto-v0")
    network(tmp_path / "mia.onnx", FORTRESS, "Halatafl-v0")
    with pytest.warns(BrokenAgentWarning, match="trained with variant asalto, not halatafl"):
        report = rated([tmp_path, "random"], env="Halatafl-v0")
    assert [failure["agent"] for failure in report["failures"]] == [str(odd)]


def test_a_solitaire_network_has_no_say(tmp_path):
    network(tmp_path / "aaron.onnx", SOLITAIRE, "Solitaire-v0")
    network(tmp_path / "mia.onnx", HOUNDS6, "FoxGame-v0", variant="hounds6")
    with pytest.warns(BrokenAgentWarning, match="aaron"):
        assert rated([tmp_path, "random"])["rules"]["variant"] == "hounds6"


def test_turn_limits_that_differ_give_way_to_the_games_own(tmp_path):
    short, long = (
        network(tmp_path / f"{limit}.onnx", HOUNDS6, "FoxGame-v0", variant="hounds6", max_cycles=limit)
        for limit in (5, 50)
    )
    assert (
        match(short, long)["rules"]
        == match(long, short)["rules"]
        == {"variant": "hounds6", "max_cycles": 300}
    )
    assert match("random", short)["rules"]["max_cycles"] == 5


def test_an_option_settles_a_difference(tmp_path):
    agents = [network(tmp_path / f"{env}.onnx", FORTRESS, env) for env in ("Asalto-v0", "Halatafl-v0")]
    assert match(*agents, options={"variant": "halatafl"})["rules"]["variant"] == "halatafl"


def test_a_pair_and_an_opponent_keep_their_game(tmp_path):
    halatafl = network(tmp_path / "net.onnx", FORTRESS, "Halatafl-v0")
    pair = f"{halatafl}+random"
    assert evaluate(pair, games=2)["rules"]["variant"] == "halatafl"
    assert evaluate("random", opponent=halatafl, games=2)["rules"]["variant"] == "halatafl"
    for agent, opponent in [(pair, "random"), ("random", halatafl)]:
        with pytest.raises(UsageError, match="trained with variant halatafl, not asalto"):
            evaluate(agent, "Asalto-v0", opponent=opponent)


def test_a_file_cannot_import_a_module_through_its_env(tmp_path, monkeypatch):
    (tmp_path / "bait.py").write_text("open('ran', 'w').close()")
    monkeypatch.chdir(tmp_path)
    with pytest.raises(UsageError, match="unknown env"):
        load(network(tmp_path / "net.onnx", SOLITAIRE, "bait:marblegym/Solitaire-v0"))
    assert not (tmp_path / "ran").exists()
