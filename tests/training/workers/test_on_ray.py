import contextlib
import json
import os
import signal
import socket
import subprocess
import sys
import time
from concurrent.futures import BrokenExecutor, ThreadPoolExecutor

import filelock
import psutil
import pytest
from helpers import QUICK, as_flags, read_metrics, run_python

from marblegym.training import sweep, tournament
from marblegym.training.runs.run_folder import RunFolder
from marblegym.training.workers import run_jobs
from marblegym.training.workers.pool import ATTEMPTS

TINY = QUICK | {"evaluation.games": 2}
LOOPBACK = {"include_dashboard": False, "object_store_memory": 100_000_000, "_node_ip_address": "127.0.0.1"}
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="needs /proc, signals or Ray's memory monitor")


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    """A real Ray on loopback. Its workers get a folder of their own for temporary files."""
    scratch = tmp_path_factory.mktemp("workers")
    with pytest.MonkeyPatch.context() as patch:
        for name in ("RAY_USAGE_STATS_ENABLED", "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "RAY_worker_niceness"):
            patch.setenv(name, "0")
        import ray

        runtime_env = {"env_vars": {"TMPDIR": str(scratch)}}
        context = ray.init("local", num_cpus=2, runtime_env=runtime_env, **LOOPBACK)
        yield context.address_info["gcs_address"], scratch
        ray.shutdown()


def wait_for(condition, gone=lambda: False):
    for _ in range(4000):
        if found := condition():
            return found
        assert not gone(), "the sweep ended first"
        time.sleep(0.05)
    raise AssertionError("it never happened")


def lock_holder(path):
    inode = f":{path.stat().st_ino} "
    with open("/proc/locks") as locks:  # noqa: PTH123
        return next(int(line.split()[4]) for line in locks if inode in line)


def mailbox_process():
    for process in psutil.Process().children(recursive=True):
        with contextlib.suppress(psutil.Error):
            if "ray::_Mailbox" in "".join(process.cmdline()):
                return process
    return None


def file_names(folder):
    names = {path.relative_to(folder).as_posix() for path in folder.rglob("*")}
    return {name for name in names if not name.startswith((".", "tensorboard/"))}


@on_linux
@pytest.mark.slow
def test_a_retry_goes_on_from_the_last_checkpoint_and_ends_as_an_unbroken_run(cluster, tmp_path):
    address, scratch = cluster
    settings = TINY | {"steps": 60_000, "checkpoint_seconds": 0, "evaluation.every": 256 * 100}
    remote, local = tmp_path / "ray/default/seed-0", tmp_path / "local/default/seed-0"
    with ThreadPoolExecutor(1) as thread:
        running = thread.submit(sweep, "fox", tmp_path / "ray", [0], overrides=settings, ray=address)
        wait_for(RunFolder(remote).checkpoints, running.done)
        (first,) = (lock.parent for lock in scratch.glob("*/.lock"))
        os.kill(lock_holder(first / ".lock"), signal.SIGKILL)
        assert not (remote / "summary.json").exists()
        kept = RunFolder(remote).checkpoints()[-1].name

        def copies_of_the_retry():
            return [path.name for path in scratch.glob("*/checkpoints/*.zip") if first not in path.parents]

        wait_for(lambda: any(name > kept for name in copies_of_the_retry()), running.done)
        mailbox_process().kill()
        report = running.result()
    assert report == sweep("fox", tmp_path / "local", [0], overrides=settings)
    assert (remote / "policy.safetensors").read_bytes() == (local / "policy.safetensors").read_bytes()
    assert file_names(remote) == file_names(local)
    assert len(list(remote.glob("tensorboard/*"))) == 1
    # A run that began again would have timed its first test anew.
    first_test = (first / "metrics.csv").read_text().splitlines()[1].split(",")
    assert (remote / "metrics.csv").read_text().splitlines()[1].split(",")[:2] == first_test[:2]


@on_linux
@pytest.mark.slow
def test_a_signal_brings_every_run_home_with_a_new_checkpoint(cluster, tmp_path):
    endless = TINY | {"steps": 10**9, "checkpoint_seconds": 10**6}
    words = ["sweep", "fox", "--seeds", "0,1,2", "--ray", cluster[0], "--out", tmp_path, *as_flags(endless)]
    with subprocess.Popen([sys.executable, "-m", "marblegym", *words]) as driver:
        try:
            wait_for(lambda: len(list(tmp_path.rglob("metrics.csv"))) == 2, driver.poll)
            assert not list(tmp_path.rglob("checkpoints/*.zip"))
            driver.terminate()
            assert driver.wait(120) == 143
        finally:
            driver.kill()
    # The cluster has two CPUs, so the third run never began.
    assert [len(RunFolder(run).checkpoints()) for run in tmp_path.glob("default/*")] == [1, 1]


@pytest.mark.slow
def test_runs_are_extended_on_ray_and_one_that_is_in_use_or_refused_fails_alone(cluster, tmp_path):
    sweep("fox", tmp_path, [0, 1], overrides=TINY)
    with filelock.FileLock(tmp_path / "default/seed-1/.lock"):
        report = sweep("fox", tmp_path, [0, 1], overrides=TINY | {"steps": 3072}, ray=cluster[0])
    assert [run["status"] for run in report["runs"]] == ["trained", "failed"]
    assert "another process is training" in report["runs"][1]["error"]
    assert [read_metrics(tmp_path / f"default/seed-{seed}")[-1]["steps"] for seed in (0, 1)] == [3072, 2048]
    unknown = TINY | {"env_options.opponent": "nobody"}
    report = sweep("fox", tmp_path / "other", [0], overrides=unknown, ray=cluster[0])
    assert "unknown agent 'nobody'" in report["runs"][0]["error"]


@pytest.mark.slow
def test_only_a_job_whose_worker_dies_is_tried_again(cluster, tmp_path):
    def note_and_run(name, code):
        with (tmp_path / name).open("a") as attempts:
            attempts.write("x")
        return eval(code)

    jobs = [("dies", "__import__('os')._exit(1)"), ("fails", "1 / 0"), ("works", "2 + 2")]
    outcomes = dict(run_jobs(note_and_run, jobs, None, cluster[0]))
    assert [type(outcomes[number]) for number in range(3)] == [BrokenExecutor, ZeroDivisionError, int]
    assert [len((tmp_path / name).read_text()) for name, _ in jobs] == [ATTEMPTS, 1, 1]


@on_linux
@pytest.mark.slow
def test_a_run_that_is_killed_for_memory_is_given_up(tmp_path):
    """This cluster takes any use of memory for too much."""
    code = f"""
        import signal, ray
        from marblegym.training import sweep
        context = ray.init("local", num_cpus=1, **{LOOPBACK})
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        signal.alarm(120)
        address = context.address_info["gcs_address"]
        print(sweep("fox", "out", [0], overrides={TINY}, ray=address)["runs"][0]["error"])
    """
    error = run_python(code, tmp_path, RAY_memory_usage_threshold="0.001")
    assert f"died {ATTEMPTS} times" in error
    assert "OutOfMemoryError" in error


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
                from marblegym.training import sweep, tournament
                from marblegym.training.workers import run_jobs
                from marblegym.training.workers.pool import Needs
                for _ in range(300):
                    with socket.socket() as probe:
                        if not probe.connect_ex(("127.0.0.1", {client_port})):
                            break
                    time.sleep(0.1)
                address, agents = "ray://127.0.0.1:{client_port}", ["greedy", "my_own_agent:act"]
                assert tournament(agents, 4, ray=address) == tournament(agents, 4)
                report = sweep("fox", "out", [0], overrides={TINY}, ray=address)
                assert report["settings"]["default"]["final"]["steps"]["mean"] == 2048
                needs = [Needs(1, "cuda")] * 3
                workers = dict(run_jobs(lambda: os.getpid(), [()] * 3, None, address, needs))
                print(len(set(workers.values())))
            """
            assert run_python(code, tmp_path) == "3"
        finally:
            head.terminate()


def test_a_bad_ray_address(command):
    assert "HOST:PORT" in command("tournament", "random", "greedy", "--ray", "somewhere")[2]
