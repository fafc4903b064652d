"""The promises to users of earlier releases: their programs run, and their files open."""

import importlib
import subprocess
import sys
from pathlib import Path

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
    assert importlib.import_module(name).__name__ == stored_names.MOVED[name]
