"""Symmetry as files give it: operations, Hall symbols, Hermann–Mauguin symbols and numbers."""

import re
from functools import lru_cache
from typing import NamedTuple

import gemmi
import numpy as np

from lonsdale.arrays import Floats
from lonsdale.crystal.symmetry import operations_of
from lonsdale.io.faults import Flaw
from lonsdale.io.text import number

LISTED = "the listed operations"
_MOST_OPERATIONS = 4096
_TABLE = list(gemmi.spacegroup_table_itb())
_TERM = re.compile(r"([-+]?)([\d.]+(?:/[\d.]+)?)?\*?([xyz]?)(?:/(\d+))?")


class Setting(NamedTuple):
    name: str
    rotations: Floats  # (n, 3, 3), acting on columns of fractional coordinates
    translations: Floats  # (n, 3)

    def fits(self, lattice: Floats) -> bool:
        """Whether each rotation keeps the cell's lengths and angles, to about a degree."""
        metric = lattice @ lattice.T
        lengths = np.sqrt(metric.diagonal())
        turned = self.rotations.swapaxes(1, 2) @ metric @ self.rotations
        return bool((abs(turned - metric) < 0.02 * np.outer(lengths, lengths)).all())


P1 = Setting("P 1", np.eye(3)[None], np.zeros((1, 3)))


@lru_cache(4096)
def parse_operation(triplet: str) -> Floats:
    """(3, 4) from text such as '1/2-X, y, -z+599/903'. gemmi takes only multiples of 1/24."""
    parts = "".join(triplet.lower().replace("−", "-").split()).split(",")
    operation = np.zeros((len(parts), 4))
    for row, part in zip(operation, parts, strict=True):
        for term in re.split(r"(?<=[^-+])(?=[-+])", part.replace("+-", "-")):
            if not (match := _TERM.fullmatch(term)) or not (match[2] or match[3]):
                raise Flaw(f"cannot read the symmetry operation {triplet[:60]!r}")
            value = number(f"{match[1]}{match[2] or 1}") * number(f"1/{match[4] or 1}")
            row["xyz".index(match[3]) if match[3] else 3] += value
    if len(parts) != 3 or abs(abs(np.linalg.det(operation[:, :3])) - 1) > 1e-6:
        raise Flaw(f"{triplet[:60]!r} is not a symmetry operation")
    return operation


def setting_of(operations: Floats) -> Setting:
    """From (n, 3, 4) operations. The identity comes first, and repeats are dropped."""
    if len(operations) > _MOST_OPERATIONS:
        raise Flaw(f"it has more than the limit of {_MOST_OPERATIONS} symmetry operations")
    distinct: dict[bytes, Floats] = {}
    operations = np.concatenate([np.eye(3, 4)[None], operations])
    keys = np.rint(operations * 240).astype(int)
    keys[:, :, 3] %= 240
    for key, operation in zip(keys, operations, strict=True):
        distinct.setdefault(key.tobytes(), operation)
    kept = np.array(list(distinct.values()))
    return Setting(LISTED, kept[:, :, :3], kept[:, :, 3])


def is_group(setting: Setting) -> bool:
    """Whether products with a few of the operations stay among them, as far as rounding tells."""
    _, rotations, translations = setting
    codes = (rotations.reshape(-1, 9) @ 13.0 ** np.arange(9)).round()
    for index in range(len(rotations) - 1, 0, -max(1, len(rotations) // 3)):
        products = ((rotations[index] @ rotations).reshape(-1, 9) @ 13.0 ** np.arange(9)).round()
        made, listed = np.nonzero(products[:, None] == codes)
        apart = (translations @ rotations[index].T + translations[index])[made] - translations[listed]
        if len(set(made[(abs(apart - apart.round()) < 0.01).all(axis=1)].tolist())) < len(rotations):
            return False
    return True


def from_hall(symbol: str) -> list[Setting]:
    """Empty if the symbol cannot be read."""
    try:
        return [Setting(symbol, *operations_of(symbol.replace("_", " ")))]
    except (RuntimeError, ValueError):
        return []


def from_symbol(symbol: str, code: str = "") -> list[Setting]:
    """Every setting that a Hermann–Mauguin symbol or a number may mean, the standard one first.

    ``code`` is CIF's code of the coordinate system, such as 2, b1 or r.
    """
    name, suffix = _tidied(symbol)
    code = code.lower()
    suffix = suffix or (code[:1].upper() if code[:1] in ("1", "2", "h", "r") else "")
    qualifier = code.lstrip("12hr")
    found = gemmi.find_spacegroup_by_name(name) if name.isascii() and name.strip("0") else None
    table = _TABLE
    if name.isdecimal():
        groups = [g for g in table if g.number == int(name[:4]) and qualifier in ("", g.qualifier or "abc")]
    else:
        # A short monoclinic symbol leaves the unique axis open.
        short = name.replace(" ", "").lower()
        groups = [g for g in table if 3 <= g.number <= 15 and _without_ones(g.hm) == short]
        if found is not None and not groups:
            groups = [g for g in table if g.hm == found.hm] or [found]
        if name[:1] in "Hh":
            suffix = "H"
    return [
        Setting(group.xhm(), *operations_of(group.hall))
        for group in groups
        if not suffix or group.ext in (suffix, "\0")
    ]


def check_agreement(hall: str, symbol: str, index: str) -> None:
    """A file's Hall symbol, Hermann–Mauguin symbol and number must not name different groups."""
    meanings = {text: {setting.name for setting in from_symbol(text)} for text in (symbol, index) if text}
    if hall and from_hall(hall):
        group = gemmi.find_spacegroup_by_ops(gemmi.symops_from_hall(hall.replace("_", " ")))
        meanings[hall] = {group.xhm()} if group else set()
    known = {text: names for text, names in meanings.items() if names}
    if len(known) > 1 and not set.intersection(*known.values()):
        raise Flaw(f"its space group is given as {' and as '.join(known)}, which disagree", "errors")


def _without_ones(symbol: str) -> str:
    return "".join(part for part in symbol.lower().split() if part != "1")


def _tidied(symbol: str) -> tuple[str, str]:
    """The short symbol as gemmi knows it, and the choice of origin or axes, if any."""
    # A number in brackets says no more, and the cell says whether axes are hexagonal.
    name = re.sub(r"(?i)\s*\((?:No|#).*|\s+\(\d+\)$|\s+(?:HR|RH)$", "", symbol)
    name = re.sub(r"(?<=[2346])(?:\((\d)\)|_(\d)|~(\d)~)", lambda m: m[1] or m[2] or m[3], name)
    name, suffix = name.replace("_", " ").strip(), ""
    # The ICSD marks origin choices 1 and 2 with S and Z.
    if match := re.fullmatch(
        r"(.{2,}?)\s*(?:(?::\s*|\sO)([12HR])|\(origin choice ([12])\)|([SZHR]))", name, re.IGNORECASE
    ):
        name, suffix = (
            match[1],
            (match[2] or match[3] or match[4]).upper().translate(str.maketrans("SZ", "12")),
        )
    lattice, *axes = name.split() or [""]
    is_full = len(axes) > 1 and (axes.count("1") < 2 or axes[0] == "-3")
    if is_full:  # such as P 21/n 21/m 21/a. A main axis of order 4 or 6 keeps its place, unless cubic.
        keeps_first = axes[0][0] in "46" and "3" not in axes[1]
        axes = [
            axis if place == 0 and keeps_first else axis.rpartition("/")[2] for place, axis in enumerate(axes)
        ]
    return " ".join([lattice, *axes]), suffix
