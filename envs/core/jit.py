"""The decorators that compile kernels, with a disk cache that is optional and never stale.

Numba's own cache misses an edit to a callee in another file, and passes on errors from damaged files. Here a
kernel's cache is keyed on the source of all that its module imports, and a failure only costs a compilation.
"""

import contextlib
import functools
import hashlib
import pickle
import re
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import llvmlite
import numba
from numba.core.caching import FunctionCache, IndexDataCacheFile
from numba.core.serialize import dumps

from marblegym.envs.support.files import write_file

Function = TypeVar("Function", bound=Callable[..., Any])

_IMPORT = re.compile(r"^from (marblegym\.[\w.]+) import (\([^)]*\)|.*)", re.MULTILINE)
_SEAL_BYTES = hashlib.sha256().digest_size


def kernel(function: Function) -> Function:
    """Compile a function that allocates nothing, which spares it all reference counting."""
    return _compile(function, _nrt=False)


def inline(function: Function) -> Function:
    """Compile a small helper into each of its callers."""
    return _compile(function, _nrt=False, forceinline=True)


def summing_kernel(function: Function) -> Function:
    """A kernel whose sums of floats may be taken in any order, which lets them use vector instructions."""
    return _compile(function, _nrt=False, fastmath={"reassoc", "contract"})


def _compile(function: Function, **options: Any) -> Function:
    dispatcher = numba.njit(nogil=True, no_cfunc_wrapper=True, error_model="numpy", **options)(function)
    # Numba raises when no folder is writable; the kernel is then compiled in each process.
    with contextlib.suppress(RuntimeError, OSError):
        dispatcher._cache = KernelCache(function, source_digest(function.__module__))
    return cast(Function, dispatcher)


@functools.cache
def source_digest(module: str) -> bytes:
    """Of a module that holds kernels, and of ours from which it may take a callee or a constant."""
    sources: dict[str, bytes] = {}
    waiting = {module}
    while waiting:
        name = waiting.pop()
        sources[name], imported = _source_and_imports(name)
        waiting |= imported - sources.keys()
    return hashlib.sha256(b"".join(sources[name] for name in sorted(sources))).digest()


@functools.cache
def _source_and_imports(module: str) -> tuple[bytes, set[str]]:
    """Only imports at the top of a module can reach its kernels, and those have run by now."""
    source = Path(sys.modules[module].__file__ or "").read_bytes()
    names = set()
    for package, members in _IMPORT.findall(source.decode()):
        names.add(package)
        names.update(f"{package}.{member}" for member in re.findall(r"\w+", members))
    return source, {name for name in names if name in sys.modules}


class KernelCache(FunctionCache):  # type: ignore[misc]
    """Numba watches only the function's own file; `digest` stands for its callees and constants."""

    def __init__(self, function: Callable[..., Any], digest: bytes) -> None:
        super().__init__(function)
        stamp = self._impl.locator.get_source_stamp(), digest, numba.__version__, llvmlite.__version__
        self._cache_file = _SealedFiles(self.cache_path, self._impl.filename_base, stamp)

    def load_overload(self, signature: Any, context: Any) -> Any:
        with contextlib.suppress(Exception):  # whatever went wrong, compiling gives the same code
            return super().load_overload(signature, context)
        return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with contextlib.suppress(OSError):
            super().save_overload(signature, compiled)


class _SealedFiles(IndexDataCacheFile):  # type: ignore[misc]
    """Each file ends with a hash of its content and of the source, and is unpickled only if that holds.

    Numba stamps only the index, and writes it first, so a failed write would leave it naming old code.
    """

    def _seal(self, content: bytes) -> bytes:
        return hashlib.sha256(repr(self._source_stamp).encode() + content).digest()

    def _load_data(self, name: str) -> Any:
        with contextlib.suppress(OSError):
            whole = Path(self._cache_path, name).read_bytes()
            content, seal = whole[:-_SEAL_BYTES], whole[-_SEAL_BYTES:]
            if seal == self._seal(content):
                return pickle.loads(content)
        return None

    def _save_data(self, name: str, data: Any) -> None:
        content = dumps(data)
        write_file(Path(self._cache_path, name), content + self._seal(content), replace=True)

    def _load_index(self) -> Any:
        return self._load_data(self._index_name) or {}

    def _save_index(self, overloads: Any) -> None:
        self._save_data(self._index_name, overloads)

    def save(self, key: Any, data: Any) -> None:
        super().save(key, (key, data))

    def load(self, key: Any) -> Any:
        """A rebuilt index may give a file's number to other argument types, so the file names its own."""
        saved_key, data = super().load(key) or (None, None)
        return data if saved_key == key else None
