"""The errors that Lonsdale raises for something that the user can put right."""

from collections.abc import Sequence
from typing import Any


class LonsdaleError(Exception):
    """Its message names the file or option at fault, and the cause."""


class BatchError(LonsdaleError):
    """Some structures of a batch failed. The others were done, and ``result`` holds them."""

    def __init__(self, faults: Sequence[LonsdaleError], result: Any) -> None:
        super().__init__("\n".join(map(str, faults)))
        self.faults, self.result = faults, result
