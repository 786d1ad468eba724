"""Text files, and the numbers and element symbols in them."""

import gzip
import io
import json
import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any, TextIO

import numpy as np
from ase import Atoms
from ase.data import atomic_numbers

from lonsdale.arrays import Floats
from lonsdale.io.faults import Flaw

MAX_ATOMS = 1_000_000
MAX_FILE_BYTES = 50 * 10**9  # files of many structures are streamed
MAX_STRUCTURE_BYTES = 250 * 10**6
_MAX_LINE_BYTES = 10**7
_NUMBER = re.compile(r"([-+]?(?:\d+\.?\d*|\.\d+)(?:[ed][-+]?\d+)?)(?:\(\d+\)|/(\d+\.?\d*))?", re.IGNORECASE)


class _Bounded(io.RawIOBase):
    """Refuses a file, or a line, past its limit as it unpacks."""

    def __init__(self, source: Any) -> None:
        self._source, self._total, self._line = source, 0, 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data = self._source.read(len(buffer))
        self._total += len(data)
        self._line = 0 if b"\n" in data or b"\r" in data else self._line + len(data)
        if self._line > _MAX_LINE_BYTES:
            raise Flaw(f"a line is longer than the limit of {_MAX_LINE_BYTES // 10**6} MB")
        check_size(self._total, MAX_FILE_BYTES)
        buffer[: len(data)] = data
        return len(data)

    def close(self) -> None:
        self._source.close()
        super().close()


def open_text(path: Path) -> TextIO:
    """Bytes that are no text in its encoding, as in old authors' names, are replaced."""
    check_size(path.stat().st_size, MAX_FILE_BYTES)
    source = gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb")  # noqa: SIM115
    stream = io.BufferedReader(_Bounded(source), 1 << 16)
    return io.TextIOWrapper(stream, json.detect_encoding(stream.peek(4)[:4]), errors="replace")


def whole_text(stream: TextIO) -> Iterator[tuple[str, str]]:
    """The one unnamed piece of a file that holds one structure."""
    text = stream.read(MAX_STRUCTURE_BYTES + 1)
    check_size(len(text))
    yield "", text


def check_size(size: int, limit: int = MAX_STRUCTURE_BYTES) -> None:
    if size > limit:
        raise Flaw(f"it is larger than the limit of {limit // 10**6:,} MB")


def check_count(n_atoms: int) -> None:
    if n_atoms > MAX_ATOMS:
        raise Flaw(f"{n_atoms:,} atoms are more than the limit of {MAX_ATOMS:,}")


def check_ending(text: str) -> None:
    """Refuse a table of fixed decimals that stops, with no line end, inside its last number."""
    if not text[-1:].isdigit() and text[-1:] != ".":
        return
    *_, above, last = (line.split() for line in ["", *text[-2000:].splitlines()])
    *_, before, final = (len(field.partition(".")[2]) for field in ["", *last])
    if len(above) == len(last) and final < before == len(above[-1].partition(".")[2]) >= 4:
        raise Flaw("truncated: the file ends in the middle of a number")


def number(text: str) -> float:
    """Also with an uncertainty in brackets, Fortran's D exponent, or as a fraction."""
    if match := _NUMBER.fullmatch(text.replace("−", "-")):
        value, divisor = float(match[1].lower().replace("d", "e")), float(match[2] or 1)
        if divisor and abs(value) < np.inf:
            return value / divisor
    hint = "; use a decimal point" if re.fullmatch(r"[-+]?\d*,\d+.*", text) else ""
    raise Flaw(f"{text[:40]!r} is not a number{hint}")


def numbers(fields: Sequence[str]) -> Floats:
    try:
        values = np.array(fields, np.float64)
    except ValueError:
        return np.array([number(field) for field in fields])
    if not np.isfinite(values).all():
        raise Flaw(f"{fields[int(np.isfinite(values).argmin())]!r} is not a finite number")
    return values


def rows_of_numbers(lines: Sequence[Sequence[str]], what: str) -> Floats:
    """(n, 3) from the first three fields of each line."""
    if any(len(fields) < 3 for fields in lines):
        raise Flaw(f"truncated or incomplete: a line of {what} has fewer than three numbers")
    return numbers([field for fields in lines for field in fields[:3]]).reshape(-1, 3)


def atomic_number(symbol: str) -> int:
    """In any letter case; hydrogen's isotopes count as hydrogen. Zero if it is no element."""
    return 1 if symbol.upper() in ("D", "T") else atomic_numbers.get(symbol.capitalize(), 0)


@lru_cache(1024)
def element(name: str) -> int:
    """Of a species' name, which may carry a number, a charge or a suffix: Fe2, O2-, Ti_sv, H1.25."""
    letters = re.match("[A-Za-z]*", name)
    if letters and (found := atomic_number(letters[0])):
        return found
    hint = ": a type's number names none; give symbols, or a column Z:I:1" * name.isdecimal()
    raise Flaw(f"unknown element {name[:40]}{hint}")


def format_vector(vector: Sequence[float]) -> str:
    return "{:18.12f} {:18.12f} {:18.12f}".format(*vector)


def as_json(value: Any) -> str:
    """Arrays become lists, and anything else unknown becomes its text."""
    return json.dumps(value, default=lambda item: getattr(item, "tolist", item.__str__)())


def results_of(atoms: Atoms) -> dict[str, Any]:
    """What its calculator holds for this geometry."""
    return {} if atoms.calc is None or atoms.calc.check_state(atoms) else atoms.calc.results
