import numpy as np
import pytest
from ase.optimize import BFGS
from samples import arrays, diamond, lonsdaleite, stacked

from lonsdale import Calculator
from lonsdale.crystal.symmetry import Symmetry, standardize
from lonsdale.optimizer.relaxation import goal_at, relax_one
from lonsdale.properties.harmonic import UNIT_STRAINS, harmonic_response
from lonsdale.properties.moduli import hill_moduli
from lonsdale.units import GPA


def relaxed(engine, atoms, pressure=0):
    standard = standardize(arrays(atoms))
    goal = goal_at(pressure, 1e-4, 1e-3)
    return relax_one(engine, standard.symmetry.orbits(standard.crystal), goal).crystal, standard.symmetry


@pytest.mark.parametrize(("atoms", "pressure"), [(diamond(), 0), (lonsdaleite(), 0), (lonsdaleite(), 60)])
def test_the_tensor_is_that_of_straining_and_relaxing_the_ions(carbon, atoms, pressure):
    crystal, symmetry = relaxed(carbon, atoms, pressure)

    def stress(strain):
        strained = crystal.strained(strain).to_atoms()
        strained.calc = Calculator()
        BFGS(strained, logfile=None).run(fmax=1e-4)
        return strained.get_stress() / GPA

    expected = np.array([(stress(0.002 * unit) - stress(-0.002 * unit)) / 0.004 for unit in UNIT_STRAINS])
    expected = (expected + expected.T) / 2  # as the true tensor is; finite steps leave it a little off
    assert harmonic_response(carbon, crystal, symmetry).elastic == pytest.approx(expected, abs=1.5)


def test_symmetry_does_not_change_the_force_constants(carbon):
    crystal, symmetry = relaxed(carbon, stacked("ABABCBCAC"))
    trivial = Symmetry(np.eye(3)[None], np.zeros((1, 3)), np.arange(len(crystal.numbers))[None])
    fast, plain = (harmonic_response(carbon, crystal, group) for group in (symmetry, trivial))
    assert fast.stiffnesses == pytest.approx(plain.stiffnesses, abs=0.05)


def test_the_built_in_potential_gives_diamond_the_stiffness_of_pbe(carbon):
    elastic = harmonic_response(carbon, *relaxed(carbon, diamond())).elastic
    assert elastic[[0, 0, 3], [0, 1, 3]] == pytest.approx([1044, 122, 558], rel=0.1, abs=40)


def test_hill_moduli_are_those_of_pymatgen():
    elasticity = pytest.importorskip("pymatgen.analysis.elasticity")
    root = np.random.default_rng(0).normal(0, 6, (6, 6))
    elastic = root @ root.T + 200 * np.eye(6)
    peer = elasticity.ElasticTensor.from_voigt(elastic)
    bulk, shear, youngs = hill_moduli(elastic)
    assert (bulk, shear) == pytest.approx((peer.k_vrh, peer.g_vrh))
    assert 1 / youngs == pytest.approx(1 / (3 * shear) + 1 / (9 * bulk))
