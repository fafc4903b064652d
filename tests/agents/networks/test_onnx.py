import json
import pickle

import numpy as np
import onnx
import pytest
from helpers import ROOT, run_python
from hypothesis import given
from hypothesis import strategies as st
from networks import Contrary, TwoHeads, positions, predicted, small_model
from onnx import TensorProto, helper, numpy_helper
from stable_baselines3 import DQN
from stable_baselines3.common.vec_env import VecNormalize

from marblegym.agents import load
from marblegym.agents.networks.onnx_model import OnnxModel
from marblegym.agents.networks.policy_file import FORMAT_VERSION, Description, Policy, save_policy
from marblegym.envs.adapters.states import unwrap
from marblegym.envs.support.errors import UsageError
from marblegym.training import AfterstatePolicy, PlanesExtractor, evaluate, export, make_vec_env

TRIANGLE = "SolitaireTriangle-v0"
WEIGHTS = np.random.default_rng(0).normal(size=(15, 36)).astype(np.float32)


def port(name, *shape, kind=TensorProto.FLOAT):
    return helper.make_tensor_value_info(name, kind, shape)


def foreign(batch="N", kind=TensorProto.FLOAT, masks=False):
    """A linear model, as another framework might write it."""
    nodes = [
        helper.make_node("Cast", ["x"], ["floats"], to=TensorProto.FLOAT),
        helper.make_node("MatMul", ["floats", "w"], ["y"]),
    ]
    inputs = [port("masks", batch, 36, kind=TensorProto.BOOL)] * masks + [port("x", batch, 15, kind=kind)]
    graph = helper.make_graph(
        nodes, "g", inputs, [port("y", batch, 36)], [numpy_helper.from_array(WEIGHTS, "w")]
    )
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=9)


def saved(model, folder):
    (folder / "model.onnx").write_bytes(model.SerializeToString())
    return folder / "model.onnx"


def assert_same_opinion(first, second, states):
    for own, other in zip(
        *(agent.network.priors_and_values(*unwrap(states)) for agent in (first, second)), strict=True
    ):
        np.testing.assert_allclose(own, other, atol=1e-3)


@pytest.mark.parametrize(
    "variant", [{}, {"batch": 1}, {"batch": 7}, {"kind": TensorProto.INT8}, {"masks": True}], ids=str
)
def test_a_model_from_any_framework_plays(variant, tmp_path):
    agent, states = load(saved(foreign(**variant), tmp_path)), positions(TRIANGLE)
    best = np.where(states.masks(), states.observe() @ WEIGHTS, -np.inf).argmax(axis=1)
    assert (pickle.loads(pickle.dumps(agent)).act(states) == best).all()
    assert evaluate(agent)["env"] == f"marblegym/{TRIANGLE}"
    with pytest.raises(ValueError, match="was not made for"):
        evaluate(agent, "Fox-v0")


@pytest.mark.parametrize("place", ["initializer", "constant", "subgraph", "function", "sparse"])
def test_a_model_cannot_read_another_file(place, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "other.bin").write_bytes(WEIGHTS.tobytes())
    model = foreign()
    tensor = model.graph.initializer.pop()
    onnx.external_data_helper.set_external_data(tensor, "other.bin")
    tensor.ClearField("raw_data")
    constant = helper.make_node("Constant", [], ["w"], value=tensor)
    if place == "initializer":
        model.graph.initializer.append(tensor)
    elif place == "constant":
        model.graph.node.insert(0, constant)
    elif place == "subgraph":
        branch = helper.make_graph([constant], "branch", [], [port("w", 15, 36)])
        model.graph.node.insert(
            0, helper.make_node("If", ["x"], ["w"], then_branch=branch, else_branch=branch)
        )
    elif place == "function":
        model.functions.append(helper.make_function("", "Weights", [], ["w"], [constant], model.opset_import))
    else:
        model.graph.sparse_initializer.add().values.CopyFrom(tensor)
    with pytest.raises(ValueError, match="may not read other files"):
        load(saved(model, tmp_path))


@pytest.mark.parametrize(("domain", "operator"), [("com.microsoft", "EPContext"), ("", "StringNormalizer")])
def test_operators_that_open_files_are_refused(domain, operator, tmp_path):
    model = foreign()
    model.graph.node.append(helper.make_node(operator, ["x"], ["z"], domain=domain))
    with pytest.raises(ValueError, match=f"uses the operator .*{operator}"):
        load(saved(model, tmp_path))


@pytest.mark.parametrize("own_process", [False, pytest.param(True, marks=pytest.mark.slow)])
@pytest.mark.parametrize(
    ("notes", "cause"),
    [
        ('{"version": 5}', "format version 5"),
        ("[" * 10_000, "not JSON"),
        ('{"temperature": 0}', "temperature: "),
        ('{"env": "os:system"}', "unknown env"),
        ('{"env": "Fox-v0", "rules": {"huffing": []}}', "in its metadata"),
        ('{"env": "Fox-v0", "rules": {"opponent": "os:getcwd"}}', "in its metadata"),
    ],
    ids=range(6),
)
def test_bad_metadata_gives_one_line(notes, cause, own_process, command, tmp_path):
    model = foreign()
    model.metadata_props.add(key="marblegym", value=notes)
    no_time_limit = [] if own_process else ["--move-seconds", "inf"]
    status, _, errors = command("eval", saved(model, tmp_path), *no_time_limit)
    assert (status, errors.count("\n")) == (2, 1)
    assert cause in errors


@given(st.integers(0, 200), st.binary(max_size=4), st.booleans())
def test_a_damaged_file_loads_or_is_refused_by_name(at, junk, cut):
    data = foreign().SerializeToString()
    try:
        agent = OnnxModel("model.onnx", data[:at] + junk + (b"" if cut else data[at + len(junk) :]))
    except UsageError as error:
        assert "model.onnx" in str(error)
    else:
        assert not cut
        assert agent.inputs


@pytest.mark.parametrize(
    ("run", "env_id"),
    [
        (ROOT / "tests/released/43ab662/ppo-run", TRIANGLE),
        (ROOT / "tests/released/43ab662/afterstate-run", "SolitaireRandom-v0"),
        ("pretrained:fox", "Fox-v0"),
    ],
    ids=["mlp", "afterstate", "shipped"],
)
def test_a_run_is_exported_with_what_it_knows(run, env_id, command, tmp_path):
    path = tmp_path / "run.onnx"
    report = json.loads(command("export", run, "--out", path, "--json")[1])
    assert report["agreed"] > 0.98 * report["positions"] > 50
    onnx.checker.check_model(path, full_check=True)
    original, exported = load(run), load(path)
    assert_same_opinion(original, exported, positions(env_id))
    assert exported.training_task() == original.training_task()
    assert "exists already" in command("export", run, "--out", path)[2]


def test_an_exported_fox_guides_a_search_and_is_refused_as_the_geese(command, tmp_path):
    export("pretrained:fox", path := tmp_path / "fox.onnx")
    assert command("eval", f"mcts:4:{path}", "--games", 2)[0] == 0
    assert "plays only the fox" in command("eval", path, "--env", "Geese-v0")[2]


def test_an_afterstate_policy_is_exported(tmp_path):
    model = small_model("Geese-v0", AfterstatePolicy, policy_kwargs={"net_arch": [16], "temperature": 0.5})
    export(model, tmp_path / "model.onnx")
    assert_same_opinion(load(model), load(tmp_path / "model.onnx"), positions("Geese-v0"))


@pytest.mark.parametrize(
    ("agent", "name", "cause"),
    [("greedy", "a.onnx", "cannot be exported"), ("pretrained:fox", "a.zip", "must end in .onnx")],
)
def test_what_cannot_be_exported_says_why(agent, name, cause, command, tmp_path):
    assert cause in command("export", agent, "--out", tmp_path / name)[2]
    assert list(tmp_path.iterdir()) == []


@pytest.mark.slow
def test_a_zip_becomes_a_file_that_needs_no_trust_and_no_pytorch(command, tmp_path):
    model, states, path = small_model(), positions(), tmp_path / "model.onnx"
    model.save(tmp_path / "model.zip")
    assert "--trust" in command("export", tmp_path / "model.zip", "--out", path)[2]
    status, out, errors = command(
        "export", tmp_path / "model.zip", "--out", path, "--trust", "--env", "Fox-v0"
    )
    assert (status, errors) == (0, "")
    assert "From observations (N, 174) to logits (N, 257), values (N, 1)" in out
    assert load(path).act(states).tolist() == predicted(model, states)
    assert b".py" not in path.read_bytes()  # no stack trace gives away the user's folders
    script = f"""
        import sys
        from marblegym.training import evaluate
        print(evaluate("mcts:3:" + {str(path)!r}, games=2)["failures"], "torch" in sys.modules)
    """
    assert run_python(script) == "[] False"


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["normalized", "planes", "dqn", "module"])
def test_the_file_thinks_as_the_network_does(kind, tmp_path):
    if kind == "normalized":
        network = small_model(VecNormalize(make_vec_env("Fox-v0", 4, 0)))
    elif kind == "planes":
        env = make_vec_env("Fox-v0", 4, 0, observation="planes")
        network = small_model(env, "CnnPolicy", policy_kwargs={"features_extractor_class": PlanesExtractor})
    else:
        network = (
            TwoHeads()
            if kind == "module"
            else DQN("MlpPolicy", make_vec_env("Fox-v0"), buffer_size=10, seed=0)
        )
    export(network, tmp_path / "model.onnx")
    assert_same_opinion(load(network), load(tmp_path / "model.onnx"), positions())


@pytest.mark.slow
def test_a_file_that_would_play_differently_is_not_written(tmp_path):
    with pytest.raises(ValueError, match="would play differently"):
        export(small_model(policy=Contrary), tmp_path / "model.onnx")
    assert list(tmp_path.iterdir()) == []


def test_a_joint_policy_without_hidden_layers_is_exported(tmp_path):
    states = positions(TRIANGLE)
    rules, _ = unwrap(states)
    description = Description(
        version=FORMAT_VERSION,
        network="joint",
        env=f"marblegym/{TRIANGLE}",
        game=rules.name,
        rules=dict(rules.settings),
        sides=[],
    )
    weight = np.random.default_rng(0).normal(size=(37, 15)).astype(np.float32)
    weights = {"joint.0.weight": weight, "joint.0.bias": np.zeros(37, np.float32)}
    save_policy(tmp_path, Policy(description, weights))
    export(tmp_path, tmp_path / "linear.onnx")
    assert_same_opinion(load(tmp_path), load(tmp_path / "linear.onnx"), states)
