"""The formal charges of a molecule, from its best Lewis structure.

Each atom takes one state (a valence and a charge) and each bond an order that its length allows.
The cheapest consistent choice is a small integer program.
"""

from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from ase.data import atomic_numbers

# Valence, charge and cost. Neutral states are free, so an atom is charged only if one must be.
_HALOGEN = [(1, 0, 0), (3, 0, 0.1), (5, 0, 0.1), (7, 0, 0.1), (0, -1, 1), (2, -1, 2)]
_CHALCOGEN = [(2, 0, 0), (4, 0, 0.1), (6, 0, 0.1), (1, -1, 1), (3, 1, 1.5), (0, -2, 4)]
_PNICTOGEN = [(3, 0, 0), (5, 0, 0.1), (4, 1, 1), (6, -1, 1), (2, -1, 2)]
_TETREL = [(4, 0, 0), (2, 0, 2), (5, -1, 1.5), (6, -2, 2), (3, -1, 2.5)]
_BY_SYMBOLS: dict[str, Any] = {
    "H": [(1, 0, 0), (0, -1, 2)],
    "He Ne Ar Kr Xe Rn": [(0, 0, 0), (2, 0, 0.1), (4, 0, 0.1), (6, 0, 0.1)],
    "B": [(3, 0, 0), (4, -1, 1)],
    "C": [(4, 0, 0)],
    "N": [(3, 0, 0), (4, 1, 1), (2, -1, 1.5)],
    "O": [(2, 0, 0), (1, -1, 1), (3, 1, 1.6)],
    "F": [(1, 0, 0), (0, -1, 1)],
    "Si Ge": _TETREL,
    "P As": _PNICTOGEN,
    "S Se Te": _CHALCOGEN,
    "Cl Br I At": _HALOGEN,
}
_STATES = {
    atomic_numbers[symbol]: states for symbols, states in _BY_SYMBOLS.items() for symbol in symbols.split()
}
_NET_CHARGE = 0.6  # the cost of each unit: a nitro group is N⁺ and O⁻, not two O⁻
_OPEN_VALENCE = 2.9  # the cost of each bond that an atom lacks

# An atom is its atomic number, and the most by which its bonds may exceed single ones in all.
Atom = tuple[int, int]
Bond = tuple[int, int, int]  # two atoms, and its highest order


class Lewis(NamedTuple):
    charge: int
    charged_atoms: int  # as a SMILES string would have them: a nitro group has two
    is_zwitterion: bool  # neutral, with charges that are not paired off between bonded atoms
    open_valences: int  # missing hydrogens, most often; else a radical, carbene or charged carbon


@lru_cache(4096)
def lewis_structure(atoms: tuple[Atom, ...], bonds: tuple[Bond, ...]) -> Lewis | None:
    """None where no Lewis structure exists, as for a metal complex or a borane cage."""
    from scipy.optimize import Bounds, LinearConstraint, milp
    from scipy.sparse import coo_array

    if any(number not in _STATES for number, _ in atoms):
        return None
    ends = np.array([bond[:2] for bond in bonds], int).reshape(-1, 2)
    degrees = np.bincount(ends.ravel(), minlength=len(atoms))
    states = []  # atom, order beyond single bonds, charge, open valences, cost
    for atom, ((number, most), degree) in enumerate(zip(atoms, degrees.tolist(), strict=True)):
        usual = _STATES[number][0][0]
        options = [(valence, charge, 0, cost) for valence, charge, cost in _STATES[number]]
        options += [
            (valence, 0, usual - valence, _OPEN_VALENCE * (usual - valence)) for valence in range(usual)
        ]
        if number == 6 and degree == 1:  # cyanide, isocyanides and carbon monoxide
            options.append((3, -1, 0, 1))
        states += [
            (atom, valence - degree, *rest) for valence, *rest in options if 0 <= valence - degree <= most
        ]
    table = np.array(states, float).reshape(-1, 5)
    owners, n_states = table[:, 0].astype(int), len(states)
    if len(set(owners.tolist())) < len(atoms):
        return None

    # The variables are the states, the bonds' extra orders, and the net charge's two signs.
    # Row i: atom i has one state. Row n + i: its extra order is that of its bonds. Row 2n: the charge.
    n_atoms, of_states, of_bonds = len(atoms), np.arange(n_states), n_states + np.arange(len(bonds))
    blocks: list[tuple[Any, Any, Any]] = [
        (owners, of_states, 1),
        (n_atoms + owners, of_states, table[:, 1]),
        (n_atoms + ends.ravel(), of_bonds.repeat(2), -1),
        (2 * n_atoms, of_states, table[:, 2]),
        (2 * n_atoms, n_states + len(bonds) + np.arange(2), [-1, 1]),
    ]
    rows, columns, entries = map(
        np.concatenate, zip(*(np.broadcast_arrays(*block) for block in blocks), strict=True)
    )
    sums = np.repeat([1, 0], [n_atoms, n_atoms + 1])
    costs = np.concatenate([table[:, 4], np.zeros(len(bonds)), [_NET_CHARGE] * 2])
    solution = milp(
        costs,
        constraints=LinearConstraint(coo_array((entries, (rows, columns))), sums, sums),
        integrality=np.ones(len(costs), int),
        bounds=Bounds(0, [1] * n_states + [order - 1 for *_, order in bonds] + [2 * n_atoms] * 2),
        options={"time_limit": 10},
    )
    if not solution.success:
        return None
    _, _, charges, lacking, _ = table[solution.x[:n_states] > 0.5].T.astype(int)
    unpaired = charges.copy()
    for first, second in ends.tolist():
        if unpaired[first] * unpaired[second] < 0:
            unpaired[[first, second]] -= np.sign(unpaired[[first, second]])
    net = int(charges.sum())
    return Lewis(net, int(np.count_nonzero(charges)), net == 0 and bool(unpaired.any()), int(lacking.sum()))
