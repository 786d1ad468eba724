import numpy as np
import pytest
import spglib
from ase.neighborlist import neighbor_list

from lonsdale.crystal.wyckoff import Sites, expand, wyckoff_table
from lonsdale.exploration.draws import fill_with_draws
from lonsdale.exploration.space import make_space, read_blocks


def drawn(space, count, first_seed=0):
    sites = Sites.empty(count, space.max_atoms)
    fill_with_draws(sites, space, first_seed + np.arange(count))
    return sites, expand(sites)


def test_spglib_finds_the_group_of_a_draw_in_all_230():
    sites, batch = drawn(make_space([{6: 1, 14: 1}], (100, 400), 0), 3000)
    found = set()
    for index in np.argsort(-sites.counts):
        if sites.groups[index] not in found:
            number = spglib.get_symmetry_dataset(tuple(batch.crystal(index)), 1e-5).number
            found |= {number} & {sites.groups[index]}
    assert found == set(range(1, 231))


@pytest.mark.parametrize(
    ("formula", "atoms"), [({6: 1}, (1, 40)), ({8: 3, 22: 1, 38: 1}, (10, 30)), ({1: 10, 57: 1}, (11, 44))]
)
def test_draws_have_the_formula_the_size_and_room(formula, atoms):
    space = make_space([formula], atoms, 0)
    sites, batch = drawn(space, 150)
    for index in range(150):
        crystal = batch.crystal(index)
        units = np.bincount(crystal.numbers)[list(formula)] / list(formula.values())
        assert len(set(units)) == 1
        assert atoms[0] <= len(crystal.numbers) * wyckoff_table().centrings[sites.groups[index]] <= atoms[1]
        i, j, distances = neighbor_list(
            "ijd", crystal.to_atoms(), space.closest[np.ix_(space.numbers, space.numbers)].max()
        )
        assert (distances > space.closest[crystal.numbers[i], crystal.numbers[j]] - 1e-9).all()


def test_low_symmetry_and_short_axes_are_drawn():
    sites, _ = drawn(make_space([{6: 1}], (1, 40), 0), 3000)
    assert np.mean(sites.groups <= 2) > 0.025
    monoclinic = (sites.groups > 2) & (sites.groups <= 15)
    conventional = np.linalg.inv(wyckoff_table().to_primitive[sites.groups]) @ sites.lattices
    assert monoclinic.mean() > 0.08
    assert np.mean(np.linalg.norm(conventional[monoclinic, 1], axis=1) < 2.75) > 0.15


def test_a_draw_depends_only_on_its_own_seed():
    space = make_space([{6: 1}], (1, 40), 0)
    (_, many), (_, few) = drawn(space, 20), drawn(space, 5, first_seed=15)
    assert np.array_equal(many.fractional[15:], few.fractional)


def test_a_variable_composition_mixes_whole_blocks_and_draws_the_pure_ones():
    space = make_space(read_blocks("MgO-SiO2"), (1, 20), 0)
    _, batch = drawn(space, 300)
    counts = np.array([np.bincount(batch.crystal(i).numbers, minlength=15)[[12, 14, 8]] for i in range(300)])
    assert (counts[:, 2] == counts[:, 0] + 2 * counts[:, 1]).all()
    shares = space.shares_of(batch.numbers)
    assert shares[:, 0] == pytest.approx(2 * counts[:, 0] / counts.sum(axis=1))
    assert {0.0, 0.4, 1.0} <= set(shares[:, 0].round(6))
