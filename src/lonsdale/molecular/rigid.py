"""A crystal as whole, rigid molecules."""

from typing import NamedTuple

import numpy as np

from lonsdale.arrays import Floats, Ints
from lonsdale.crystal.cell import Crystal, with_reduced_cell
from lonsdale.crystal.molecules import Makeup
from lonsdale.errors import LonsdaleError
from lonsdale.molecular.force_fields import atom_types

_NEUTRON = {
    6: 1.083,
    7: 1.009,
    8: 0.983,
}  # Å to hydrogen. Allen et al., J. Chem. Soc. Perkin Trans. 2, S1 (1987)
_LONGEST_CARBONYL = 1.32  # Å
_X_RAY_SHORTFALL = 0.06  # Å, on average


class Molecule(NamedTuple):
    numbers: Ints
    positions: Floats  # (n, 3) Å
    charge: int


class Packing(NamedTuple):
    crystal: Crystal  # in the atoms' order, with each molecule in one piece
    labels: Ints  # (n_atoms,) each atom's molecule
    charges: list[int]  # of each molecule
    hosts: Ints  # (n_atoms,) the atom that a hydrogen is bonded to; any other atom's is itself
    types: list[str]
    is_from_x_rays: bool  # its bonds to hydrogen are as short as X-rays see them

    @property
    def molecules(self) -> list[tuple[Ints, Molecule]]:
        """Each with the indices of its atoms."""
        positions = self.crystal.positions
        members = np.split(self.labels.argsort(kind="stable"), np.bincount(self.labels).cumsum()[:-1])
        return [
            (atoms, Molecule(self.crystal.numbers[atoms], positions[atoms], charge))
            for atoms, charge in zip(members, self.charges, strict=True)
        ]

    def _bonds(self) -> tuple[Floats, Floats, Floats]:
        """From each hydrogen's host to it: direction, length and standard length. Zeros for other atoms."""
        positions = self.crystal.positions
        lengths = np.linalg.norm(bonds := positions - positions[self.hosts], axis=1)
        hosts = self.crystal.numbers[self.hosts].tolist()
        standard = np.array(
            [length and _NEUTRON.get(host, length) for host, length in zip(hosts, lengths, strict=True)]
        )
        return bonds / np.maximum(lengths, 1e-9)[:, None], lengths, standard

    def normalised(self) -> "Packing":
        """With the bonds to hydrogen as long as neutrons see them."""
        directions, lengths, standard = self._bonds()
        return self._replace(crystal=self.crystal.displaced(directions * (standard - lengths)[:, None]))

    def toward_hosts(self, length: float) -> Floats:
        """(n_atoms, 3) Å: a step along each hydrogen's bond."""
        return -length * self._bonds()[0]


def packing_of(crystal: Crystal) -> Packing:
    makeup = Makeup(crystal := with_reduced_cell(crystal))
    if makeup.is_polymer:
        raise LonsdaleError("it is a polymer or a framework, not a crystal of molecules")
    if makeup.is_incomplete:
        raise LonsdaleError(
            "its bonds or its ions' charges do not add up: are hydrogens missing, or is it a radical?"
        )
    if makeup.has_ions is None or (unknown := makeup.lewis.count(None)) > 1:
        raise LonsdaleError("the charges of its molecules or ions cannot be told")
    # The cell is neutral, so one species of unknown charge has what the others leave.
    known = sum(
        kind.copies * lewis.charge for kind, lewis in zip(makeup.species, makeup.lewis, strict=True) if lewis
    )
    if unknown and known % (copies := makeup.species[makeup.lewis.index(None)].copies):
        raise LonsdaleError("the charges of its molecules or ions cannot be told")
    charges = [lewis.charge if lewis else -known // copies for lewis in makeup.lewis]
    neighbours = makeup.neighbours
    hosts = [
        near[0] if z == 1 and len(near) == 1 else i
        for i, (z, near) in enumerate(zip(crystal.numbers, neighbours, strict=True))
    ]
    whole = crystal._replace(fractional=makeup.whole_positions @ np.linalg.inv(crystal.lattice))
    _require_hydroxyl_hydrogens(makeup, neighbours)
    types = atom_types(crystal.numbers, neighbours)
    packing = Packing(
        whole,
        makeup.parts.labels,
        [charges[k] for k in makeup.species_of_parts],
        np.array(hosts),
        types,
        False,
    )
    _, lengths, standard = packing._bonds()
    return packing._replace(
        is_from_x_rays=bool((standard - lengths).sum() > _X_RAY_SHORTFALL * np.count_nonzero(lengths))
    )


def _require_hydroxyl_hydrogens(makeup: Makeup, neighbours: list[list[int]]) -> None:
    """Without them two hydroxyls can pass for a quinone's oxygens, but for their longer bonds."""
    numbers, positions, species = makeup.crystal.numbers, makeup.whole_positions, makeup.species_of_parts
    for atom in np.flatnonzero(numbers == 8):
        lewis, near = makeup.lewis[species[makeup.parts.labels[atom]]], neighbours[atom]
        is_carbonyl = lewis and not lewis.charged_atoms and numbers[near].tolist() == [6]
        if (
            is_carbonyl
            and (length := np.linalg.norm(positions[atom] - positions[near[0]])) > _LONGEST_CARBONYL
        ):
            raise LonsdaleError(
                f"an oxygen has one bond, of {length:.2f} Å to carbon: is its hydrogen missing?"
            )


def superposed(source: Molecule, target: Molecule, tolerance: float) -> tuple[Ints, Floats] | None:
    """The source's atom at each of the target's, and the rotation or reflection between them, if any."""
    (ours, theirs), size = (
        ((m.positions - m.positions.mean(axis=0)) for m in (source, target)),
        len(source.numbers),
    )
    if size != len(target.numbers) or source.charge != target.charge:
        return None
    # Three atoms that span the molecule as well as any, and every way to place them.
    anchors, rest = [], theirs
    for _ in range(3):
        anchors.append(anchor := int(np.vecdot(rest, rest).argmax()))
        rest = rest - np.outer(rest @ rest[anchor], rest[anchor]) / (rest[anchor] @ rest[anchor] + 1e-12)
    is_alike = source.numbers == target.numbers[:, None]
    matches: list[list[int]] = [[]]
    for place, anchor in enumerate(anchors):
        wanted = np.linalg.norm(np.vstack([np.zeros(3), theirs[anchors[:place]]]) - theirs[anchor], axis=1)
        matches = [
            [*match, int(atom)]
            for match in matches
            for atom in np.flatnonzero(
                is_alike[anchor]
                & (
                    abs(
                        np.linalg.norm(np.vstack([np.zeros(3), ours[match]]) - ours[:, None], axis=2) - wanted
                    )
                    < 2 * tolerance
                ).all(axis=1)
            )
        ]
    for match in matches:
        rotation = _best_rotation(ours[match], theirs[anchors])
        order = np.where(is_alike, np.linalg.norm(ours @ rotation - theirs[:, None], axis=2), np.inf).argmin(
            axis=1
        )
        rotation = _best_rotation(ours[order], theirs)
        if (source.numbers[order] == target.numbers).all() and abs(
            ours[order] @ rotation - theirs
        ).max() < tolerance:
            return order, rotation
    return None


def _best_rotation(source: Floats, target: Floats) -> Floats:
    left, _, right = np.linalg.svd(source.T @ target)
    return np.asarray(left @ right)
