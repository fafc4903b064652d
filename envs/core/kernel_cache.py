"""Numba's disk cache, made safe to lose: a missing, damaged or stale file only costs a compilation."""

import contextlib
import hashlib
import pickle
from collections.abc import Callable
from pathlib import Path
from typing import Any

import llvmlite
import numba
from numba.core.caching import FunctionCache, IndexDataCacheFile
from numba.core.serialize import dumps

from marblegym.envs.support.files import write_file

_SEAL_BYTES = hashlib.sha256().digest_size


class _SealedFiles(IndexDataCacheFile):  # type: ignore[misc]
    """Each file ends with a hash of its content and of the source, and is unpickled only if that holds.

    Numba stamps only the index, and writes it first, so a failed write would leave it naming old code.
    """

    def _seal(self, content: bytes) -> bytes:
        return hashlib.sha256(repr(self._source_stamp).encode() + content).digest()

    def _load_data(self, name: str) -> Any:
        with contextlib.suppress(OSError):
            whole = Path(self._cache_path, name).read_bytes()
            if whole[-_SEAL_BYTES:] == self._seal(whole[:-_SEAL_BYTES]):
                return pickle.loads(whole)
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
