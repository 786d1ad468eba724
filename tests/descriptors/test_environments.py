from pathlib import Path

import numpy as np
import pytest
from ase import Atoms
from ase.build import bulk, molecule
from hypothesis import given
from hypothesis import strategies as st
from samples import arrays, cmcm_c24, diamond, disguised, graphite, perovskite, rattled
from scipy.spatial import ConvexHull, Voronoi

from lonsdale import LonsdaleError, read
from lonsdale.crystal.bonds import bond_graph
from lonsdale.crystal.element_data import ELECTRONEGATIVITY, MELTING_POINT, PROPERTIES, PROPERTY_NAMES
from lonsdale.crystal.voronoi import voronoi_faces
from lonsdale.descriptors import LocalEnvironments, VoronoiStatistics, springs


def methanol():
    atoms = molecule("CH3OH", cell=[[4.2, 0, 0], [0.5, 4.4, 0], [0.3, 0.4, 3.9]], pbc=True)
    atoms.wrap()
    return atoms


def named(descriptor, atoms):
    row = descriptor.fit_transform([atoms])[0]
    return dict(zip(descriptor.get_feature_names_out(), row, strict=True))


@pytest.mark.parametrize("descriptor", [LocalEnvironments(), VoronoiStatistics()])
@pytest.mark.parametrize(
    "atoms", [methanol(), rattled(cmcm_c24()), graphite(), perovskite(), bulk("Fe"), bulk("Ar")]
)
def test_no_cell_origin_or_order_changes_a_row(descriptor, atoms):
    rows = descriptor.fit_transform(
        [atoms, disguised(atoms, 0), disguised(atoms, 1), atoms.repeat((1, 3, 1))]
    )
    assert rows == pytest.approx(np.tile(rows[0], (4, 1)), rel=5e-4, abs=1e-4)


@given(st.integers(0, 999))
def test_voronoi_cells_are_those_of_qhull(seed):
    rng = np.random.default_rng(seed)
    atoms = Atoms(
        "C4",
        scaled_positions=rng.random((4, 3)),
        cell=np.diag(rng.uniform(3, 6, 3)) + rng.uniform(-0.7, 0.7, (3, 3)),
        pbc=True,
    )
    faces = voronoi_faces(arrays(atoms))
    diagram = Voronoi(atoms.repeat(5).positions)
    hulls = [
        ConvexHull(diagram.vertices[diagram.regions[diagram.point_region[62 * 4 + i]]]) for i in range(4)
    ]
    assert np.bincount(faces.atoms, faces.areas) == pytest.approx([hull.area for hull in hulls], rel=1e-4)
    assert (faces.areas @ faces.distances) / 6 == pytest.approx(atoms.get_volume(), rel=1e-4)


def test_the_voronoi_statistics_are_those_of_matminer():
    peer = pytest.importorskip("matminer.featurizers.structure")
    from pymatgen.io.ase import AseAtomsAdaptor

    atoms = rattled(perovskite(), 0.15)
    ours, structure = named(VoronoiStatistics(), atoms), AseAtomsAdaptor.get_structure(atoms)
    coordination = peer.SiteStatsFingerprint.from_preset("CoordinationNumber_ward-prb-2017").featurize(
        structure
    )
    assert [ours["coordination_mean"], ours["coordination_deviation"]] == pytest.approx(
        coordination[-2:], rel=1e-4
    )
    names = """relative_neighbour_distance_deviation relative_neighbour_distance_maximum relative_neighbour_distance_minimum
        distance_variation_minimum distance_variation_maximum distance_variation_range distance_variation_mean
        distance_variation_deviation relative_cell_volume_deviation""".split()
    assert [ours[name] for name in names] == pytest.approx(
        peer.StructuralHeterogeneity().featurize(structure), rel=1e-3
    )
    assert ours["packing_efficiency"] == pytest.approx(
        peer.MaximumPackingEfficiency().featurize(structure)[0], rel=1e-4
    )
    assert ours["chemical_ordering"] == pytest.approx(
        peer.ChemicalOrdering((1,)).featurize(structure)[0], rel=1e-3
    )


def test_close_packing_has_its_textbook_values():
    values = named(VoronoiStatistics(), bulk("Cu", cubic=True))
    assert (values["coordination_mean"], values["packing_efficiency"]) == pytest.approx(
        (12, np.pi / 18**0.5), rel=1e-4
    )
    assert (values["space_group"], values["point_group_order"], values["element_group_mean"]) == (225, 48, 11)


def test_the_element_data_are_those_of_pymatgen():
    element = pytest.importorskip("pymatgen.core").Element.from_Z
    numbers = [z for z in range(1, 95) if z not in (2, 10, 18)]
    assert ELECTRONEGATIVITY[numbers] == pytest.approx([element(z).X for z in numbers], abs=0.21)
    assert MELTING_POINT[numbers] == pytest.approx([element(z).melting_point for z in numbers], rel=0.08)
    outside_f = [z for z in range(1, 89) if not 57 <= z <= 71]
    assert PROPERTIES[outside_f, PROPERTY_NAMES.index("group")].tolist() == [
        element(z).group for z in outside_f
    ]


def test_the_spring_tensor_is_that_of_straining_the_springs():
    """Diamond's three constants, from the closed forms for stretching and bending springs."""
    crystal = arrays(diamond())
    graph, a = bond_graph(crystal), crystal.lattice[0, 0]
    ends = crystal.fractional[graph.others] + graph.shifts - crystal.fractional.repeat(4, axis=0)
    tensor = springs.spring_tensor(*graph, ends @ crystal.lattice, np.full(8, 0.76)) / crystal.volume
    bond = a * 3**0.5 / 4
    stretch, bend = springs._STRETCH * (1.52 / bond) ** 6, springs._BEND / bond**2
    # Musgrave and Pople, Proc. R. Soc. A 268, 474 (1962).
    expected = np.array(
        [stretch + 12 * bend, stretch - 6 * bend, 18 * stretch * bend / (stretch + 8 * bend)]
    ) / (3 * a)
    assert tensor[[0, 0, 3], [0, 1, 3]] == pytest.approx(expected, rel=1e-3)


def test_the_lattice_energy_feature_sums_over_other_molecules_only():
    from ase.neighborlist import neighbor_list

    atoms = molecule("N2", cell=[3.9, 4.1, 4.6], pbc=True)
    distances = neighbor_list("d", atoms, 25.0)
    distances = distances[distances > 1.5]
    expected = (254531 * np.exp(-3.78 * distances) - 1378 / distances**6).sum() / 2 / len(atoms)
    assert named(LocalEnvironments(), atoms)["lattice_energy_1"] == pytest.approx(expected, rel=0.02)


def test_what_a_descriptor_cannot_take_is_named():
    with pytest.raises(LonsdaleError, match="fitted without Si"):
        LocalEnvironments().fit([diamond()]).transform([bulk("Si")])
    with pytest.raises(LonsdaleError, match="not periodic"):
        VoronoiStatistics().transform([molecule("CH4")])


def test_nets_in_which_one_strain_converges_long_before_the_rest():
    structures = read(Path(__file__).with_name("floppy.extxyz"))
    descriptor = LocalEnvironments().fit(structures)
    shear = list(descriptor.get_feature_names_out()).index("spring_shear_1")
    shaken = [rattled(atoms, 1e-4) for atoms in structures]
    exact, near = (descriptor.transform(group)[:, shear] for group in (structures, shaken))
    assert exact == pytest.approx(near, rel=0.03)
