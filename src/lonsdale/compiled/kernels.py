"""The decorators that turn a function into cached machine code that runs without the GIL.

Fast-math stays off. It would let a freshly compiled function and its cached copy round
differently, and one seed must give one result.
"""

import hashlib
import logging
import time
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core import event
from platformdirs import user_cache_path

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(function: Function) -> Function:
    """Compile a function that Python calls."""
    chosen = numba.config.CACHE_DIR
    numba.config.CACHE_DIR = str(_cache_folder(chosen))
    try:
        return _compile(function, cache=True)
    except RuntimeError:  # no folder can be written
        return _compile(function)
    finally:
        numba.config.CACHE_DIR = chosen  # for other packages' kernels


def helper(function: Function) -> Function:
    """Compile a function that only other compiled code calls."""
    return _compile(function, no_cpython_wrapper=True)


def inner(function: Function) -> Function:
    """A `helper` that neither creates nor returns an array, and so counts no references.

    Counting is atomic, and threads that share a potential would queue on its arrays.
    """
    return _compile(function, no_cpython_wrapper=True, _nrt=False)


def _compile(function: Function, **options: bool) -> Function:
    compiler = numba.njit(nogil=True, error_model="numpy", no_cfunc_wrapper=True, **options)
    return cast(Function, compiler(function))


@cache
def _cache_folder(chosen_root: str) -> Path:
    # Numba notices a change to a kernel's own file but not to the files of its callees.
    return Path(chosen_root or user_cache_path("lonsdale")) / source_digest()


@cache
def source_digest() -> str:
    """Of all the compiled code."""
    digest = hashlib.sha256()
    for path in sorted(Path(__file__).parents[1].rglob("*.py")):
        source = path.read_bytes()
        if b"lonsdale.compiled" in source or path.parent.name == "compiled":
            digest.update(source)
    return digest.hexdigest()[:16]


class _Stopwatch(event.Listener):
    """Times compilation, and says once why the program waits. Loading from the cache is neither."""

    seconds, depth, announced = 0.0, 0, False

    def on_start(self, happening: event.Event) -> None:
        self.depth += 1
        if self.depth == 1:
            self.started = time.perf_counter()
        if not self.announced and happening.data["dispatcher"].py_func.__module__.startswith("lonsdale."):
            self.announced = True
            logging.getLogger("lonsdale").warning(
                "Compiling code for this processor. It takes under a minute, and is kept for later runs."
            )

    def on_end(self, happening: event.Event) -> None:
        self.depth -= 1
        if self.depth == 0:
            self.seconds += time.perf_counter() - self.started


_STOPWATCH = _Stopwatch()
event.register("numba:compile", _STOPWATCH)


def seconds_compiling() -> float:
    """Wall time so far, which a budget in seconds should not be charged for."""
    return _STOPWATCH.seconds
