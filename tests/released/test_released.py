"""The promises to users of earlier releases: their programs run, and their files open."""

import importlib
import pkgutil
import subprocess
import sys
from pathlib import Path

import gymnasium as gym
import pytest

from marblegym import stored_names


@pytest.mark.slow
def test_the_program_and_the_files_of_the_first_release():
    done = subprocess.run(
        [sys.executable, Path(__file__).with_name("check.py")], capture_output=True, text=True, timeout=280
    )
    assert done.returncode == 0, done.stdout + done.stderr
    assert done.stdout.endswith(" checks, 0 differences\n")


@pytest.mark.parametrize("name", stored_names.MOVED)
def test_modules_that_stored_files_name_still_import(name):
    new_module = importlib.import_module(stored_names.MOVED[name])
    for member in (member for member in vars(new_module) if not member.startswith("__")):
        assert pkgutil.resolve_name(f"{name}:{member}") is getattr(new_module, member)


@pytest.mark.parametrize(
    ("stored", "env_id"),
    [
        ("marblegym.envs.adapters.solitaire:Solitaire", "marblegym/Solitaire-v0"),
        ("marblegym.agents.fox_and_geese_envs:Seated", "marblegym/Fox-v0"),
        ("marblegym.agents.seated.fox_and_geese:Seated", "marblegym/Geese-v0"),
        ("marblegym.agents.seated.fox_games:FoxGame", "marblegym/Asalto-v0"),
    ],
)
def test_stored_specs_still_make_their_envs(stored, env_id):
    """Minari stores an env's spec as JSON."""
    current = gym.spec(env_id)
    text = current.to_json().replace(current.entry_point.removesuffix("Env"), stored)
    spec = gym.envs.registration.EnvSpec.from_json(text)
    assert (spec.entry_point, spec.vector_entry_point) == (f"{stored}Env", f"{stored}VectorEnv")
    assert type(gym.make(spec).unwrapped) is pkgutil.resolve_name(current.entry_point)
    assert type(gym.make_vec(spec)) is pkgutil.resolve_name(current.vector_entry_point)
