"""`relax`: structures to their nearest minima."""

from collections.abc import Callable, Iterator
from os import PathLike
from pathlib import Path

from ase import Atoms
from ase.calculators.singlepoint import SinglePointCalculator
from ase.stress import full_3x3_to_voigt_6_stress

from lonsdale.crystal.cell import Crystal
from lonsdale.crystal.orbits import Orbits
from lonsdale.engines.frames import labelled
from lonsdale.errors import BatchError, LonsdaleError
from lonsdale.io.files import refuse_to_overwrite
from lonsdale.io.reading import Sources, read_each
from lonsdale.io.writing import write
from lonsdale.jobs.workers import Workers
from lonsdale.optimizer.relaxation import FAILURES, goal_at, relax_one
from lonsdale.optimizer.stepper import CONVERGED
from lonsdale.workflows.engines import check_pressure, choose_engine

_MAX_STEPS = 5000


def relax(
    files: Sources,
    out: str | PathLike[str] | None = None,
    *,
    pressure: float = 0.0,
    potential: str | PathLike[str] | None = None,
    calculator: str | None = None,
    workers: int | None = None,
    overwrite: bool = False,
    progress: Callable[[int], None] = lambda _: None,
) -> list[Atoms]:
    """Relax the atoms and the cell at ``pressure`` GPa, to within 0.01 eV/Å and 0.1 GPa.

    The results carry their energy, forces, stress and ``enthalpy_eV_atom``. If some structures
    fail, the others are written and a `BatchError` names the failures.
    """
    check_pressure(pressure)
    engine = choose_engine(potential, calculator)
    if out is not None:
        refuse_to_overwrite(Path(out), overwrite)
    # Half the promised tolerances, so that rounding in a file or another program cannot break them.
    goal = goal_at(pressure, 0.005, 0.05, _MAX_STEPS)

    def relax_or_explain(atoms: Atoms | LonsdaleError) -> Atoms | LonsdaleError:
        if isinstance(atoms, LonsdaleError):
            return atoms
        try:
            relaxed = relax_one(engine, Orbits.without_symmetry(Crystal.from_atoms(atoms)), goal)
        except LonsdaleError as error:
            return LonsdaleError(f"{atoms.info['id']}: {error}")
        if relaxed.status != CONVERGED:
            return LonsdaleError(f"{atoms.info['id']}: {FAILURES[relaxed.status]}")
        frame, result = labelled(engine, relaxed.crystal), relaxed.crystal.to_atoms()
        # The input's other keys describe a geometry that is gone.
        result.info = {key: value for key, value in atoms.info.items() if isinstance(value, str)}
        result.info |= {"enthalpy_eV_atom": relaxed.enthalpy, "pressure_GPa": pressure}
        stress = full_3x3_to_voigt_6_stress(frame.virial) / relaxed.crystal.volume
        result.calc = SinglePointCalculator(result, energy=frame.energy, forces=frame.forces, stress=stress)
        return result

    results: list[Atoms] = []
    faults: list[LonsdaleError] = []

    def successes(pool: Workers) -> Iterator[Atoms]:
        for outcome in pool.map(relax_or_explain, read_each(files)):
            progress(len(results) + len(faults) + 1)
            if isinstance(outcome, LonsdaleError):
                faults.append(outcome)
            else:
                results.append(outcome)
                yield outcome
        if faults and not results:
            raise BatchError(faults, results)

    with Workers(workers) as pool:
        if out is None:
            list(successes(pool))
        else:
            write(Path(out), successes(pool))
    if faults:
        raise BatchError(faults, results)
    return results
