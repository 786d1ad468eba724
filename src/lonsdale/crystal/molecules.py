"""The molecules, ions and polymers that a crystal is made of."""

import math
from functools import cached_property
from typing import NamedTuple

import numpy as np

from lonsdale.arrays import Floats, Ints
from lonsdale.crystal.bonds import BOND_SLACK, excess_lengths, graph_of, parts_of
from lonsdale.crystal.cell import Crystal, hill_formula
from lonsdale.crystal.elements import RADII
from lonsdale.crystal.lewis import Lewis, lewis_structure
from lonsdale.crystal.neighbours import pairs_within

# The alkali and the heavier alkaline-earth metals are free ions, whatever surrounds them.
_ION_CHARGES = np.zeros(len(RADII), int)
_ION_CHARGES[[3, 11, 19, 37, 55, 87]], _ION_CHARGES[[20, 38, 56, 88]] = 1, 2
# Å of excess length below which a bond may be double, and triple. Ring strain and X-rays on thermal
# motion both shorten single bonds, so these only rule orders out.
_DOUBLE, _TRIPLE = -0.025, -0.16
_LINEAR = math.cos(math.radians(145))


class Species(NamedTuple):
    """One kind of molecule, or of polymer."""

    formula: str  # of a polymer, that of its atoms in this cell
    copies: int  # in the cell
    dimensions: int  # 0 for a molecule, 1 for a chain, 2 for a layer, 3 for a framework
    part: int  # the first of its kind


class Makeup:
    """Each property is worked out when first asked for."""

    def __init__(self, crystal: Crystal) -> None:
        self.crystal = crystal
        numbers = crystal.numbers
        pairs = pairs_within(crystal, 2 * RADII[numbers].max() + BOND_SLACK)
        centres, excess = pairs.centres, excess_lengths(crystal, pairs)
        is_ion = _ION_CHARGES[numbers] > 0
        bonded = (excess < BOND_SLACK) & (is_ion.all() | ~(is_ion[centres] | is_ion[pairs.others]))
        # In a strong hydrogen bond the proton belongs to one side: the nearer, or else the first.
        donors = np.isin(numbers, (7, 8, 9, 17))
        ranks = np.where(bonded, excess.round(4) + 1e-11 * pairs.others, np.inf)
        nearest = np.full(len(numbers), np.inf)
        np.minimum.at(nearest, centres, ranks)
        for proton, other in (centres, pairs.others), (pairs.others, centres):
            bonded &= ~(
                (numbers[proton] == 1)
                & donors[other]
                & (excess.round(4) + 1e-11 * other > nearest[proton] + 1e-12)
            )
        self._ends = np.array([centres[bonded], pairs.others[bonded]])
        self._excess, self._units = excess[bonded], pairs.vectors[bonded] / pairs.distances[bonded, None]
        self.parts = parts_of(graph_of(crystal, pairs, bonded))

    @property
    def is_polymer(self) -> bool:
        return bool(self.parts.dimensions.any())

    @cached_property
    def whole_positions(self) -> Floats:
        """(n_atoms, 3) Å, with each molecule in one piece and its centre inside the cell."""
        labels, fractional = self.parts.labels, self.crystal.fractional + self.parts.cells
        sums = np.stack([np.bincount(labels, axis) for axis in fractional.T], axis=1)
        return (
            fractional - np.floor(sums / np.bincount(labels)[:, None] + 1e-9)[labels]
        ) @ self.crystal.lattice

    def atoms_of(self, part: int) -> Ints:
        return np.flatnonzero(self.parts.labels == part)

    @property
    def neighbours(self) -> list[list[int]]:
        """The atoms that each is bonded to."""
        starts = self._ends[0].searchsorted(np.arange(1, len(self.crystal.numbers)))
        return [part.tolist() for part in np.split(self._ends[1], starts)]

    @cached_property
    def _hashes(self) -> np.ndarray:
        """Of each part. Isomers are told apart by their bonds, and enantiomers are not."""
        colours = self.crystal.numbers.astype(np.uint64)
        for _ in range(6):  # each round takes in the neighbours' colours
            mixed = (colours ^ colours >> np.uint64(29)) * np.uint64(0x2545F4914F6CDD1D)
            colours = mixed * np.uint64(31)
            np.add.at(colours, self._ends[0], mixed[self._ends[1]] ^ mixed[self._ends[1]] >> np.uint64(17))
        hashes = np.zeros(len(self.parts.dimensions), np.uint64)
        np.add.at(hashes, self.parts.labels, colours)
        return hashes

    @property
    def species_of_parts(self) -> list[int]:
        """Each part's place in `species`."""
        places = {self._hashes[kind.part]: place for place, kind in enumerate(self.species)}
        return [places[value] for value in self._hashes]

    @cached_property
    def species(self) -> list[Species]:
        """The largest first."""
        _, firsts, counts = np.unique(self._hashes, return_index=True, return_counts=True)
        sizes = np.bincount(self.parts.labels)
        found = [
            Species(
                hill_formula(self.crystal.numbers[self.atoms_of(part)]),
                count,
                int(self.parts.dimensions[part]),
                part,
            )
            for part, count in zip(firsts.tolist(), counts.tolist(), strict=True)
        ]
        return sorted(found, key=lambda kind: (-sizes[kind.part], kind.formula))

    @property
    def formula_units(self) -> int | None:
        """Z: how many times the cell holds its smallest set of whole molecules. None for a polymer."""
        return None if self.is_polymer else math.gcd(*(kind.copies for kind in self.species))

    @cached_property
    def lewis(self) -> list[Lewis | None]:
        """For each of `species`; None for a polymer, and where the charges cannot be told."""
        return self._each_lewis if self._is_balanced else [None] * len(self.species)

    @cached_property
    def _each_lewis(self) -> list[Lewis | None]:
        is_metal = _ION_CHARGES[self.crystal.numbers].all()
        return [
            None if kind.dimensions or is_metal else self._lewis(self.atoms_of(kind.part))
            for kind in self.species
        ]

    @property
    def _is_balanced(self) -> bool:
        """True also where a species of unknown charge may make up the difference."""
        pairs = zip(self.species, self._each_lewis, strict=True)
        charges = [kind.copies * lewis.charge for kind, lewis in pairs if lewis]
        return len(charges) < len(self.species) or sum(charges) == 0

    def _lewis(self, members: Ints) -> Lewis | None:
        numbers = self.crystal.numbers[members]
        if charge := int(_ION_CHARGES[numbers[0]]):
            return Lewis(charge, 1, False, 0)
        inside = np.isin(self._ends[0], members)
        first, second = members.searchsorted(self._ends[:, inside])
        excess, units = self._excess[inside], self._units[inside]
        orders = np.where(
            (numbers[first] == 1) | (numbers[second] == 1), 1, 1 + (excess < _DOUBLE) + (excess < _TRIPLE)
        )
        # A bent atom of the first row with two bonds has neither a triple bond nor two double ones.
        most = np.full(len(members), 6)
        for atom in np.flatnonzero((np.bincount(first, minlength=len(members)) == 2) & (numbers <= 9)):
            one, other = units[first == atom]
            most[atom] = 2 if one @ other < _LINEAR else 1
        bonds = sorted(
            zip(*(column[first < second].tolist() for column in (first, second, orders)), strict=True)
        )
        return lewis_structure(tuple(zip(numbers.tolist(), most.tolist(), strict=True)), tuple(bonds))

    @property
    def has_ions(self) -> bool | None:
        """None where it cannot be told: several species, one of them of unknown charge."""
        if any(lewis and lewis.charge for lewis in self.lewis):
            return True
        # The cell is neutral, so one species of unknown charge among neutral ones is neutral too.
        return False if self.lewis.count(None) <= 1 else None

    @property
    def is_incomplete(self) -> bool:
        """Whether atoms lack bonds, or the ions' charges do not balance, as when hydrogens are missing."""
        return not self._is_balanced or any(lewis and lewis.open_valences for lewis in self._each_lewis)
