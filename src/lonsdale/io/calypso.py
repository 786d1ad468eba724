"""CALYPSO's input.dat, for searches of bulk crystals."""

import logging
import re
from difflib import get_close_matches
from pathlib import Path
from typing import NamedTuple

import numpy as np
from ase.data import atomic_numbers

from lonsdale.arrays import Floats
from lonsdale.errors import LonsdaleError
from lonsdale.io.text import open_text

_LOG = logging.getLogger("lonsdale")
_MOST_CHARACTERS = 10**6
_OTHER_MODES = {
    "cluster": "clusters",
    "2d": "layers",
    "lfilm": "films",
    "lsurface": "surfaces",
    "linterface": "interfaces",
    "adsorption": "adsorption",
    "mol": "rigid molecules",
    "bandgapdesign": "a target band gap",
    "lxrd": "a target diffraction pattern",
    "ltranstate": "transition states",
    "fixcell": "a fixed cell",
    "fixatom": "fixed atoms",
}


class Input(NamedTuple):
    """Lists follow the file's order of the elements."""

    numbers: list[int]
    unit: list[int] | None  # atoms in a formula unit; None where the composition varies
    ranges: list[list[int]] | None  # the fewest and the most atoms of each element, where it does
    atoms: tuple[int, int]
    volume: float | None  # Å³ per atom
    distances: Floats | None  # (e, e) Å
    groups: tuple[int, int]
    algorithm: int  # 1 the global swarm, 2 the local one, 3 the bee colony
    guides: int
    moved_share: float
    population: int
    generations: int
    seeks_hardness: bool
    pressure: float | None  # GPa
    unused: list[str]  # keys, as the file spells them


class _Entries:
    """Each key's rows of words. The last of a repeated key counts."""

    def __init__(self, text: str) -> None:
        self.unread: dict[str, str] = {}
        self._rows: dict[str, list[list[str]]] = {}
        self._replaced: dict[str, list[list[str]]] = {}
        self.asked: list[str] = []
        block = None
        for number, line in enumerate(text.splitlines(), 1):
            if not (line := line.partition("#")[0].strip()):
                continue
            key, equals, values = map(str.strip, line.partition("="))
            if line.startswith("@") and (line.lower() == "@end") == (block is None):
                raise LonsdaleError(
                    f"line {number}: " + (f"@{block} has no @End" if block else "@End closes no block")
                )
            if line.startswith("@"):
                block = None if block else self._start(line[1:].strip())
            elif block:
                self._rows[block.lower()].append(_words(line))
            elif equals and key:
                self._rows[self._start(key).lower()].append(_words(values))
            else:
                raise LonsdaleError(
                    f"line {number} is neither Key = value nor part of a block: {line[:40]!r}"
                )
        if block:
            raise LonsdaleError(f"@{block} has no @End")

    def _start(self, key: str) -> str:
        if key.lower() in self._rows:
            self._replaced[key.lower()] = self._rows[key.lower()]
        self.unread[key.lower()], self._rows[key.lower()] = key, []
        return key

    def words(self, key: str) -> list[str]:
        rows, is_first = self._rows.get(key.lower(), []), self.unread.pop(key.lower(), None)
        self.asked.append(key)
        if is_first and self._replaced.get(key.lower(), rows) != rows:
            _LOG.warning(
                "input.dat gives %s twice, and the last counts: %s", key, " ".join(rows[0] if rows else [])
            )
        return [word for row in rows for word in row]

    def refuse_misspellings(self) -> None:
        """A key that is nearly one of those that were looked for, where that one is missing."""
        missing = {key.lower(): key for key in self.asked if key.lower() not in self._rows}
        for key, spelt in self.unread.items():
            near = get_close_matches(key, missing, 1, 0.9) or [
                name for name in missing if sorted(name) == sorted(key)
            ]
            if near:
                raise LonsdaleError(f"there is no key {spelt}; did you mean {missing[near[0]]}?")

    def is_on(self, key: str) -> bool:
        letter = "".join(self.words(key)).lstrip(".")[:1].upper() or "F"
        if letter not in "TF":
            raise LonsdaleError(f"{key} must be T or F")
        return letter == "T"

    def numbers(
        self, key: str, count: int, bounds: tuple[float, float], default: list[float] | None = None
    ) -> list[float]:
        """Whole ones, if the bounds are."""
        if not (words := self.words(key)) and default is not None:
            return default
        is_whole = isinstance(bounds[0], int)
        try:
            values = [float(word.lower().replace("d", "e")) for word in words]
        except ValueError:
            values = []
        if len(values) != count or not all(
            bounds[0] <= v <= bounds[1] and (v.is_integer() or not is_whole) for v in values
        ):
            wanted = (
                f"{count} {'whole ' * is_whole}number{'s' * (count > 1)} from {bounds[0]:g} to {bounds[1]:g}"
            )
            raise LonsdaleError(f"{key} must be {wanted}, not {' '.join(words)[:60] or 'missing'}")
        return values

    def whole(
        self, key: str, count: int, bounds: tuple[int, int], default: list[float] | None = None
    ) -> list[int]:
        return list(map(int, self.numbers(key, count, bounds, default)))

    def rising(self, key: str, count: int, bounds: tuple[int, int], default: list[float]) -> list[list[int]]:
        pairs = np.reshape(self.whole(key, 2 * count, bounds, default * count), (count, 2))
        if (pairs[:, 0] > pairs[:, 1]).any():
            raise LonsdaleError(f"{key} must give the least before the most")
        return pairs.tolist()


def _words(text: str) -> list[str]:
    return re.findall(r"[^\s,]+", text)


def read_input(path: Path) -> Input:
    try:
        with open_text(path) as stream:
            if len(text := stream.read(_MOST_CHARACTERS + 1)) > _MOST_CHARACTERS:
                raise LonsdaleError("it is too long to be an input.dat")
        result = _interpret(entries := _Entries(text))
        entries.refuse_misspellings()
        return result
    except OSError as error:
        raise LonsdaleError(f"{path}: {error.strerror or error}") from None
    except LonsdaleError as error:
        raise LonsdaleError(f"{path}: {error}") from None


def _interpret(entries: _Entries) -> Input:
    for key, mode in _OTHER_MODES.items():
        if (spelt := entries.unread.get(key)) and entries.is_on(spelt):
            raise LonsdaleError(f"{spelt} = T asks for {mode}, and Lonsdale searches only free bulk crystals")
    symbols = [word.capitalize() for word in entries.words("NameOfAtoms")]
    if not symbols or len(set(symbols)) < len(symbols) or not all(map(atomic_numbers.get, symbols)):
        raise LonsdaleError(
            f"NameOfAtoms must name each element once; it is {' '.join(symbols)[:60] or 'missing'}"
        )
    numbers, count = [atomic_numbers[symbol] for symbol in symbols], len(symbols)
    for key, implied in ("NumberOfSpecies", [count]), ("AtomicNumber", numbers):
        if entries.whole(key, len(implied), (1, 118), [*implied]) != implied:
            raise LonsdaleError(f"{key} contradicts NameOfAtoms = {' '.join(symbols)}")
    unit = ranges = volume = None
    if entries.is_on("VSC"):
        ranges = entries.rising("CtrlRange", count, (0, 10**4), [1, 6])
        (cap,), (fewest, most) = (
            entries.whole("MaxNumAtom", 1, (1, 10**4), [20]),
            np.sum(ranges, axis=0).tolist(),
        )
        if fewest > cap:
            raise LonsdaleError(f"CtrlRange needs at least {fewest} atoms, and MaxNumAtom is {cap}")
        atoms = max(1, fewest), min(most, cap)
    else:
        unit = entries.whole("NumberOfAtoms", count, (1, 10**4))
        ((fewest, most),) = entries.rising("NumberOfFormula", 1, (1, 10**4), [1, 4])
        atoms = fewest * sum(unit), most * sum(unit)
        volume = entries.numbers("Volume", 1, (0.0, 1e6), [0])[0] / sum(unit) or None
    ((first, last),) = entries.rising("SpeSpaceGroup", 1, (1, 230), [1, 230])
    kilobars = entries.numbers("PSTRESS", 1, (-500.0, 1e5), [])
    return Input(
        numbers,
        unit,
        ranges,
        atoms,
        volume,
        _distances(entries, count),
        (first, last),
        entries.whole("Ialgo", 1, (1, 3), [2])[0],
        entries.whole("NumberOfLbest", 1, (1, 1000), [4])[0],
        entries.numbers("PsoRatio", 1, (0.0, 1.0), [0.6])[0],
        entries.whole("PopSize", 1, (1, 10**4), [30])[0],
        entries.whole("MaxStep", 1, (1, 10**7), [50])[0],
        entries.is_on("Hardness"),
        kilobars[0] / 10 if kilobars else None,
        list(entries.unread.values()),
    )


def _distances(entries: _Entries, count: int) -> Floats | None:
    """A matrix; or in old files one line, with the like pairs first."""
    if not (given := len(entries.words("DistanceOfIon"))):
        return None
    if given != count * (count + 1) // 2:
        matrix = np.reshape(entries.numbers("DistanceOfIon", count**2, (0.1, 10.0)), (count, count))
    else:
        values = entries.numbers("DistanceOfIon", given, (0.1, 10.0))
        matrix = np.diag(values[:count])
        matrix[np.triu_indices(count, 1)] = values[count:]
    return np.maximum(matrix, matrix.T)
