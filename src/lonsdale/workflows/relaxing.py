"""`relax`: structures to their nearest minima."""

from collections.abc import Callable
from os import PathLike
from pathlib import Path

from ase import Atoms
from ase.calculators.calculator import BaseCalculator
from ase.calculators.singlepoint import SinglePointCalculator
from ase.stress import full_3x3_to_voigt_6_stress

from lonsdale.crystal.cell import Crystal
from lonsdale.crystal.orbits import Orbits
from lonsdale.engines.frames import labelled
from lonsdale.errors import LonsdaleError
from lonsdale.io.constraints import free_axes
from lonsdale.io.files import refuse_to_overwrite
from lonsdale.io.reading import Sources, read_each
from lonsdale.jobs.workers import Workers
from lonsdale.optimizer.relaxation import FAILURES, goal_at, relax_one
from lonsdale.optimizer.stepper import CONVERGED
from lonsdale.workflows.batches import Batch, explaining
from lonsdale.workflows.engines import choose_engine
from lonsdale.workflows.run_folder import RESULT_COLUMNS

_MAX_STEPS = 5000
# Keys that describe the geometry as it was.
_OUTDATED = {*RESULT_COLUMNS, "virial", "stress_GPa", "spacegroup", "volume_A3"} - {
    "id",
    "formula",
    "n_atoms",
}


def relax(
    files: Sources,
    out: str | PathLike[str] | None = None,
    *,
    pressure: float = 0.0,
    potential: str | PathLike[str] | None = None,
    calculator: str | BaseCalculator | None = None,
    workers: int | None = None,
    overwrite: bool = False,
    progress: Callable[[int], None] = lambda _: None,
) -> list[Atoms]:
    """Relax the atoms and the cell at ``pressure`` GPa, to within 0.01 eV/Å and 0.1 GPa.

    The results carry their energy, forces, stress and ``enthalpy_eV_atom``. If some structures
    fail, the others are written and a `BatchError` names the failures.
    """
    pressure = float(pressure)
    engine = choose_engine(potential, calculator, pressure, strict=True)
    if out is not None:
        refuse_to_overwrite(Path(out), overwrite)
    # Half the promised tolerances, so that rounding in a file or another program cannot break them.
    goal = goal_at(pressure, 0.005, 0.05, _MAX_STEPS, engine.precision.noise)

    def relax_structure(atoms: Atoms) -> Atoms:
        relaxed = relax_one(engine, _free_motions(atoms), goal)
        if relaxed.status != CONVERGED:
            raise LonsdaleError(FAILURES[relaxed.status])
        frame, result = labelled(engine, relaxed.crystal), atoms.copy()
        result.cell, result.positions = relaxed.crystal.lattice, relaxed.crystal.positions
        result.info = {key: value for key, value in atoms.info.items() if key not in _OUTDATED}
        result.info |= {"enthalpy_eV_atom": relaxed.enthalpy, "pressure_GPa": pressure}
        stress = full_3x3_to_voigt_6_stress(frame.virial) / relaxed.crystal.volume
        result.calc = SinglePointCalculator(result, energy=frame.energy, forces=frame.forces, stress=stress)
        return result

    with Workers(workers) as pool:
        batch = Batch(pool.map(explaining(relax_structure), read_each(files)), progress)
        results = batch.write(out, keep=True)
    return batch.finish(results)


def _free_motions(atoms: Atoms) -> Orbits:
    """Atoms that are fixed, as by VASP's selective dynamics, keep their fractional coordinates."""
    orbits = Orbits.without_symmetry(Crystal.from_atoms(atoms))
    if (free := free_axes(atoms)) is not None:
        orbits.motions[0] *= free[:, None]
    return orbits
