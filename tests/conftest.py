import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

import marblegym  # noqa: F401  (registers the ids)
from marblegym.cli import main

os.environ["SDL_VIDEODRIVER"] = "dummy"
os.environ.setdefault("OMP_NUM_THREADS", "1")
os.environ["MARBLEGYM_CACHE"] = str(Path(__file__).parents[1] / "build/test-cache")
settings.register_profile(
    "seeded", derandomize=True, deadline=None, max_examples=25, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture
def command(capsys):
    """Runs the command line, and returns its exit status, output and errors."""

    def run(*arguments):
        capsys.readouterr()
        return main([str(argument) for argument in arguments]), *capsys.readouterr()

    return run


@pytest.fixture(autouse=True)
def _no_frame_pause(monkeypatch):
    monkeypatch.setattr("marblegym.envs.render.viewer.FRAMES_PER_SECOND", 1000)
