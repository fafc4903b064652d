"""The decorators that compile kernels, with a disk cache that is optional and never stale."""

import contextlib
import functools
import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeAlias, TypeVar, cast

import numba
from numba.core.caching import FunctionCache
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Record: TypeAlias = Any  # one element of a structured array; kernels read its fields as attributes
Function = TypeVar("Function", bound=Callable[..., Any])

_RULES_FOLDER = Path(__file__).parent


@functools.cache
def _folder_digest(folder: Path) -> bytes:
    sources = (path.read_bytes() for path in sorted(folder.glob("*.py")))
    return hashlib.sha256(
        b"".join(text for text in sources if b"jit import" in text or b"numba" in text)
    ).digest()


def _compile(function: Function, **options: bool) -> Function:
    dispatcher = numba.njit(nogil=True, no_cfunc_wrapper=True, error_model="numpy", **options)(function)
    # Numba raises when no folder is writable; the kernel is then compiled in each process.
    with contextlib.suppress(RuntimeError, OSError):
        cache = FunctionCache(function)
        # Numba watches only the kernel's own file, but its callees are in this folder or the rules.
        own_folder = Path(function.__code__.co_filename).parent
        cache._cache_file._source_stamp = _folder_digest(_RULES_FOLDER) + _folder_digest(own_folder)
        dispatcher._cache = cache
    return cast(Function, dispatcher)


def kernel(function: Function) -> Function:
    """Compile a function that allocates nothing, which spares it all reference counting."""
    return _compile(function, _nrt=False)


def inline(function: Function) -> Function:
    """Compile a small helper into each of its callers."""
    return _compile(function, _nrt=False, forceinline=True)
