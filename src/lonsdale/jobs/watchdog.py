"""Calls that may never return."""

import ctypes
import threading
from collections.abc import Callable
from concurrent.futures import Future
from queue import SimpleQueue
from typing import Any, TypeVar
from weakref import finalize

Result = TypeVar("Result")


class Watchdog:
    """Runs one call at a time in a thread that, unlike a pool's, can be left behind."""

    def __init__(self) -> None:
        self._calls: SimpleQueue[Any] | None = None

    def run(self, function: Callable[[], Result], seconds: float | None) -> Result:
        """Raises `TimeoutError` after so long."""
        if self._calls is None:
            self._calls = SimpleQueue()
            self._thread = threading.Thread(target=_serve, args=[self._calls], daemon=True)
            self._thread.start()
            self._retire = finalize(self, self._calls.put, None)
        self._calls.put((function, future := Future[Result]()))
        try:
            return future.result(seconds)
        finally:
            if not future.done():
                # This ends a loop in Python. A wait in C code goes on, but takes no processor.
                ctypes.pythonapi.PyThreadState_SetAsyncExc(
                    ctypes.c_ulong(self._thread.ident or 0), ctypes.py_object(SystemExit)
                )
                self._retire()
                self._calls = None


def _serve(calls: "SimpleQueue[Any]") -> None:
    for function, future in iter(calls.get, None):
        try:
            future.set_result(function())
        except BaseException as error:  # some calculators call sys.exit
            future.set_exception(error if isinstance(error, Exception) else RuntimeError(repr(error)))
        del function, future
