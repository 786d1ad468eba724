"""Threads for work that releases the GIL."""

import operator
import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from importlib.util import find_spec
from typing import Generic, ParamSpec, Protocol, Self, TypeVar

from threadpoolctl import threadpool_limits

from lonsdale.errors import LonsdaleError

Result = TypeVar("Result", covariant=True)
Item = TypeVar("Item")
Arguments = ParamSpec("Arguments")
MAX_WORKERS = 1024


class Lost(LonsdaleError):
    """The work killed every worker that it was given to."""


class Task(Protocol[Result]):
    def result(self) -> Result: ...

    def done(self) -> bool: ...


class _OnDemand(Generic[Result]):
    """Runs in the thread that first asks for the result."""

    def __init__(self, function: Callable[[], Result]) -> None:
        self._function = cache(function)

    def result(self) -> Result:
        return self._function()

    def done(self) -> bool:
        return True  # waiting would not bring it nearer


class Workers:
    """A context manager. One worker is the calling thread, so it uses one core and no more."""

    def __init__(self, count: int | None = None) -> None:
        if count is None:
            count = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
        if not 1 <= count <= MAX_WORKERS:
            raise LonsdaleError(f"--workers {count}: give a number from 1 to {MAX_WORKERS}")
        self.count = count

    def __enter__(self) -> Self:
        # Threads inside BLAS would compete with ours, and change the rounding.
        self._blas = threadpool_limits(1, "blas")
        self._pool = ThreadPoolExecutor(self.count)
        return self

    def __exit__(self, *_: object) -> None:
        self._pool.shutdown(cancel_futures=True)
        self._blas.restore_original_limits()

    def share(self, value: Item) -> Item:
        """A stand-in for a large argument of many tasks. It serves only as their first argument."""
        return value

    def submit(
        self, function: Callable[Arguments, Result], *args: Arguments.args, **kwargs: Arguments.kwargs
    ) -> Task[Result]:
        run = self.at_once if self.count == 1 else self._pool.submit
        return run(function, *args, **kwargs)

    def at_once(
        self, function: Callable[Arguments, Result], *args: Arguments.args, **kwargs: Arguments.kwargs
    ) -> Task[Result]:
        """For a result that is needed now, and must not queue."""
        return _OnDemand(partial(function, *args, **kwargs))

    def map(
        self,
        function: Callable[[Item], Result],
        items: Iterable[Item],
        if_lost: Callable[[Item, Lost], Result] | None = None,
    ) -> Iterator[Result]:
        """In order, reading only a few items ahead."""
        tasks: deque[tuple[Item, Task[Result]]] = deque()
        shared = self.share(function)

        def next_result() -> Result:
            item, task = tasks.popleft()
            try:
                return task.result()
            except Lost as error:
                if if_lost is None:
                    raise
                return if_lost(item, error)

        for item in items:
            tasks.append((item, self.submit(operator.call, shared, item)))
            if len(tasks) > 8 * self.count:
                yield next_result()
        while tasks:
            yield next_result()


def workers_for(count: int | None, scheduler: str | None) -> Workers:
    """Threads here, or the workers of a Dask scheduler."""
    if scheduler is None:
        return Workers(count)
    if count is not None:
        raise LonsdaleError("give --workers or --scheduler, not both: a scheduler brings its own workers")
    if find_spec("distributed") is None:
        raise LonsdaleError("--scheduler needs Dask: in Lonsdale's folder, run pip install '.[cluster]'")
    from lonsdale.jobs.cluster import Cluster

    return Cluster(scheduler)
