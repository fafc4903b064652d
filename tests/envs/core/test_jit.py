import errno
import runpy
import shutil
from pathlib import Path

import pytest
from helpers import ROOT, run_python

from marblegym.envs.core import jit

DAMAGE = {
    "empty": lambda data: b"",
    "truncated": lambda data: data[: len(data) // 2],
    "zeroed": lambda data: bytes(len(data)),
    "one bit": lambda data: bytes(byte ^ (at == len(data) // 2) for at, byte in enumerate(data)),
}


@pytest.fixture
def start(tmp_path, monkeypatch):
    """Defines a kernel anew, as a new process would. `step` stands for a constant in another file."""
    monkeypatch.setattr("numba.config.CACHE_DIR", str(tmp_path / "cache"))
    source = tmp_path / "job.py"
    source.write_text("@kernel\ndef add(x):\n    return x + STEP\n")

    def define(step=1):
        monkeypatch.setattr(jit, "source_digest", lambda module: bytes([step]))
        return runpy.run_path(source, {"kernel": jit.kernel, "STEP": step}, __name__)["add"]

    return define


def answer_and_hits(function, argument=10):
    return function(argument), sum(function.stats.cache_hits.values())


def fill_disk_for(monkeypatch, suffix):
    write = jit.write_file

    def failing(path, content, replace):
        if path.suffix == suffix:
            raise OSError(errno.ENOSPC, "No space left on device")
        write(path, content, replace=replace)

    monkeypatch.setattr(jit, "write_file", failing)


@pytest.mark.parametrize("suffix", [".nbi", ".nbc"])
@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_file_is_compiled_again_and_mended(start, tmp_path, suffix, damage):
    start()(10)
    (path,) = tmp_path.rglob(f"*{suffix}")
    path.write_bytes(DAMAGE[damage](path.read_bytes()))
    assert [answer_and_hits(start()) for _ in range(2)] == [(11, 0), (11, 1)]


@pytest.mark.parametrize("suffix", [".nbi", ".nbc"])
def test_a_failed_write_after_an_edit_serves_no_old_code(start, monkeypatch, suffix):
    assert start(step=1)(10) == 11
    fill_disk_for(monkeypatch, suffix)
    assert [answer_and_hits(start(step=2)) for _ in range(2)] == [(12, 0), (12, 0)]


def test_a_rebuilt_index_serves_no_code_for_other_types(start, tmp_path, monkeypatch):
    start()(10)
    next(tmp_path.rglob("*.nbi")).unlink()
    fill_disk_for(monkeypatch, ".nbc")
    assert [answer_and_hits(start(), 0.5) for _ in range(2)] == [(1.5, 0), (1.5, 0)]


def test_an_edit_compiles_again_only_what_it_can_reach(tmp_path):
    for folder, place in (("app", ""), ("envs", "envs"), ("agents", "agents"), ("training", "training")):
        unwanted = shutil.ignore_patterns("__pycache__", "pretrained")
        shutil.copytree(ROOT / folder, tmp_path / "marblegym" / place, ignore=unwanted)

    def digest_after_editing(name):
        with (tmp_path / "marblegym" / name).open("a") as file:
            file.write("# an edit\n")
        code = """
            from marblegym.envs.core import jit
            from marblegym.envs.solitaire import kernels
            print(jit.source_digest(kernels.__name__).hex())
        """
        return run_python(code, cwd=tmp_path)

    first = digest_after_editing("envs/render/viewer.py")
    assert digest_after_editing("envs/fox_games/kernels.py") == first
    assert digest_after_editing("envs/core/bits.py") != first


@pytest.mark.slow
def test_the_cache_notices_an_edit_anywhere_in_the_package(tmp_path):
    package = tmp_path / "marblegym"
    sources = shutil.ignore_patterns("__pycache__", "pretrained")
    shutil.copytree(ROOT / "app", package, ignore=sources)
    for name in ("envs", "agents", "training"):
        shutil.copytree(ROOT / name, package / name, ignore=sources)
    (package / "agents/outer.py").write_text(
        "from marblegym.envs.core.jit import kernel\nfrom marblegym.envs.deep.down import VALUE\n"
        "@kernel\ndef f():\n    return VALUE\n"
    )
    (package / "envs/deep").mkdir()
    report = "from marblegym.agents.outer import f; print(f(), sum(f.stats.cache_hits.values()))"
    for value, hits in ((1, 0), (1, 1), (22, 0)):
        (package / "envs/deep/down.py").write_text(f"VALUE = {value}\n")
        assert run_python(report, tmp_path) == f"{value} {hits}"


def test_kernels_run_where_no_cache_can_be_written(tmp_path):
    shutil.copy(jit.__file__, tmp_path / "own_jit.py")
    (tmp_path / "job.py").write_text("from own_jit import kernel\n@kernel\ndef f():\n    return 5\n")
    # Files in the place of folders stop even root from writing there.
    blocked = Path(tmp_path, "__pycache__")
    blocked.touch()
    homes = dict.fromkeys(("HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"), str(blocked))
    assert run_python("from job import f; print(f(), f.stats.cache_path)", tmp_path, **homes) == "5 None"


@pytest.mark.slow
def test_a_command_runs_on_a_full_disk_and_on_emptied_files(tmp_path):
    pytest.importorskip("resource")
    command = "from marblegym.cli import main; assert not main(['solve', '--board', 'oo.', '--json'])"
    full = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (64, 64)); "
    cache = {"NUMBA_CACHE_DIR": str(tmp_path), "PYTHONDONTWRITEBYTECODE": "1"}
    assert "a1-c1" in run_python(full + command, **cache)
    assert not [path for path in tmp_path.rglob("*") if path.is_file()]
    run_python(command, **cache)
    indexes = list(tmp_path.rglob("*.nbi"))
    for path in indexes:
        path.write_bytes(b"")
    assert indexes
    assert "a1-c1" in run_python(command, **cache)
