"""The workers of a Dask scheduler. It runs a lost worker's tasks again on another."""

import logging
import math
import pickle
import time
import warnings
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, Generic, Self

import cloudpickle
from distributed import Client, Future, KilledWorker
from distributed.client import FutureCancelledError
from distributed.comm import CommClosedError
from threadpoolctl import threadpool_limits

from lonsdale.compiled.kernels import source_digest
from lonsdale.errors import LonsdaleError
from lonsdale.jobs.workers import Arguments, Item, Lost, Result, Task, Workers

_CONNECTING, _RECOUNT = 5.0, 5.0  # s


class _Remote(Generic[Result]):
    def __init__(self, future: Future[Result], address: str) -> None:
        self.done, self._future, self._address = future.done, future, address
        self._fetched: list[Result] = []

    def result(self) -> Result:
        try:
            if not self._fetched:
                try:
                    self._fetched = [self._future.result()]
                except KilledWorker:  # Dask blames all that a dying worker held, so each gets its own trial
                    self._future.retry()
                    self._fetched = [self._future.result()]
            return self._fetched[0]
        except KilledWorker:
            raise Lost("it killed every worker that took it up") from None
        except (FutureCancelledError, CommClosedError):
            raise LonsdaleError(f"lost the scheduler at {self._address}; the same command resumes") from None
        except ModuleNotFoundError as error:
            raise LonsdaleError(f"a worker of {self._address} lacks {error.name}") from None


class Cluster(Workers):
    def __init__(self, address: str) -> None:
        """``address`` may also be a scheduler file."""
        self._address = address
        where = {"scheduler_file" if Path(address).is_file() else "address": address}
        logging.getLogger("distributed").setLevel(logging.CRITICAL)  # its faults reach us as exceptions
        try:
            self._client = Client(**where, timeout=_CONNECTING, set_as_default=False)
        except (OSError, ValueError, KeyError) as error:
            cause = (
                "no Dask scheduler answers there"
                if isinstance(error, OSError)
                else "not an address like tcp://host:8786"
            )
            raise LonsdaleError(f"--scheduler {address}: {cause}") from None
        self._counted, self.count = -math.inf, 0
        if not self._client.nthreads():
            logging.getLogger("lonsdale").warning("The scheduler has no worker yet. Waiting for one.")
        self._recount()

    def _recount(self) -> None:
        """A queue starts and ends workers as it pleases."""
        if time.monotonic() > self._counted + _RECOUNT:
            self._counted, self.count = time.monotonic(), max(2, sum(self._client.nthreads().values()))

    def __enter__(self) -> Self:
        self._blas = threadpool_limits(1, "blas")
        return self

    def __exit__(self, *_: object) -> None:
        self._client.close()
        self._blas.restore_original_limits()

    def share(self, value: Item) -> Item:
        # A task and not scattered data, so that it can be made again when every copy is lost.
        parcel = cloudpickle.dumps(value)
        with warnings.catch_warnings(action="ignore"):  # Dask would have a large one scattered
            return self._client.submit(_unpacked, parcel, source_digest(), pure=False)

    def submit(
        self, function: Callable[Arguments, Result], *args: Arguments.args, **kwargs: Arguments.kwargs
    ) -> Task[Result]:
        return self._submit(0, function, args, kwargs)

    def at_once(
        self, function: Callable[Arguments, Result], *args: Arguments.args, **kwargs: Arguments.kwargs
    ) -> Task[Result]:
        return self._submit(1, function, args, kwargs)

    def _submit(
        self, priority: int, function: Callable[..., Result], args: tuple[Any, ...], kwargs: Any
    ) -> Task[Result]:
        # Packed, or Dask would search every list and tuple for tasks.
        shared = [value for value in args if isinstance(value, Future)]
        parcel = cloudpickle.dumps((function, args[len(shared) :], kwargs))
        try:
            self._recount()
            future = self._client.submit(_run, parcel, *shared, pure=False, priority=priority)
        except Exception as error:  # Dask raises a bare one once its client has closed
            raise LonsdaleError(f"lost the scheduler at {self._address}; the same command resumes") from error
        return _Remote(future, self._address)


def _unpacked(parcel: bytes, digest: str) -> Any:
    if digest != source_digest():
        raise LonsdaleError("a worker runs another version of Lonsdale than this one")
    return pickle.loads(parcel)


def _run(parcel: bytes, *shared: Any) -> Any:
    _limit_blas()
    function, args, kwargs = pickle.loads(parcel)
    return function(*shared, *args, **kwargs)


@cache
def _limit_blas() -> None:
    threadpool_limits(1, "blas")
