import numpy as np
import pytest
import spglib
from ase.build import bulk
from ase.neighborlist import neighbor_list
from samples import arrays, diamond, lonsdaleite, perovskite

from lonsdale.crystal.identity import identify
from lonsdale.crystal.subgroups import descend, random_supercell
from lonsdale.crystal.symmetry import standardize
from lonsdale.crystal.wyckoff import Sites, expand
from lonsdale.exploration.draws import fill_with_draws
from lonsdale.exploration.mutation import mutated, rewired
from lonsdale.exploration.nets import is_tetrahedral, tighten
from lonsdale.exploration.space import make_space, read_blocks
from lonsdale.optimizer.relaxation import goal_at, relax_batch


def space_of(formula, most=24):
    return make_space(read_blocks(formula), (1, most), 0)


def order_of(crystal):
    return len(spglib.get_symmetry(tuple(crystal), 1e-5)["rotations"])


def spring_strain(atoms, bond):
    """The formula of docs/methods.md, on ASE's neighbours."""
    centres, vectors = neighbor_list("iD", atoms, 1.3 * bond)
    assert (np.bincount(centres) == 4).all()
    lengths = np.linalg.norm(vectors, axis=1)
    units = (vectors / lengths[:, None]).reshape(-1, 4, 3)
    cosines = (units @ units.mT)[:, *np.triu_indices(4, 1)]
    return (15 * ((lengths / bond - 1) ** 2).sum() + 1.7 * ((cosines + 1 / 3) ** 2).sum()) / len(atoms)


@pytest.mark.parametrize("formula", ["C", "BN"])
def test_tightened_nets_are_minima_of_their_springs(formula):
    space, sites = space_of(formula), Sites.empty(4000, 24)
    fill_with_draws(sites, space, np.arange(4000))
    strains = tighten(batch := expand(sites), space)
    kept = np.flatnonzero(np.isfinite(strains))
    assert len(kept) > 15
    for index in kept[np.argsort(-strains[kept])][:15]:
        atoms = batch.crystal(index).to_atoms()
        assert spring_strain(atoms, 1.015 * space.bond) == pytest.approx(strains[index], abs=1e-5)
        first, second = neighbor_list("ij", atoms, 1.3 * space.bond)
        assert formula == "C" or (atoms.numbers[first] != atoms.numbers[second]).all()
        for scale in 0.99, 1.01:
            other = atoms.copy()
            other.set_cell(scale * atoms.cell, scale_atoms=True)
            assert spring_strain(other, 1.015 * space.bond) > strains[index]


def test_which_formulas_are_tetrahedral():
    formulas = ["C", "Si", "SiC", "BN", "GaAs", "ZnS", "BC2N", "SiO2", "TiC", "MgO", "Cu", "B-N"]
    assert [is_tetrahedral(space_of(formula)) for formula in formulas] == [True] * 7 + [False] * 5


def test_a_descent_gives_a_group_of_the_supercell():
    rng, orders = np.random.default_rng(0), set()
    for atoms in [diamond(), lonsdaleite(), perovskite()] * 15:
        crystal, symmetry = standardize(arrays(atoms)).primitive()
        n_cells = int(rng.integers(1, 7))
        supercell, part = descend(crystal, symmetry, random_supercell(n_cells, rng), 4, rng)
        assert len(supercell.numbers) == n_cells * len(crystal.numbers)
        images = supercell.fractional @ part.rotations.mT + part.translations[:, None]
        assert abs((images - supercell.fractional[part.images] + 0.5) % 1 - 0.5).max() < 1e-8
        assert len(np.unique(part.rotations, axis=0)) == len(part.rotations)
        orders.add(len(part.rotations))
    assert len(orders) > 3


def test_children_keep_the_formula_and_some_symmetry():
    rng, space = np.random.default_rng(1), space_of("SrTiO3", 20)
    parent = standardize(arrays(perovskite())).primitive()
    children = [child for child in (mutated(*parent, space, rng) for _ in range(40)) if child]
    assert len(children) > 30
    for child in children:
        crystal = child.crystal(0)
        assert len(crystal.numbers) <= 20
        assert np.bincount(crystal.numbers)[[38, 22, 8]].tolist() == [
            len(crystal.numbers) // 5 * n for n in (1, 1, 3)
        ]
        assert order_of(crystal) >= np.bincount(child.leaders[0]).max()


def test_bond_switches_turn_diamond_into_other_nets():
    rng, space = np.random.default_rng(2), space_of("Si")
    parent = standardize(arrays(bulk("Si"))).primitive()
    children = [child.crystal(0) for child in (rewired(*parent, space, rng) for _ in range(80)) if child]
    families = {identify(child).family for child in children}
    assert len(families) > 8 and identify(parent[0]).family not in families


def test_stopping_the_hopeless_saves_steps_and_loses_little(carbon):
    sites = Sites.empty(600, 32)
    fill_with_draws(sites, space_of("C", 32), np.arange(600))
    full = relax_batch(carbon, expand(sites), goal_at(0))
    stopped = relax_batch(carbon, expand(sites), goal_at(0), np.full(600, 0.47))
    assert stopped.steps.sum() < 0.5 * full.steps.sum()
    assert (stopped.enthalpies < 0.47).sum() > 0.7 * (full.enthalpies < 0.47).sum() > 20
