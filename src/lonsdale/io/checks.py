"""What every structure must pass, and its check against the file's own statements."""

import re
from collections import defaultdict
from itertools import chain

import numpy as np
from ase import Atoms
from ase.data import chemical_symbols

from lonsdale.arrays import Floats
from lonsdale.crystal.cell import Crystal
from lonsdale.crystal.elements import RADII
from lonsdale.crystal.neighbours import Pairs, pairs_within
from lonsdale.errors import LonsdaleError
from lonsdale.io.faults import Flaw
from lonsdale.io.text import atomic_number, check_count

_LONGEST_OVERLAP = 1.0  # Å
_FARTHEST = 1e6  # Å, for a cell vector or a position


def check_cell(lattice: Floats) -> None:
    if not lattice.any():
        raise Flaw("it has no cell: a crystal needs three lattice vectors (in XYZ, Lattice=…)")
    if not abs(lattice).max() < _FARTHEST:
        raise Flaw(f"a lattice vector is not finite, or is longer than {_FARTHEST:g} Å")
    if not abs(np.linalg.det(lattice)) > 1e-5 * np.sqrt((lattice**2).sum(axis=1).prod()):
        raise Flaw("the cell is flat: its vectors are coplanar, and its volume is zero")


def lattice_from(parameters: Floats) -> Floats:
    """From a, b, c in Å and α, β, γ in degrees: a along x, and b in the xy plane."""
    a, b, c = parameters[:3]
    cos_alpha, cos_beta, cos_gamma = np.cos(np.radians(parameters[3:])).round(15)
    squared = 1 - cos_alpha**2 - cos_beta**2 - cos_gamma**2 + 2 * cos_alpha * cos_beta * cos_gamma
    if min(parameters) <= 0 or max(parameters[3:]) >= 180 or squared < 1e-10:
        shown = " ".join(f"{value:g}" for value in parameters)
        raise Flaw(f"the cell {shown} is flat or impossible: it has no volume")
    sin_gamma = np.sqrt(1 - cos_gamma**2)
    third = [cos_beta, (cos_alpha - cos_beta * cos_gamma) / sin_gamma, np.sqrt(squared) / sin_gamma]
    lattice = np.array([[1, 0, 0], [cos_gamma, sin_gamma, 0], third]) * [[a], [b], [c]]
    check_cell(lattice)
    return lattice


def check_structure(atoms: Atoms) -> None:
    if not len(atoms):
        raise Flaw("it has no atoms")
    check_count(len(atoms))
    check_cell(atoms.cell.array)
    if not atoms.pbc.all():
        raise Flaw("it is not periodic along all three cell vectors (see its pbc)")
    if not abs(atoms.positions).max() < _FARTHEST:
        raise Flaw(f"a position is not finite, or is beyond {_FARTHEST:g} Å")
    if not atoms.numbers.all():
        raise Flaw("unknown element X")
    # ASE keeps partial occupancies beside whole atoms: in a column, or by site and element.
    by_site = atoms.info.get("occupancy")
    sites = [site for site in by_site.values() if isinstance(site, dict)] if isinstance(by_site, dict) else []
    columns = [atoms.arrays.get(name, ()) for name in ("occupancy", "occupancies")]
    for share in chain(*(site.values() for site in sites), *columns):
        if isinstance(share, float) and 0 < share < 0.998:
            raise Flaw(f"disorder: a site has occupancy {share:g}", "disorder")
    check_overlaps(Crystal.from_atoms(atoms))


def close_pairs(crystal: Crystal, cutoff: float) -> Pairs:
    try:
        if crystal.volume > 0.01 * len(crystal.numbers):
            return pairs_within(crystal, cutoff)
    except LonsdaleError:
        pass
    raise Flaw(f"atoms overlap: the cell is flat or tiny, with a volume of {crystal.volume:.3g} Å³", "errors")


def check_overlaps(crystal: Crystal, labels: list[str] | None = None) -> None:
    """Atoms overlap within half their covalent radii, held between 0.5 and 1 Å."""
    radii = RADII[crystal.numbers]
    pairs = close_pairs(crystal, min(max(radii.max(), 0.5), _LONGEST_OVERLAP))
    if not len(pairs.others):
        return
    centres = pairs.centres
    shares = pairs.distances / ((radii[centres] + radii[pairs.others]) / 2).clip(0.5, _LONGEST_OVERLAP)
    if shares[worst := shares.argmin()] < 1:
        first, second = (labels[i] if labels else i + 1 for i in (centres[worst], pairs.others[worst]))
        who = f"atoms {first} and {second}" if first != second else f"atom {first} and its own image"
        raise Flaw(f"{who} overlap: they are {pairs.distances[worst]:.2f} Å apart", "errors")


def stated_formula(text: str) -> dict[int, float] | None:
    """Atomic number to amount, from a sum such as 'C12 H8 N2, C20 H14' or 'Ca3 (P O4)2'."""
    groups: list[dict[int, float]] = [defaultdict(float)]
    if text.isupper() and " " in text.strip():
        text = re.sub(
            r"(?<![A-Z])[A-Z]{2}(?![A-Z])", lambda m: m[0].title() if atomic_number(m[0]) else m[0], text
        )
    elif text.islower():
        text = text.title()
    for token, digits in re.findall(r"([A-Z][a-z]*|[^\s,])(\d+\.?\d*|\.\d+)?", text):
        if token in "([" and not digits:
            groups.append(defaultdict(float))
            continue
        if token in ")]" and len(groups) > 1:
            part = groups.pop()
        elif found := atomic_number(token):
            part = {found: 1.0}
        else:
            return None
        for element, amount in part.items():
            groups[-1][element] += amount * float(digits or 1)
    formula = {element: amount for element, amount in groups[0].items() if amount}
    return formula if formula and len(groups) == 1 else None


def check_formula(found: dict[int, float], formula: dict[int, float], units: float | None) -> None:
    """The cell must hold ``units`` times the formula; with no ``units``, any multiple of it."""
    claim = "the formula times Z gives"
    if units is None:
        shared = [element for element in formula if element in found] or list(formula)
        largest = max(shared, key=lambda element: (element != 1, formula[element]))
        claim, units = "the formula calls for", found.get(largest, formula[largest]) / formula[largest]
    expected = {element: amount * units for element, amount in formula.items()}
    # A fraction in a formula is rounded, so its error grows with Z.
    wrong = [
        element
        for element in sorted({*found, *expected})
        if abs(found.get(element, 0) - expected.get(element, 0))
        > 0.02 + 0.011 * units * any(a % 1 for a in formula.values())
    ]
    if not wrong:
        return

    def written(amounts: dict[int, float]) -> str:
        return " ".join(
            f"{chemical_symbols[z]}{round(amounts[z], 2):g}"
            for z in sorted(amounts, key=lambda z: (z != 6, z))
        )

    detail = f"the cell holds {written(found)}, but {claim} {written(expected)}"
    ratios = [found.get(element, 0) / expected[element] for element in expected]
    if found.keys() == expected.keys() and np.ptp(ratios) < 1e-3:
        raise Flaw(f"Z or the symmetry is wrong: {detail}", "errors")
    if all(found.get(element, 0) < expected.get(element, 0) for element in wrong):
        raise Flaw(
            f"{'hydrogen atoms' if wrong == [1] else 'atoms'} are missing: {detail}", "missing coordinates"
        )
    raise Flaw(f"the atoms do not match the formula: {detail}", "errors")


def check_volume(lattice: Floats, stated: float | None) -> None:
    volume = abs(np.linalg.det(lattice))
    # Old files round the volume to three figures.
    if stated and abs(volume - stated) > 0.01 * volume + 0.05:
        raise Flaw(f"the cell's volume is {volume:.2f} Å³, but the file states {stated:g}", "errors")
