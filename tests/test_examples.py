"""The examples train or record. Those that train run with `illegal_action="raise"`, so a lost mask fails."""

import os
import re
import subprocess
import sys

import pytest
from helpers import ROOT, run_python


def run_example(name, *arguments, cwd=None, **environment):
    command = [sys.executable, ROOT / "examples" / name, *map(str, arguments)]
    done = subprocess.run(
        command, capture_output=True, text=True, cwd=cwd, env=os.environ | environment, timeout=900
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def gain(pattern, printed):
    first, *_, last = map(float, re.findall(pattern, printed))
    return last - first


@pytest.mark.parametrize("script", sorted(ROOT.glob("examples/*.py")), ids=lambda script: script.stem)
def test_an_example_uses_only_public_names(script):
    modules = re.findall(r"(?:from|import) marblegym(\.[\w.]+)", script.read_text())
    assert set(modules) <= {".agents", ".envs", ".training"}


@pytest.mark.slow
def test_a_module_of_ones_own_learns_to_blunder_less(tmp_path):
    assert len((ROOT / "examples/alphazero.py").read_text().splitlines()) < 50
    assert gain(r"blunders in ([\d.]+)%", run_example("alphazero.py", cwd=tmp_path)) <= -5


@pytest.mark.libraries
@pytest.mark.parametrize(
    ("command", "pattern", "least"),
    [
        ("rllib_ppo.py fox-and-geese 11", r"fox (\d+)%", 5),
        ("rllib_ppo.py solitaire 12", r"return ([\d.]+)", 0.05),
        ("cleanrl_ppo.py 20", r"(\d+)%", 20),
        ("torchrl_ppo.py 14", r"return ([\d.]+)", 0.2),
        ("tianshou_dqn.py 2", r"(\d+)%", 40),
    ],
    ids=lambda value: value if ".py" in str(value) else "",
)
def test_an_example_learns(command, pattern, least):
    assert gain(pattern, run_example(*command.split())) >= least


@pytest.mark.libraries
def test_the_rllib_example_asks_nothing_of_another_machine(tmp_path):
    """Every Python process refuses such a request before it is sent, and notes it."""
    (tmp_path / "sitecustomize.py").write_text(
        "import sys\n"
        "def guard(event, arguments):\n"
        "    if event == 'socket.getaddrinfo' and str(arguments[0]).startswith(('metadata', '169.254')):\n"
        f"        open({str(tmp_path / 'asked')!r}, 'a').write(arguments[0])\n"
        "        raise OSError('refused by the test')\n"
        "sys.addaudithook(guard)\n"
    )
    run_example("rllib_ppo.py", "solitaire", 1, HOME=str(tmp_path), PYTHONPATH=str(tmp_path))
    assert not (tmp_path / "asked").exists()


@pytest.mark.libraries
def test_minari_keeps_the_solvers_games_with_their_masks(tmp_path):
    for version in (0, 1):
        printed = run_example("minari_dataset.py", 10, MINARI_DATASETS_PATH=str(tmp_path))
        assert f"solver-v{version}: 10 of 10 games are perfect" in printed
        assert re.search(r"^([1-9]\d+) of \1 actions are legal", printed, re.MULTILINE)
        assert "replays exactly: True" in printed


@pytest.mark.parametrize("name", ["trl_grpo.py", "inspect_task.py"])
def test_a_language_models_example_is_short(name):
    assert len((ROOT / "examples" / name).read_text().splitlines()) < 60


@pytest.mark.libraries
def test_grpo_trains_a_small_model_on_our_rewards():
    printed = run_example("trl_grpo.py", 1, 4, HF_HUB_DISABLE_TELEMETRY="1")
    assert "random: 100.0% legal" in printed
    assert re.search(r"^after: [\d.]+% legal, [\d.]+% right of 4$", printed, re.MULTILINE)
    # Only replies that score differently give GRPO a gradient.
    assert float(re.search(r"'reward_std': '([\d.]+)'", printed)[1]) > 0


@pytest.mark.libraries
def test_inspect_asks_a_small_model(tmp_path):
    printed = run_example("inspect_task.py", 2, cwd=tmp_path, HF_HUB_DISABLE_TELEMETRY="1")
    assert re.findall(r"^(\w+): [\d.]+% of 2$", printed, re.MULTILINE) == ["legal", "right"]


@pytest.mark.libraries
def test_inspects_own_command_finds_the_task():
    command = [sys.executable, "-m", "inspect_ai", "list", "tasks", "examples/inspect_task.py"]
    assert "@fox_game" in subprocess.run(command, capture_output=True, text=True, cwd=ROOT).stdout


@pytest.mark.libraries
def test_the_inspect_task_tells_the_solver_from_chance(tmp_path):
    code = f"""
        import runpy, inspect_ai
        from inspect_ai.solver import solver
        from marblegym.agents import load
        from marblegym.envs import load_game

        fox_game = runpy.run_path({str(ROOT / "examples/inspect_task.py")!r})["fox_game"]
        game = load_game("FoxGame-v0", variant="hounds8")

        @solver
        def playing(name):
            async def answer(state, generate):
                (action,) = load(name, seed=0).act(game.parse(state.metadata["position"]))
                state.output.completion = f"<answer>{{game.format_move(action)}}</answer>"
                return state
            return answer

        for name in ("solver", "random"):
            (log,) = inspect_ai.eval(fox_game(positions=20), None, solver=playing(name), display="none")
            print(*(result.metrics["mean"].value for result in log.results.scores))
    """
    *certain, right_by_chance = map(float, run_python(code, cwd=tmp_path).split())
    assert certain == [1, 1, 1]
    assert right_by_chance < 0.8


@pytest.mark.libraries
def test_the_manuals_blocks_for_other_libraries_run():
    blocks = re.findall(
        r"^```py\n(.*?)^```", (ROOT / "docs/libraries.md").read_text(), re.DOTALL | re.MULTILINE
    )
    assert blocks
    for code in blocks:
        run_python(code)


def test_the_notebook_is_the_tutorial():
    """`make notebook` writes it again. `.ci/check-install` runs the tutorial."""
    import jupytext  # the other libraries' environment lacks it

    source, notebook = (jupytext.read(ROOT / f"examples/tutorial.{kind}").cells for kind in ("py", "ipynb"))
    assert [(cell.cell_type, cell.source) for cell in notebook] == [
        (cell.cell_type, cell.source) for cell in source
    ]


@pytest.mark.slow
def test_an_algorithm_of_ones_own_is_swept_and_benchmarked_beside_ours(tmp_path):
    assert len((ROOT / "examples/own_algorithm.py").read_text().splitlines()) < 60
    printed = run_example("own_algorithm.py", 400_000, cwd=tmp_path)
    wins = [int(share) for share in re.findall(r"the fox wins (\d+)%", printed)]
    assert len(wins) == 2
    assert min(wins) > 50
    table = (tmp_path / "results/benchmark.md").read_text()
    assert "SelfPlayA2C" in table
    assert r"self\_play\_ppo" in table
