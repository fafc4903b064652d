"""The decorators that compile kernels, with a disk cache that is optional and never stale."""

import contextlib
import functools
import hashlib
import re
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba

from marblegym.envs.core.kernel_cache import KernelCache

Function = TypeVar("Function", bound=Callable[..., Any])

_IMPORT = re.compile(r"^from (marblegym\.[\w.]+) import (\([^)]*\)|.*)", re.MULTILINE)


@functools.cache
def _source_and_imports(module: str) -> tuple[bytes, set[str]]:
    """Only imports at the top of a module can reach its kernels, and those have run by now."""
    source = Path(sys.modules[module].__file__ or "").read_bytes()
    named = (
        name
        for package, members in _IMPORT.findall(source.decode())
        for name in (package, *(f"{package}.{member}" for member in re.findall(r"\w+", members)))
    )
    return source, {name for name in named if name in sys.modules}


@functools.cache
def source_digest(module: str) -> bytes:
    """Of a module that holds kernels, and of ours from which it may take a callee or a constant."""
    found, waiting = set[str](), {module}
    while waiting:
        found |= waiting
        waiting = {name for one in waiting for name in _source_and_imports(one)[1]} - found
    return hashlib.sha256(b"".join(_source_and_imports(name)[0] for name in sorted(found))).digest()


def _compile(function: Function, **options: Any) -> Function:
    dispatcher = numba.njit(nogil=True, no_cfunc_wrapper=True, error_model="numpy", **options)(function)
    # Numba raises when no folder is writable; the kernel is then compiled in each process.
    with contextlib.suppress(RuntimeError, OSError):
        dispatcher._cache = KernelCache(function, source_digest(function.__module__))
    return cast(Function, dispatcher)


def kernel(function: Function) -> Function:
    """Compile a function that allocates nothing, which spares it all reference counting."""
    return _compile(function, _nrt=False)


def inline(function: Function) -> Function:
    """Compile a small helper into each of its callers."""
    return _compile(function, _nrt=False, forceinline=True)


def summing_kernel(function: Function) -> Function:
    """A kernel whose sums of floats may be taken in any order, which lets them use vector instructions."""
    return _compile(function, _nrt=False, fastmath={"reassoc", "contract"})
