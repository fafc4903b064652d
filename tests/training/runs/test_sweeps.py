import csv
import itertools
import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import threading
import time

import numpy as np
import pytest
from helpers import QUICK, ROOT, as_flags, read_metrics, run_python

from marblegym.training import sweep, tournament
from marblegym.training.evaluation.common.statistics import mean_interval
from marblegym.training.workers.pool import run_jobs

TINY = QUICK | {"evaluation.games": 10}


@pytest.mark.parametrize(("count", "quantile"), [(2, 12.706), (10, 2.262), (14, 2.160), (31, 2.042)])
def test_students_interval(count, quantile):
    samples = np.arange(count) ** 2.0
    mean, _, high = mean_interval(samples)
    assert high - mean == pytest.approx(quantile * samples.std(ddof=1) / count**0.5, rel=1e-3)


def test_a_sweep_survives_a_failure_and_skips_what_is_finished(command, tmp_path):
    arguments = [
        "sweep",
        "fox",
        "--seeds",
        0,
        1,
        "--grid",
        "env_options.opponent=greedy,nobody",
        "--out",
        tmp_path,
    ]
    arguments += ["--workers", 1, *as_flags(TINY)]
    status, out, _ = command(*arguments)
    assert status == 1
    assert "2 trained, 2 failed" in out
    assert "unknown agent 'nobody'" in out
    report = json.loads(command(*arguments, "--json")[1])
    assert [run["status"] for run in report["runs"]] == ["skipped", "skipped", "failed", "failed"]
    finals = [json.loads(path.read_text())["eval/wins"] for path in tmp_path.glob("*/*/summary.json")]
    assert report["settings"]["env_options.opponent=greedy"]["final"]["eval/wins"]["mean"] == pytest.approx(
        np.mean(finals)
    )
    assert (tmp_path / "curves.png").exists()
    assert "it began with" in command(*arguments, "--set", "learner.gamma=0.5")[2]


def test_a_sweep_gives_tidy_curves_from_step_0_and_lines_for_baselines(tmp_path):
    settings = TINY | {"steps": 1024, "env_options.opponent": "greedy"}
    grid = {"learner.gamma": [0.9, 0.99]}
    report = sweep(
        "fox", tmp_path, [0, 1], grid=grid, overrides=settings, baselines=["alphabeta:4", "random"]
    )
    rows = list(csv.DictReader((tmp_path / "curves.csv").read_text().splitlines()))
    for label, seed in itertools.product(report["settings"], (0, 1)):
        own = [
            row
            for row in rows
            if (row["settings"], row["seed"], row["metric"]) == (label, str(seed), "eval/wins")
        ]
        metrics = read_metrics(tmp_path / label / f"seed-{seed}")
        assert [int(row["steps"]) for row in own] == [0, 512, 1024]
        assert [float(row["value"]) for row in own] == [row["eval/wins"] for row in metrics]
    strong, weak = (own["learner.gamma=0.9"]["eval/wins"] for own in report["baselines"].values())
    assert strong > 0.7 > 0.4 > weak
    assert "<!-- alphabeta:4 -->" in (tmp_path / "curves.svg").read_text()
    assert (tmp_path / "curves.pdf").read_bytes().startswith(b"%PDF")


def test_an_earlier_releases_sweep_does_not_replace_the_users_own_figure(tmp_path):
    shutil.copytree(ROOT / "tests/released/fc88542/sweep", out := tmp_path / "sweep")
    (out / "curves.pdf").write_text("mine")
    with pytest.raises(ValueError, match=r"curves\.pdf exists already"):
        sweep(out / "default/seed-0/config.toml", out, [0, 1])


def test_a_task_that_kills_its_process_harms_no_other():
    outcomes = dict(
        run_jobs(eval, [("1 + 1",), ("__import__('os')._exit(1)",), ("1 / 0",), ("2 + 2",)], 2, None)
    )
    assert (outcomes[0], outcomes[3]) == (2, 4)
    assert [type(outcomes[number]).__name__ for number in (1, 2)] == [
        "TerminatedWorkerError",
        "ZeroDivisionError",
    ]


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    """A real Ray on loopback. Its workers get a folder of their own for temporary files."""
    scratch = tmp_path_factory.mktemp("workers")
    with pytest.MonkeyPatch.context() as patch:
        for name in ("RAY_USAGE_STATS_ENABLED", "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "RAY_worker_niceness"):
            patch.setenv(name, "0")
        import ray

        context = ray.init(
            "local",
            num_cpus=2,
            include_dashboard=False,
            object_store_memory=100_000_000,
            runtime_env={"env_vars": {"TMPDIR": str(scratch)}},
            _node_ip_address="127.0.0.1",
        )
        yield context.address_info["gcs_address"], scratch
        ray.shutdown()


def lock_holder(path):
    inode = f":{path.stat().st_ino} "
    with open("/proc/locks") as locks:  # noqa: PTH123
        return next(int(line.split()[4]) for line in locks if inode in line)


@pytest.mark.skipif(sys.platform != "linux", reason="finds the worker through /proc")
@pytest.mark.slow
def test_ray_gives_the_same_runs_although_a_worker_is_killed(cluster, tmp_path):
    address, scratch = cluster
    settings, killed = TINY | {"steps": 10_000, "checkpoint_seconds": 0, "evaluation.every": 5000}, []

    def kill_a_worker_midway():
        for _ in range(12_000):
            for checkpoints in scratch.glob("*/checkpoints"):
                killed.append(lock_holder(checkpoints.parent / ".lock"))
                os.kill(killed[0], signal.SIGKILL)
                return
            time.sleep(0.02)

    threading.Thread(target=kill_a_worker_midway, daemon=True).start()
    on_ray = sweep("fox", tmp_path / "ray", [0, 1], overrides=settings, ray=address)
    assert killed
    assert on_ray == sweep("fox", tmp_path / "local", [0, 1], overrides=settings, workers=2)
    for seed in (0, 1):
        remote, local = (
            tmp_path / f"{where}/default/seed-{seed}/policy.safetensors" for where in ("ray", "local")
        )
        assert remote.read_bytes() == local.read_bytes()


@pytest.mark.slow
def test_a_tournament_is_the_same_here_in_processes_and_on_ray(cluster, tmp_path, monkeypatch):
    (tmp_path / "my_own_agent.py").write_text(
        "def act(observations, masks):\n    return masks.argmax(axis=1)\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    agents = ["greedy", "my_own_agent:act", "pretrained:fox+pretrained:geese"]
    here = tournament(agents, 10)
    assert here == tournament(agents, 10, workers=2)
    # Only the command's own process can import that module.
    arguments = ["tournament", *agents, "--games", "10", "--ray", cluster[0], "--json"]
    assert here == json.loads(run_python(f"from marblegym.cli import main; main({arguments})", tmp_path))


@pytest.mark.slow
def test_a_client_reaches_a_cluster_and_no_gpu_worker_is_reused(tmp_path, monkeypatch):
    """The cluster only claims to have a GPU."""
    (tmp_path / "my_own_agent.py").write_text("def act(seen, masks):\n    return masks.argmax(axis=1)\n")
    with socket.create_server(("127.0.0.1", 0)) as first, socket.create_server(("127.0.0.1", 0)) as second:
        port, client_port = first.getsockname()[1], second.getsockname()[1]
    words = f"start --head --block --node-ip-address 127.0.0.1 --port {port} --num-cpus 2 --num-gpus 1"
    words += f" --ray-client-server-port {client_port} --include-dashboard false"
    words += " --object-store-memory 100000000"
    ray = [sys.executable, "-m", "ray.scripts.scripts"]
    monkeypatch.setenv("RAY_AUTH_MODE", "token")
    # Ray forks a server for each client, and gRPC's fork handlers now and then kill it before it starts.
    monkeypatch.setenv("GRPC_ENABLE_FORK_SUPPORT", "0")
    subprocess.run([*ray, "get-auth-token", "--generate"], check=True, capture_output=True)
    program = [*ray, *words.split()]
    with subprocess.Popen(
        program, stdout=subprocess.PIPE, text=True, env=os.environ | {"PYTHONUNBUFFERED": "1"}
    ) as head:
        try:
            assert any("Ray runtime started" in line for line in head.stdout)
            code = f"""
                import os, socket, time
                from marblegym.training import tournament
                from marblegym.training.workers.pool import Needs, run_jobs
                for _ in range(300):
                    with socket.socket() as probe:
                        if not probe.connect_ex(("127.0.0.1", {client_port})):
                            break
                    time.sleep(0.1)
                address, agents = "ray://127.0.0.1:{client_port}", ["greedy", "my_own_agent:act"]
                assert tournament(agents, 4, ray=address) == tournament(agents, 4)
                needs = [Needs(1, "cuda")] * 3
                workers = dict(run_jobs(lambda: os.getpid(), [()] * 3, None, address, needs))
                print(len(set(workers.values())))
            """
            assert run_python(code, tmp_path) == "3"
        finally:
            head.terminate()


def test_a_bad_ray_address(command):
    assert "HOST:PORT" in command("tournament", "random", "greedy", "--ray", "somewhere")[2]
