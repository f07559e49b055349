"""How kernels are compiled, and the memory they work in."""

import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import wraps
from typing import Any, TypeVar

import numba
import numpy as np
from numba.core import event

from detector.features.cache import KernelCache

_Bundle = TypeVar("_Bundle")
CACHE_LINE = 64  # bytes
# Kernels allocate nothing, so they need no reference counts.
OPTIONS: dict[str, Any] = {"nogil": True, "error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}


def kernel(function: Callable[..., Any]) -> Any:
    """A serial function that releases the GIL, compiled on first use and cached on disk."""
    compiled = numba.njit(**OPTIONS)(function)
    with suppress(RuntimeError):  # no folder is writable: compile in each process
        compiled._cache = KernelCache(function)
    return compiled


def inline(function: Callable[..., Any]) -> Any:
    """A piece of a kernel."""
    return numba.njit(**OPTIONS, forceinline=True, no_cpython_wrapper=True)(function)


class _Notice(event.Listener):
    """Explains the wait, once, when one of our kernels is not in the cache."""

    given = False

    def on_start(self, started: event.Event) -> None:
        if not self.given and str(started.data["dispatcher"].py_func.__module__).startswith("detector."):
            self.given = True
            print("Compiling for this CPU; the first run takes a few seconds longer.", file=sys.stderr)

    def on_end(self, ended: event.Event) -> None:
        pass


event.register("numba:compile", _Notice())
_buffers = threading.local()


def scratch(name: str, size: int, dtype: type) -> np.ndarray:
    """This thread's reusable buffer of at least `size` items. Fresh memory would cost page faults."""
    buffer = getattr(_buffers, name, None)
    if buffer is None or len(buffer) < size:
        roomy: np.ndarray = np.zeros(size + CACHE_LINE, dtype)
        first_aligned = -roomy.ctypes.data % CACHE_LINE // roomy.itemsize
        setattr(_buffers, name, buffer := roomy[first_aligned : first_aligned + size])
        _buffers.bundles = {}
    return buffer


def bundled(make: Callable[..., _Bundle]) -> Callable[..., _Bundle]:
    """For a function that bundles `scratch` buffers: each thread keeps its results, until a buffer grows."""

    @wraps(make)
    def remembered(*sizes: Any) -> _Bundle:
        try:
            return _buffers.bundles[make, sizes]
        except (AttributeError, KeyError):
            bundle = _buffers.bundles[make, sizes] = make(*sizes)
            return bundle

    return remembered


def rounded_up(size: int) -> int:
    """To a power of two, so that few bundles serve all sizes."""
    return 1 << max(size - 1, 0).bit_length()


def release_scratch() -> None:
    _buffers.__dict__.clear()
