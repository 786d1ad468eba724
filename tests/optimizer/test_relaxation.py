import numpy as np
import pytest
from ase.build import bulk
from ase.calculators.emt import EMT
from ase.constraints import FixAtoms, FixScaled
from ase.filters import FrechetCellFilter
from ase.optimize import BFGS
from samples import arrays, diamond, disguised, graphite, lonsdaleite, named_allotropes, rattled, stacked

import lonsdale
from lonsdale.crystal.identity import identify
from lonsdale.crystal.orbits import Orbits
from lonsdale.crystal.symmetry import standardize
from lonsdale.crystal.wyckoff import Sites, expand
from lonsdale.engines.ase_engine import AseEngine
from lonsdale.engines.frames import labelled
from lonsdale.exploration.draws import fill_with_draws
from lonsdale.exploration.space import make_space
from lonsdale.optimizer.relaxation import goal_at, relax_batch
from lonsdale.optimizer.stepper import CONVERGED, ENTHALPY, RUNNING, STEPS, advance, begin
from lonsdale.units import GPA


@pytest.mark.parametrize("pressure", [0, 80])
def test_the_asymmetric_unit_converges_the_whole_crystal(carbon, pressure):
    sites = Sites.empty(300, 40)
    fill_with_draws(sites, make_space([{6: 1}], (1, 40), pressure), np.arange(300))
    batch = expand(sites)
    outcomes = relax_batch(carbon, batch, goal_at(pressure))
    converged = np.flatnonzero(outcomes.statuses == CONVERGED)
    assert len(converged) > 290
    for index in converged:
        frame = labelled(carbon, crystal := batch.crystal(index))
        assert np.linalg.norm(frame.forces, axis=1).max() < 0.0101
        assert frame.virial / crystal.volume / GPA == pytest.approx(-pressure * np.eye(3), abs=0.101)
        enthalpy = (frame.energy + pressure * GPA * crystal.volume) / len(crystal.numbers)
        assert outcomes.enthalpies[index] == pytest.approx(enthalpy, abs=2e-5)


@pytest.mark.parametrize("pressure", [0, 50])
def test_relax_ends_where_ase_does(pressure):
    start = rattled(disguised(lonsdaleite(), 3), 0.08)
    (ours,) = lonsdale.relax(start, pressure=pressure)
    start.calc = lonsdale.Calculator()
    BFGS(FrechetCellFilter(start, scalar_pressure=pressure * GPA), logfile=None).run(fmax=0.002)
    assert ours.get_volume() == pytest.approx(start.get_volume(), rel=1e-3)
    enthalpy = (start.get_potential_energy() + pressure * GPA * start.get_volume()) / len(start)
    assert ours.info["enthalpy_eV_atom"] == pytest.approx(enthalpy, abs=1e-4)


def test_the_python_loop_takes_the_compiled_loops_steps(carbon):
    standard = standardize(arrays(lonsdaleite()).strained(np.diag([0.05, 0.05, -0.04])))
    compiled, python = (
        relax_batch(engine, standard.symmetry.orbits(standard.crystal), goal_at(10))
        for engine in (carbon, AseEngine("lonsdale:Calculator"))
    )
    assert compiled.steps == python.steps
    assert compiled.enthalpies == pytest.approx(python.enthalpies, abs=1e-5)


def test_any_ase_calculator_relaxes():
    (copper,) = lonsdale.relax(rattled(bulk("Cu", a=3.8, cubic=True)), calculator="ase.calculators.emt:EMT")
    copper.calc = EMT()
    assert abs(copper.get_stress()).max() < 0.1 * GPA
    assert abs(copper.get_forces()).max() < 0.01


def test_a_large_cell_relaxes_to_the_perfect_crystal():
    small, large = lonsdale.relax([diamond(), rattled(diamond().repeat(5), 0.08)])
    assert large.info["enthalpy_eV_atom"] == pytest.approx(small.info["enthalpy_eV_atom"], abs=1e-4)


def test_the_named_allotropes_keep_their_nets():
    starts = list(named_allotropes().values())
    for start, end in zip(starts, lonsdale.relax(starts), strict=True):
        assert identify(arrays(end)).family == identify(arrays(start)).family, start.info["name"]


def test_fixed_atoms_stay_and_labels_are_kept():
    atoms = rattled(diamond(), 0.1)
    atoms.set_constraint([FixAtoms([0, 1]), FixScaled(2, (True, False, False))])
    atoms.info |= {"gap_eV": 4.1, "density_g_cm3": 3.5}
    (relaxed,) = lonsdale.relax(atoms)
    moved = abs(relaxed.get_scaled_positions(wrap=False) - atoms.get_scaled_positions(wrap=False)) > 1e-9
    assert moved[:4].tolist() == [[False] * 3, [False] * 3, [False, True, True], [True] * 3]
    assert relaxed.info["gap_eV"] == 4.1
    assert "density_g_cm3" not in relaxed.info


def test_bernal_is_the_lowest_stacking_of_graphite():
    eclipsed = graphite()
    eclipsed.positions[:, :2] = eclipsed.positions[[0, 0, 2, 2], :2]
    bernal, eclipsed = (atoms.info["enthalpy_eV_atom"] for atoms in lonsdale.relax([graphite(), eclipsed]))
    assert bernal < eclipsed
    assert lonsdale.verify(graphite(), phonons=True)[0].row["dynamically_stable"]


@pytest.mark.parametrize(
    "symmetric, share", [(True, 1.0), (False, 0.7)], ids=["in its group", "without symmetry"]
)
def test_springs_reach_the_same_minimum_in_fewer_steps(carbon, symmetric, share):
    def relaxed(preconditioned):
        standard = standardize(arrays(stacked("ABCBAB")).strained(np.diag([0.05, 0.05, -0.06])))
        single = standard.symmetry.orbits(standard.crystal)
        if not symmetric:
            single = Orbits.without_symmetry(arrays(rattled(stacked("ABCBAB").repeat((2, 2, 1)), 0.08)))
        state, status = begin(single, 0, preconditioned), RUNNING
        while status == RUNNING:
            frame = labelled(carbon, single.crystal(0))
            status = advance(
                state, goal_at(0, 0.002, 0.02), frame.energy, -frame.forces, frame.virial, np.inf
            )
        assert status == CONVERGED
        return state.scalars[[ENTHALPY, STEPS]]

    (plain_enthalpy, plain_steps), (enthalpy, steps) = relaxed(False), relaxed(True)
    assert enthalpy == pytest.approx(plain_enthalpy, abs=1e-5) and steps < share * plain_steps
