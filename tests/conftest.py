import os
import random
import sys
from pathlib import Path

import numpy as np
import pytest
from hypothesis import HealthCheck, settings

import marblegym  # noqa: F401  (registers the ids)
from marblegym.cli import main

os.environ["SDL_VIDEODRIVER"] = "dummy"
os.environ.setdefault("OMP_NUM_THREADS", "1")
BUILD = Path(__file__).parents[1] / "build"
os.environ["MARBLEGYM_CACHE"] = str(BUILD / "test-cache")
# Ray stays on loopback and reports nothing. Even so it would ask the cloud providers' metadata addresses
# where it runs, unless it finds a cluster's configuration in the home folder.
# Each worker has its own, because two Rays that start together would both write their token there.
HOME = BUILD / "test-home" / os.environ.get("PYTEST_XDIST_WORKER", "main")
HOME.mkdir(parents=True, exist_ok=True)
(HOME / "ray_bootstrap_config.yaml").write_text("{}")
os.environ |= {
    "HOME": str(HOME),
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
}
settings.register_profile(
    "seeded", derandomize=True, deadline=None, max_examples=25, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup(item):
    """What a test leaves unseeded is drawn from its name, so that it goes the same way in every run.

    Set TEST_SEED to try other draws.
    """
    entropy = random.Random(item.nodeid + os.environ.get("TEST_SEED", ""))
    np.random.bit_generator.randbits = entropy.getrandbits  # where a new NumPy generator gets its seed
    random.seed(entropy.getrandbits(32))
    np.random.seed(entropy.getrandbits(32))
    if "torch" in sys.modules:
        sys.modules["torch"].manual_seed(entropy.getrandbits(32))


@pytest.fixture
def command(capsys):
    """Runs the command line, and returns its exit status, output and errors."""

    def run(*arguments):
        capsys.readouterr()
        return main([str(argument) for argument in arguments]), *capsys.readouterr()

    return run


@pytest.fixture(autouse=True)
def _no_frame_pause(monkeypatch):
    monkeypatch.setattr("marblegym.envs.render.viewer.Viewer._pause", lambda viewer, fps: None)
