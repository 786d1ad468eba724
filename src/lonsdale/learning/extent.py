"""Whether a target grows with the cell, and the part of it that composition alone explains."""

import re

import numpy as np

from lonsdale.arrays import Floats

# What a target may be proportional to: nothing, the atoms in the cell, or those in one of its molecules.
EXTENTS = ("intensive", "cell", "molecule")
_TOTAL = re.compile(r"(?i)^(?!.*(per|atom|mol|gap|rel|ev_a|/)).*(energy|enthalpy|volume)")
_CLEARLY_BETTER = {"cell": 0.6, "molecule": 0.9}
_MOSTLY_COMPOSITION = 0.15  # of the labels' spread


def composition_fit(fractions: Floats, values: Floats) -> tuple[Floats, Floats]:
    """Each element's coefficient, and each row's error had it been left out. ``fractions`` sum to one."""
    inverse, mean = np.linalg.pinv(fractions, rcond=1e-8), values.mean()
    coefficients = inverse @ (values - mean) + mean
    leverages = np.einsum("ij,ji->i", fractions, inverse)
    return coefficients, (values - fractions @ coefficients) / np.maximum(1 - leverages, 1e-3)


def extent_of(name: str, fractions: Floats, sizes: Floats, values: Floats) -> str:
    """The one under which composition predicts best. ``sizes`` is (n_rows, len(EXTENTS)).

    Where all cells are of one size the labels cannot tell, and the name must.
    """
    if not np.ptp(sizes[:, 1]) and _TOTAL.match(name):
        return "cell"
    # The worst tenth are left out: a row with an element of its own cannot be predicted at all.
    errors = {
        extent: np.mean(
            np.sort(abs(composition_fit(fractions, values / size)[1] * size))[: 1 + int(0.9 * len(size))]
        )
        for extent, size in zip(EXTENTS, sizes.T, strict=True)
    }
    margin = 1e-9 * abs(values).mean()
    better = [
        extent
        for extent, share in _CLEARLY_BETTER.items()
        if errors[extent] + margin < share * errors["intensive"]
    ]
    return min(better, key=lambda extent: errors[extent] + margin * (extent == "cell"), default="intensive")


def trend_of(fractions: Floats, values: Floats) -> Floats:
    """Each element's share of a label that is nearly all composition, such as a total energy; else zeros."""
    coefficients, errors = composition_fit(fractions, values)
    is_dominant = np.median(abs(errors)) < _MOSTLY_COMPOSITION * np.median(abs(values - np.median(values)))
    return coefficients * is_dominant
