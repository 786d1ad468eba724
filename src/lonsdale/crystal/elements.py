"""What Lonsdale assumes about the elements. Tables are indexed by atomic number."""

import re
from collections import Counter

import numpy as np
from ase.data import atomic_numbers, covalent_radii
from ase.formula import Formula

from lonsdale.arrays import Floats, Ints
from lonsdale.errors import LonsdaleError

RADII = np.array(covalent_radii)  # Å, Cordero et al., Dalton Trans. 2832 (2008)

_NONMETALS = "H He B C N O F Ne Si P S Cl Ar Ge As Se Br Kr Te I Xe At Rn"
IS_METAL = np.ones(len(RADII), bool)
IS_METAL[[atomic_numbers[symbol] for symbol in _NONMETALS.split()]] = False
MAGNETIC = frozenset([*range(23, 29), *range(58, 70)])  # V to Ni and Ce to Tm, which start as ferromagnets


def valence_electrons(number: int) -> int:
    """The outer s and p electrons; for a d or f metal, those that it commonly gives to bonds."""
    closed = max(shell for shell in (0, 2, 10, 18, 36, 54, 86) if shell < number)
    outer = number - closed
    if closed >= 54 and outer >= 3:  # the f block counts as group 3
        outer = max(3, outer - 14)
    if closed < 18 or outer <= 6:
        return outer
    return outer - 10 if outer > 10 else (4, 3, 3, 2)[outer - 7]


def parse_formula(text: str) -> dict[int, int]:
    """Atomic number to count, in order of atomic number."""
    compact = "".join(text.split())
    try:
        if not re.fullmatch(r"[A-Z(][A-Za-z0-9()]*", compact):
            raise ValueError
        counts = Counter(Formula(compact).count())
    except ValueError:
        raise LonsdaleError(
            f"cannot read the formula {text!r}: write symbols with their capitals and whole "
            "numbers, such as C, SiC or SrTiO3"
        ) from None
    for symbol, amount in counts.items():
        if not atomic_numbers.get(symbol):
            raise LonsdaleError(f"unknown element {symbol} in the formula {text}")
        if amount < 1:
            raise LonsdaleError(f"the formula {text} has no atoms of {symbol}")
    if not counts:
        raise LonsdaleError(f"the formula {text} has no atoms")
    return dict(sorted((atomic_numbers[symbol], amount) for symbol, amount in counts.items()))


def fractions_of(numbers: Ints) -> Floats:
    """The share of the atoms that each element has, by atomic number."""
    return np.bincount(numbers, minlength=len(RADII)) / len(numbers)
