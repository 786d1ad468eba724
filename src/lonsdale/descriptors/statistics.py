"""Density, symmetry, composition and Voronoi statistics: Ward et al., Phys. Rev. B 96, 024104 (2017)."""

from functools import cache
from typing import Any

import gemmi
import numpy as np
from ase import Atoms

from lonsdale.arrays import Floats
from lonsdale.crystal.cell import Crystal
from lonsdale.crystal.element_data import ELECTRONEGATIVITY, PROPERTIES, PROPERTY_NAMES
from lonsdale.crystal.elements import RADII
from lonsdale.crystal.symmetry import space_group
from lonsdale.crystal.voronoi import voronoi_faces
from lonsdale.descriptors.base import Descriptor, crystal_of

_STATISTICS = ("minimum", "maximum", "range", "mean", "deviation")
_NORMS = (2, 3, 5, 7, 10)
_SYSTEMS = ("cubic", "hexagonal", "trigonal", "tetragonal", "orthorhombic", "monoclinic", "triclinic")
_SHELLS = [PROPERTY_NAMES.index(f"{letter}_electrons") for letter in "spdf"]


class VoronoiStatistics(Descriptor):
    """The carbon paper's descriptors. `get_feature_names_out` names the columns."""

    def describe(self, atoms: Atoms) -> Floats:
        return np.concatenate([np.ravel(values) for values in _features(crystal_of(atoms)).values()])

    def get_feature_names_out(self, input_features: object = None) -> Any:
        return np.array(_names(), object)


@cache
def _names() -> list[str]:
    endings = {
        1: [""],
        4: [f"_{letter}" for letter in "spdf"],
        len(_STATISTICS): [f"_{name}" for name in _STATISTICS],
        len(_STATISTICS) * len(PROPERTY_NAMES): [
            f"_{p}_{name}" for name in _STATISTICS for p in PROPERTY_NAMES
        ],
    }
    sample = _features(Crystal.of(3 * np.eye(3), np.zeros(3), [6]))
    return [name + ending for name, values in sample.items() for ending in endings[np.size(values)]]


def _summary(values: Floats) -> Floats:
    """`_STATISTICS` over the atoms, which are the first axis. The deviation is the mean absolute one."""
    low, high, mean = values.min(axis=0), values.max(axis=0), values.mean(axis=0)
    return np.array([low, high, high - low, mean, abs(values - mean).mean(axis=0)])


def _features(crystal: Crystal) -> dict[str, Any]:
    numbers, volume, n_atoms = crystal.numbers, crystal.volume, len(crystal.numbers)
    group = space_group(crystal)
    entry = gemmi.find_spacegroup_by_number(group.number)
    order = len(entry.operations().sym_ops)
    elements, kinds, counts = np.unique(numbers, return_inverse=True, return_counts=True)
    shares, properties = counts / n_atoms, PROPERTIES[numbers]
    ionicity = 1 - np.exp(-0.25 * np.subtract.outer(*[ELECTRONEGATIVITY[elements]] * 2) ** 2)

    atoms, others, distances, areas = voronoi_faces(crystal)

    def summed(values: Floats) -> Floats:
        return np.asarray(np.bincount(atoms, values, n_atoms), float)

    weights = areas / summed(areas)[atoms]
    lengths, volumes = summed(weights * distances), summed(areas * distances / 6)
    nearest = np.full(n_atoms, np.inf)
    np.minimum.at(nearest, atoms, distances)
    # (n_atoms, n_elements) how much of each cell's surface faces each element
    facing = np.bincount(atoms * len(elements) + kinds[others], weights, n_atoms * len(elements)).reshape(
        n_atoms, -1
    )
    return {
        "density_g_cm3": crystal.density,
        "volume_A3_atom": volume / n_atoms,
        "primitive_volume_A3": volume * order / group.n_operations,
        "packing_fraction": 4 * np.pi / 3 * (RADII[numbers] ** 3).sum() / volume,
        "space_group": group.number,
        "crystal_system": 1 + _SYSTEMS.index(entry.crystal_system_str()),
        "is_centrosymmetric": entry.is_centrosymmetric(),
        "point_group_order": order,
        "coordination": _summary(1 / summed(weights**2)),
        "neighbour_distance": _summary(lengths),
        "nearest_distance": _summary(nearest),
        "relative_neighbour_distance": _summary(lengths / lengths.mean()),
        "distance_variation": _summary(summed(weights * abs(distances - lengths[atoms])) / lengths),
        "relative_cell_volume": _summary(volumes / volumes.mean()),
        "packing_efficiency": np.pi / 6 * (nearest**3).sum() / volume,
        "chemical_ordering": abs(1 - facing / shares).mean(),
        "difference": _summary(
            (facing[..., None] * abs(PROPERTIES[elements] - properties[:, None])).sum(axis=1)
        ),
        "n_elements": len(elements),
        **{f"stoichiometry_{power}_norm": (shares**power).sum() ** (1 / power) for power in _NORMS},
        "element": _summary(properties),
        "share_of_electrons": properties[:, _SHELLS].sum(axis=0) / properties[:, _SHELLS].sum(),
        "greatest_ionicity": ionicity.max(),
        "mean_ionicity": shares @ ionicity @ shares / 2,
    }
