"""A structure that cannot be used, with what its file says about it all the same."""

from typing import Any, Literal

from ase import Atoms

from lonsdale.errors import LonsdaleError

# "unreadable" is a fault of the file. The others are faults of the structure that it describes.
Kind = Literal["unreadable", "disorder", "missing coordinates", "errors"]


class Flaw(LonsdaleError):
    def __init__(self, cause: str, kind: Kind = "unreadable") -> None:
        super().__init__(cause)
        self.cause, self.kind = cause, kind
        self.where = ""  # the file, and the block or frame
        self.info: dict[str, Any] = {}  # as in `Atoms.info`
        self.numbers: set[int] = set()  # its elements, where known
        self.molecule: Atoms | None = None  # the structure itself, if it only lacks a cell

    def __str__(self) -> str:
        return f"{self.where}: {self.cause}" if self.where else self.cause
