from itertools import combinations

import numpy as np
import pytest
from ase import Atoms
from ase.build import bulk
from samples import (
    arrays,
    diamond,
    disguised,
    graphite,
    lonsdaleite,
    named_allotropes,
    perovskite,
    rattled,
    stacked,
)

from lonsdale.crystal.bonds import bond_graph, connectivity
from lonsdale.crystal.identity import identify
from lonsdale.crystal.known import name_of
from lonsdale.crystal.symmetry import standardize

CHAIN = Atoms("C2", [(0, 0, 0), (0, 0, 1.25)], cell=[4, 4, 2.6], pbc=True)
CRYSTALS = {
    "diamond": diamond(),
    "lonsdaleite": lonsdaleite(),
    "4H": stacked("ABCB"),
    "6H": stacked("ABCACB"),
    "graphite": graphite(),
    "chain": CHAIN,
    "perovskite": perovskite(),
    "zincblende": bulk("SiC", "zincblende", 4.36),
    "wurtzite": bulk("SiC", "wurtzite", 3.08, c=5.04),
    **{f"copper {letters}": stacked(letters, "Cu", 2.55, [0]) for letters in ("ABC", "AB", "ABCB", "ABCACB")},
}


@pytest.mark.parametrize("name", CRYSTALS)
@pytest.mark.parametrize("seed", range(4))
def test_identity_ignores_cell_origin_order_and_noise(name, seed):
    other = rattled(disguised(CRYSTALS[name], seed), 0.002)
    assert identify(arrays(CRYSTALS[name])).matches(identify(arrays(other)))


@pytest.mark.parametrize("name", CRYSTALS)
def test_symmetry_only_saves_time(name):
    standard = standardize(arrays(CRYSTALS[name]))
    assert identify(standard.crystal, standard.symmetry.leaders).matches(identify(standard.crystal))


def test_polytypes_stay_apart():
    identities = {name: identify(arrays(atoms)) for name, atoms in CRYSTALS.items()}
    assert [
        pair for pair in combinations(identities, 2) if identities[pair[0]].matches(identities[pair[1]])
    ] == []


def test_names():
    names = [name_of(identify(arrays(CRYSTALS[key]))) for key in ("diamond", "6H", "graphite", "zincblende")]
    assert names == ["diamond", "6H-diamond", "graphite", ""]


def test_the_published_allotropes_get_their_names():
    for name, atoms in named_allotropes().items():
        assert name_of(identify(arrays(disguised(atoms, 1)))) == name


@pytest.mark.parametrize(
    ("atoms", "expected"),
    [(diamond(), (3, True)), (graphite(), (2, False)), (CHAIN, (1, False)), (bulk("Ar"), (0, False))],
)
def test_dimensions(atoms, expected):
    assert connectivity(bond_graph(arrays(disguised(atoms, 2)))) == expected


def test_two_interpenetrating_nets_are_not_one():
    # Cuprite's two frameworks. With N on the linear site, the bonds are those of its Cu–O.
    corners = np.array([(1, 1, 1), (3, 3, 1), (3, 1, 3), (1, 3, 3)]) / 4
    atoms = Atoms("C2N4", scaled_positions=[(0, 0, 0), (0.5, 0.5, 0.5), *corners], cell=[3.4] * 3, pbc=True)
    assert connectivity(bond_graph(arrays(atoms))) == (3, False)
