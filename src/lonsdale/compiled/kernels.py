"""The decorators that turn a function into cached machine code that runs without the GIL.

Fast-math stays off. It would let a freshly compiled function and its cached copy round
differently, and one seed must give one result.
"""

import hashlib
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from platformdirs import user_cache_path

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(function: Function) -> Function:
    """Compile a function that Python calls."""
    with _CacheFolder():
        return _compile(function, cache=True)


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


class _CacheFolder:
    """Points Numba at our cache while a kernel is declared, and leaves others' code alone."""

    def __enter__(self) -> None:
        self.previous = numba.config.CACHE_DIR
        numba.config.CACHE_DIR = str(_cache_folder(self.previous))

    def __exit__(self, *_: object) -> None:
        numba.config.CACHE_DIR = self.previous


@cache
def _cache_folder(chosen_root: str) -> Path:
    # Numba notices a change to a kernel's own file but not to the files of its callees.
    digest = hashlib.sha256()
    for path in sorted(Path(__file__).parents[1].rglob("*.py")):
        source = path.read_bytes()
        if b"lonsdale.compiled" in source or path.parent.name == "compiled":
            digest.update(source)
    return Path(chosen_root or user_cache_path("lonsdale")) / digest.hexdigest()[:16]
