"""CIF blocks of crystals."""

import re

import gemmi
import numpy as np
from ase import Atoms
from ase.data import chemical_symbols

from lonsdale.arrays import Floats
from lonsdale.crystal.cell import Crystal
from lonsdale.crystal.symmetry import Symmetry
from lonsdale.io.text import as_json, results_of

INFO_TAG = "_lonsdale_info"
CELL_TAGS = [f"_cell_length_{axis}" for axis in "abc"] + [
    f"_cell_angle_{a}" for a in ("alpha", "beta", "gamma")
]


def right_handed(crystal: Crystal) -> tuple[Floats, Floats]:
    """The six cell parameters, and fractional coordinates to go with them.

    Parameters always mean a right-handed cell. Reversing a left-handed one keeps the atoms' hand.
    """
    lengths = np.linalg.norm(crystal.lattice, axis=1)
    cosines = (crystal.lattice @ crystal.lattice.T / np.outer(lengths, lengths))[[1, 0, 0], [2, 2, 1]]
    parameters = np.append(lengths, np.degrees(np.arccos(cosines)))
    return parameters, crystal.fractional * np.sign(np.linalg.det(crystal.lattice))


def format_structure(atoms: Atoms, serial: int) -> str:
    """Its keys and energy go along as JSON. ``serial`` keeps the names of a file's blocks distinct."""
    info = atoms.info | {key: value for key, value in results_of(atoms).items() if key == "energy"}
    name = str(info.get("id", ""))[:60] + (f"_{serial}" if serial > 1 or "id" not in info else "")
    text = as_json(info).replace(";", "\\u003b")
    folded = "\n".join(text[start : start + 1000] for start in range(0, len(text), 1000))
    return f"{format_block(name, Crystal.from_atoms(atoms))}{INFO_TAG}\n;{folded}\n;\n"


def format_block(name: str, crystal: Crystal, symmetry: Symmetry | None = None) -> str:
    """With a symmetry, its operations and the asymmetric unit; without, every atom in P1."""
    operations, listed = [gemmi.Op()], np.arange(len(crystal.numbers))
    if symmetry is not None:
        operations = [
            _operation(*pair) for pair in zip(symmetry.rotations, symmetry.translations, strict=True)
        ]
        listed = np.unique(symmetry.leaders)
    group = gemmi.find_spacegroup_by_ops(gemmi.GroupOps(operations))
    parameters, fractional = right_handed(crystal)
    lines = [
        f"data_{re.sub(r'[^!-~]', '_', name)}",
        f"_chemical_formula_sum '{re.sub('(?<=.)(?=[A-Z])', ' ', crystal.formula)}'",
        "_cell_formula_units_Z 1",
        *(f"{tag} {value:.8f}" for tag, value in zip(CELL_TAGS, parameters, strict=True)),
        f"_space_group_name_H-M_alt '{group.hm}'",
        f"_space_group_IT_number {group.number}",
        "loop_\n_space_group_symop_operation_xyz",
        *(f"'{operation.triplet()}'" for operation in operations),
        "loop_",
        *(
            f"_atom_site_{tag}"
            for tag in ("label", "type_symbol", "fract_x", "fract_y", "fract_z", "occupancy")
        ),
    ]
    for serial, (number, (x, y, z)) in enumerate(
        zip(crystal.numbers[listed].tolist(), fractional[listed].tolist(), strict=True), 1
    ):
        symbol = chemical_symbols[number]
        lines.append(f"{symbol}{serial} {symbol} {x:.10f} {y:.10f} {z:.10f} 1")
    return "\n".join(lines) + "\n"


def _operation(rotation: np.ndarray, translation: np.ndarray) -> gemmi.Op:
    operation = gemmi.Op()
    operation.rot = np.rint(rotation * gemmi.Op.DEN).astype(int).tolist()
    operation.tran = (np.rint(translation * gemmi.Op.DEN).astype(int) % gemmi.Op.DEN).tolist()
    return operation
