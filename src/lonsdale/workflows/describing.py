"""`info` and `molecules`: what a structure is."""

from collections.abc import Iterator
from functools import cached_property
from os import PathLike
from typing import Any

import numpy as np
from ase import Atoms

from lonsdale.crystal.cell import Crystal
from lonsdale.crystal.molecules import Makeup
from lonsdale.crystal.symmetry import Group, space_group
from lonsdale.errors import LonsdaleError
from lonsdale.io.cif_writing import right_handed
from lonsdale.io.reading import Sources
from lonsdale.io.text import results_of
from lonsdale.workflows.batches import Batch
from lonsdale.workflows.converting import labelled, read

MAX_SYMMETRY_ATOMS = 20_000  # the search for symmetry is quadratic in the atoms


class Facts:
    """What follows from a structure's geometry, each worked out when first asked for."""

    def __init__(self, atoms: Atoms) -> None:
        self.crystal = Crystal.from_atoms(atoms)

    @cached_property
    def makeup(self) -> Makeup:
        return Makeup(self.crystal)

    @cached_property
    def group(self) -> Group | None:
        return space_group(self.crystal) if len(self.crystal.numbers) <= MAX_SYMMETRY_ATOMS else None

    @property
    def z_prime(self) -> float | None:
        """Formula units in the asymmetric unit: a half for a molecule on a centre of inversion."""
        units = self.makeup.formula_units
        return round(units / self.group.n_operations, 6) if units and self.group else None


def info(
    files: Sources, *, labels: str | PathLike[str] | None = None, check: bool = True
) -> list[dict[str, Any]]:
    """A description of each structure, followed by its file's own keys. None means unknown."""
    batch = Batch[dict[str, Any]](descriptions(files, labels, check))
    return batch.finish(list(batch))


def descriptions(
    files: Sources, labels: str | PathLike[str] | None, check: bool
) -> Iterator[dict[str, Any] | LonsdaleError]:
    for item in labelled(files, labels, check):
        try:
            yield item if isinstance(item, LonsdaleError) else _describe(item)
        except LonsdaleError as error:
            yield LonsdaleError(f"{item.info['id']}: {error}")


def _describe(atoms: Atoms) -> dict[str, Any]:
    facts = Facts(atoms)
    crystal, group, makeup = facts.crystal, facts.group, facts.makeup
    parameters = right_handed(crystal)[0].round(6).tolist()
    description = {
        "id": atoms.info["id"],
        "formula": crystal.formula,
        "n_atoms": len(atoms),
        "volume_A3": round(crystal.volume, 6),
        "space_group": group and group.number,
        "space_group_symbol": group and group.symbol,
        "density_g_cm3": round(crystal.density, 6),
        "lengths_A": parameters[:3],
        "angles_deg": parameters[3:],
        "Z": makeup.formula_units,
        "Z_prime": facts.z_prime,
        "is_polymer": makeup.is_polymer,
        "has_ions": makeup.has_ions,
        "components": [
            {
                "formula": kind.formula,
                "count": kind.copies,
                "dimensions": kind.dimensions,
                "charge": lewis and lewis.charge,
                "is_zwitterion": lewis and lewis.is_zwitterion,
            }
            for kind, lewis in zip(makeup.species, makeup.lewis, strict=True)
        ],
    }
    own = atoms.info | {key: value for key, value in results_of(atoms).items() if key == "energy"}
    for key, value in own.items():
        name = f"stated_{key}" if key in description else key
        if key != "id":
            description[name] = value.tolist() if isinstance(value, np.ndarray | np.generic) else value
    return description


def molecules(atoms: Atoms) -> list[Atoms]:
    """A cell's molecules and ions, each in one piece. ``arrays["index"]`` has its atoms' places."""
    (atoms,) = read(atoms)
    makeup = Facts(atoms).makeup
    if makeup.is_polymer:
        raise LonsdaleError(f"{atoms.info['id']}: it is a polymer, whose bonds run on through the crystal")
    order = np.argsort(makeup.parts.labels, kind="stable")
    found = []
    for members in np.split(order, np.bincount(makeup.parts.labels).cumsum()[:-1]):
        found.append(Atoms(atoms.numbers[members], positions=makeup.whole_positions[members]))
        found[-1].arrays["index"] = members
    return found
