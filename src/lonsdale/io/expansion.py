"""From an asymmetric unit to the whole cell, checked against what the file says it holds."""

import logging
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from ase import Atoms

from lonsdale.arrays import Floats, Ints
from lonsdale.crystal.cell import Crystal
from lonsdale.io.checks import check_formula, check_overlaps, check_volume, close_pairs
from lonsdale.io.faults import Flaw
from lonsdale.io.space_groups import LISTED, Setting
from lonsdale.io.text import check_count

_SAME_SITE = 0.1  # Å: coordinates rounded to three decimals put a site's images this far apart
_WHOLE = 0.002  # of occupancy


@dataclass
class Listing:
    """What a CIF or SHELX file lists."""

    name: str
    lattice: Floats
    labels: list[str]
    numbers: Ints
    fractional: Floats
    occupancies: Floats
    formula: dict[int, float] | None = None
    units: float | None = None  # Z
    volume: float | None = None  # Å³
    multiplicities: Ints | None = None
    # SHELX divides an occupancy by the order of its site's symmetry.
    shares_occupancy: bool = False
    info: dict[str, Any] = field(default_factory=dict)


def expand(listing: Listing, settings: list[Setting], check: bool) -> Atoms:
    """The cell in whichever of the file's possible ``settings`` its contents bear out."""
    if check:
        check_volume(listing.lattice, listing.volume)
    fitting = [setting for setting in settings if setting.fits(listing.lattice)]
    if not fitting:
        raise Flaw(f"the cell's lengths and angles do not have the symmetry of {settings[0].name}", "errors")
    cells, flaws = {}, []
    for setting in fitting:
        try:
            cells[setting.name] = _expanded(listing, setting, check)
        except Flaw as flaw:
            flaws.append(flaw)
    if not cells:
        raise flaws[0]
    (chosen, crystal), *others = cells.items()
    if rival := next((name for name, other in others if not _same_atoms(crystal, other)), None):
        # Convention settles the choice of axes, but not that of an origin.
        if LISTED in cells:
            raise Flaw(
                f"its symmetry is ambiguous: it lists too few operations for {rival}; list them all, or none",
                "errors",
            )
        if chosen != fitting[0].name or any(":" in name for name in cells):
            raise Flaw(
                f"its symmetry is ambiguous: {chosen} and {rival} both fit, and give different crystals; "
                "state the setting or origin choice, or list all the operations"
            )
        note = "%s: the setting of the space group is not stated; taking the standard one, %s"
        logging.getLogger("lonsdale").warning(note, listing.name, chosen)
    elif settings[0].name == LISTED != chosen:
        note = "%s: the listed symmetry operations are too few for its formula; using %s"
        logging.getLogger("lonsdale").warning(note, listing.name, chosen)
    atoms = crystal.to_atoms()
    atoms.info = listing.info
    return atoms


def _expanded(listing: Listing, setting: Setting, check: bool) -> Crystal:
    n_operations = len(setting.rotations)
    check_count(len(listing.numbers) * n_operations // 48)  # no site has more symmetry than 48
    images = listing.fractional @ setting.rotations.swapaxes(1, 2) + setting.translations[:, None]
    sites = np.repeat(np.arange(len(listing.numbers)), n_operations)
    crystal = Crystal.of(listing.lattice, images.swapaxes(0, 1), listing.numbers[sites])
    shared = np.ones(len(sites))  # how many of its own site's images lie on each atom
    pairs = close_pairs(crystal, _SAME_SITE)
    if len(pairs.others):
        # Whole atoms of one element on one spot are one atom, however they were listed.
        centres, others = pairs.centres, pairs.others
        own = sites[centres] == sites[others]
        whole = listing.occupancies[sites] > 1 - _WHOLE
        same = own | ((crystal.numbers[centres] == crystal.numbers[others]) & whole[centres] & whole[others])
        shared += np.bincount(centres[own], minlength=len(sites))
        offsets = np.stack(
            [np.bincount(centres[own], part, len(sites)) for part in pairs.vectors[own].T], axis=1
        )
        kept = np.ones(len(sites), bool)
        kept[centres[same & (others < centres)]] = False
        crystal = crystal.displaced(offsets / shared[:, None])
        crystal = Crystal.of(crystal.lattice, crystal.fractional[kept], crystal.numbers[kept])
        sites, shared = sites[kept], shared[kept]
    check_count(len(sites))
    if n_operations > 1:
        crystal = crystal._replace(fractional=crystal.fractional - np.floor(crystal.fractional + 1e-7))

    labels = [listing.labels[site] for site in sites.tolist()]

    def contents() -> dict[int, float]:
        return {number: count for number, count in enumerate(np.bincount(crystal.numbers).tolist()) if count}

    occupancies = listing.occupancies[sites]
    partial = abs(occupancies - 1) > _WHOLE
    is_shared = abs(occupancies * shared - 1) < _WHOLE * shared
    if listing.shares_occupancy:
        partial &= ~is_shared
    elif partial.any() and is_shared[partial].all() and listing.formula and listing.units:
        # Some CIFs keep SHELX's convention. It is believed only where the formula bears it out.
        try:
            check_formula(contents(), listing.formula, listing.units)
            partial[:] = False
        except Flaw:
            pass
    if partial.any():
        first, count = partial.argmax(), len(set(sites[partial].tolist()))
        others_too = f" (partly occupied sites: {count})" if count > 1 else ""
        value = occupancies[first] * (shared[first] if listing.shares_occupancy else 1)
        raise Flaw(f"disorder: site {labels[first]} has occupancy {value:.4g}{others_too}", "disorder")
    try:
        if check and listing.formula:
            check_formula(contents(), listing.formula, listing.units)
    except Flaw as mismatch:
        try:
            check_overlaps(crystal, labels)
        except Flaw as overlap:
            raise Flaw(f"{overlap}, and {mismatch}", "errors") from None
        raise
    check_overlaps(crystal, labels)
    # Under the same name, older programs give the order of a site's symmetry, or always one.
    if check and listing.multiplicities is not None and (stated := listing.multiplicities[sites]).max() > 1:
        wrong = stated * shared != n_operations
        if wrong.any() and (stated != shared).any() and not (listing.formula and listing.units):
            first = wrong.argmax()
            raise Flaw(
                f"site {labels[first]} has a multiplicity of {stated[first]}, "
                f"but the symmetry gives {n_operations / shared[first]:g}",
                "errors",
            )
    return crystal


def _same_atoms(first: Crystal, second: Crystal) -> bool:
    if len(first.numbers) != len(second.numbers):
        return False
    both = Crystal.of(first.lattice, [first.fractional, second.fractional], [*first.numbers, *second.numbers])
    pairs = close_pairs(both, _SAME_SITE)
    return np.count_nonzero(both.numbers[pairs.centres] == both.numbers[pairs.others]) == len(both.numbers)
