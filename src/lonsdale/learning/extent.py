"""Whether a target grows with the cell, and the part of it that composition alone explains."""

import re

import numpy as np

from lonsdale.arrays import Floats

# What a target may be proportional to: nothing, the atoms in the cell, or those in one of its molecules.
EXTENTS = ("intensive", "cell", "molecule")
_TOTAL = re.compile(r"(?i)energy|enthalpy|volume|tot|^[eh]($|_)")
_NOT_TOTAL = re.compile(r"(?i)per|atom|mol|gap|rel|ev_a|/|cohes|form|latt|bind|hull|fermi")
_CLEARLY_BETTER, _SOMEWHAT_BETTER, _BETTER = 0.6, 0.8, 0.9  # ratios of errors
_MOSTLY_COMPOSITION = 0.15  # of the labels' spread


def composition_fit(fractions: Floats, values: Floats) -> tuple[Floats, Floats]:
    """Each element's coefficient, and each row's error had it been left out. ``fractions`` sum to one."""
    inverse, mean = np.linalg.pinv(fractions, rcond=1e-8), values.mean()
    coefficients = inverse @ (values - mean) + mean
    leverages = np.einsum("ij,ji->i", fractions, inverse)
    return coefficients, (values - fractions @ coefficients) / np.maximum(1 - leverages, 1e-3)


def extent_of(name: str, fractions: Floats, sizes: Floats, values: Floats) -> tuple[str, bool]:
    """The one under which composition predicts best, and whether it is a guess. ``sizes`` is (n_rows, 3).

    Where each composition comes in one size of cell, the labels fit either way. Then it is a total if its
    name says so, or if it is as large and as steady as only a total energy is.
    """

    def error(size: Floats) -> float:
        # The worst tenth are left out: a row with an element of its own cannot be predicted at all.
        misses = np.sort(abs(composition_fit(fractions, values / size)[1] * size))
        return float(misses[: 1 + int(0.9 * len(size))].mean() + 1e-12 * abs(values).mean())

    intensive, cell, molecule = map(error, sizes.T)
    other = "molecule" if molecule < _BETTER * intensive else "intensive"
    if cell < _CLEARLY_BETTER * min(intensive, molecule):
        return "cell", False
    if min(intensive, molecule) < _SOMEWHAT_BETTER * cell:
        return other, False
    is_steady = (values < -sizes[:, 1]).all() and cell < 0.01 * abs(values).mean()
    is_total = (is_steady or _TOTAL.search(name)) and not _NOT_TOTAL.search(name)
    return "cell" if is_total else other, bool(abs(np.log(cell / intensive)) < 0.2)


def trend_of(fractions: Floats, values: Floats) -> Floats:
    """Each element's share of a label that is nearly all composition, such as a total energy; else zeros."""
    coefficients, errors = composition_fit(fractions, values)
    is_dominant = np.median(abs(errors)) < _MOSTLY_COMPOSITION * np.median(abs(values - np.median(values)))
    return coefficients * is_dominant
