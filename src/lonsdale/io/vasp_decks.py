"""VASP's input files for the calculations of Tong et al., Front. Phys. 15, 63501 (2020)."""

from typing import Any

from lonsdale.arrays import Floats
from lonsdale.crystal.cell import Crystal
from lonsdale.crystal.elements import MAGNETIC
from lonsdale.crystal.zone import mesh_size, special_segments
from lonsdale.io.poscar import format_structure
from lonsdale.io.text import format_vector

_SPACING, _HYBRID_SPACING = 0.2, 0.35  # 1/Å; the paper gives none
_POINTS_ON_A_SEGMENT = 15
_COMMON = {
    "GGA": "PE",
    "ENCUT": 900,
    "PREC": "Accurate",
    "EDIFF": "1E-5",
    "ISMEAR": 0,
    "SIGMA": 0.05,
    "LASPH": ".TRUE.",
}
_FINE = {"EDIFF": "1E-7"}  # differences of forces need more than the paper's threshold
_RUN = """#!/bin/sh
# Put a POTCAR here (PAW PBE, for {elements} in that order), then: VASP="mpirun vasp_std" sh run.sh
# The bands need VASP 6.3 or later.
set -e
for step in relax elastic bands-pbe bands-hse06; do
  cp POTCAR $step/
  [ $step = relax ] || cp relax/CONTCAR $step/POSCAR
  (cd $step && ${{VASP:-vasp_std}})
done
"""


def vasp_files(name: str, primitive: Crystal, rotations: Floats, pressure: float) -> dict[str, str]:
    """Their text by relative path. The atoms of each element must come together; ``pressure`` is in GPa."""
    atoms, (segments, special) = primitive.to_atoms(), special_segments(primitive)
    atoms.info["id"] = name
    squeeze = {"PSTRESS": f"{10 * pressure:g}"} if pressure else {}  # kbar
    moments = " ".join("4" if number in MAGNETIC else "0" for number in atoms.numbers)
    spin = {"ISPIN": 2, "MAGMOM": moments} if "4" in moments else {}
    steps: dict[str, dict[str, Any]] = {
        "relax": {"IBRION": 2, "ISIF": 3, "NSW": 200, "EDIFFG": -0.05, **squeeze},
        "elastic": {"IBRION": 6, "ISIF": 3, "NSW": 1, "NFREE": 2, "POTIM": 0.015, **_FINE},
        "bands-pbe": {},
        "bands-hse06": {"LHFCALC": ".TRUE.", "HFSCREEN": 0.2, "ALGO": "Damped", "TIME": 0.4, "HFRCUT": -1},
    }
    ends = (f"{format_vector(special[end].tolist())} {end}\n" for segment in segments for end in segment)
    path = f"Band path\n{_POINTS_ON_A_SEGMENT}\nLine-mode\nReciprocal\n{''.join(ends)}"
    files = {"run.sh": _RUN.format(elements=" ".join(dict.fromkeys(atoms.symbols)))}
    for step, tags in steps.items():
        size = mesh_size(primitive.lattice, _HYBRID_SPACING if "LHFCALC" in tags else _SPACING, rotations)
        files[f"{step}/POSCAR"] = format_structure(atoms)
        files[f"{step}/INCAR"] = "".join(
            f"{tag} = {value}\n" for tag, value in (_COMMON | spin | tags).items()
        )
        files[f"{step}/KPOINTS"] = "Mesh\n0\nGamma\n{} {} {}\n".format(*size)
        if step.startswith("bands"):
            files[f"{step}/KPOINTS_OPT"] = path
    return files
