"""numba's compiler, with a disk cache whose failures only cost time."""

import contextlib
import pickle
import zlib
from collections.abc import Callable
from typing import Any

import numba
from numba.core import caching, serialize
from numba.core.runtime import rtsys


class _Checksummed(caching.CompileResultCacheImpl):
    """Damaged machine code would load, and then crash or miscalculate."""

    def reduce(self, cres: Any) -> tuple[int, bytes]:
        content = serialize.dumps(super().reduce(cres))
        return zlib.crc32(content), content

    def rebuild(self, target_context: Any, payload: tuple[int, bytes]) -> Any:
        checksum, content = payload
        if zlib.crc32(content) != checksum:
            raise ValueError("the cached kernel is damaged")
        return super().rebuild(target_context, pickle.loads(content))


class _ForgivingCache(caching.FunctionCache):
    """A damaged file can fail to unpickle with an error of any kind."""

    _impl_class = _Checksummed

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        try:
            # numba would first load all that compiling needs, which takes a third of a second.
            rtsys.initialize(target_context)
            return self._load_overload(sig, target_context)
        except Exception:
            with contextlib.suppress(OSError):
                self.flush()  # an empty index, so that the new kernel can be stored
            return None

    def save_overload(self, sig: Any, data: Any) -> None:
        with contextlib.suppress(Exception):
            super().save_overload(sig, data)


def jit(function: Callable[..., Any], **options: bool) -> Any:
    """numba's `njit`: free of the GIL, and cached wherever some cache folder is writable."""
    settings: dict[str, Any] = {"error_model": "numpy", "fastmath": {"contract"}, **options}
    compiled: Any = numba.njit(nogil=True, **settings)(function)
    with contextlib.suppress(RuntimeError):  # no folder is
        compiled._cache = _ForgivingCache(function)
    return compiled


def jit_in_place(function: Callable[..., Any]) -> Any:
    """For a function that makes no arrays. Without reference counts it compiles far sooner."""
    return jit(function, _nrt=False)
