import gemmi
import numpy as np
import pytest
import spglib
from ase.spacegroup import crystal as from_wyckoff
from samples import arrays, disguised

from lonsdale.crystal.supercells import n_cells, smallest_supercell, supercell_of
from lonsdale.crystal.symmetry import space_group, standardize
from lonsdale.crystal.zone import band_path, irreducible_mesh, mesh_size

CELLS = {
    "triclinic": [5, 6, 7, 80, 100, 110],
    "monoclinic": [9, 6, 7, 90, 105, 90],
    "orthorhombic": [11, 6, 8, 90, 90, 90],
    "tetragonal": [7, 7, 12, 90, 90, 90],
    "trigonal": [7, 7, 15, 90, 90, 120],
    "hexagonal": [7, 7, 9, 90, 90, 120],
    "cubic": [12, 12, 12, 90, 90, 90],
}
# Every Bravais lattice, the A-centred one too.
GROUPS = [1, 2, 4, 9, 12, 19, 38, 43, 46, 63, 76, 82, 146, 148, 161, 173, 196, 198, 199]


def standard_of(number):
    cell = CELLS[gemmi.find_spacegroup_by_number(number).crystal_system_str()]
    sites = [(0.11, 0.23, 0.37), (0.42, 0.07, 0.19), (0.29, 0.61, 0.03)]
    return standardize(arrays(disguised(from_wyckoff("CNO", sites, spacegroup=number, cellpar=cell), number)))


@pytest.mark.parametrize("number", GROUPS)
def test_the_primitive_cell_keeps_the_crystal_and_its_group(number):
    standard = standard_of(number)
    crystal, symmetry = standard.primitive()
    assert space_group(crystal) == (number, space_group(standard.crystal).symbol, len(symmetry.rotations))
    assert crystal.density == pytest.approx(standard.crystal.density)
    moved = crystal.fractional @ symmetry.rotations.mT + symmetry.translations[:, None]
    apart = moved - crystal.fractional[symmetry.images]
    assert apart == pytest.approx(apart.round(), abs=1e-8)

    conventional = np.linalg.inv(standard.primitive_basis).round().astype(int)
    multiples = smallest_supercell(crystal.lattice, conventional, symmetry.rotations, 10.0)
    supercell = supercell_of(crystal, multiples)
    assert len(supercell.numbers) == n_cells(multiples) * len(crystal.numbers)
    assert np.linalg.norm(spglib.niggli_reduce(supercell.lattice), axis=1).min() >= 10
    assert supercell.to_atoms().get_all_distances(mic=True)[0, 1:].min() > 0.1


@pytest.mark.parametrize("number", GROUPS)
def test_the_irreducible_mesh_is_that_of_spglib(number):
    crystal, symmetry = standard_of(number).primitive()
    size = mesh_size(crystal.lattice, 0.25, symmetry.rotations)
    points, weights = irreducible_mesh(size, symmetry.rotations)
    mapping, _ = spglib.get_ir_reciprocal_mesh(size, tuple(crystal))
    assert sorted(weights) == sorted(np.unique(mapping, return_counts=True)[1])
    assert not points[0].any()

    path = band_path(crystal, 0.05)
    assert "Γ" in path.labels
    assert np.diff(path.distances).min() >= 0 and np.diff(path.distances).max() <= 0.05
