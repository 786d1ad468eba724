"""`label`: structures with their energies."""

import re
import tempfile
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from os import PathLike
from pathlib import Path

from ase import Atoms
from ase.calculators.singlepoint import SinglePointCalculator
from ase.stress import full_3x3_to_voigt_6_stress

from lonsdale.crystal.cell import Crystal
from lonsdale.crystal.elements import IS_METAL
from lonsdale.engines.espresso.engine import EspressoEngine
from lonsdale.errors import LonsdaleError
from lonsdale.io.files import refuse_to_overwrite
from lonsdale.io.formats import suffix_of
from lonsdale.io.reading import Sources, read_each
from lonsdale.workflows.batches import Batch, explaining
from lonsdale.workflows.first_principles import DftOptions, working_with

ENERGIES = ("dft",)
# Labels of another level of theory, which would pass for these.
_OUTDATED = ("virial", "energy", "free_energy", "stress", "force", "forces")


def label(
    files: Sources,
    out: str | PathLike[str] | None = None,
    *,
    energy: str | Sequence[str],
    pw: str | None = None,
    pseudos: str | PathLike[str] | None = None,
    cutoff: float | None = None,
    k_spacing: float | None = None,
    workers: int | None = None,
    overwrite: bool = False,
    progress: Callable[[int], None] = lambda _: None,
) -> list[Atoms]:
    """The structures as they are, with the energies asked for.

    Finished calculations are kept in a folder beside ``out``, so the same call resumes. If some
    structures fail, the others are written and a `BatchError` names the failures.
    """
    asked = re.findall(r"[^\s,;]+", (energy if isinstance(energy, str) else ",".join(energy)).lower())
    if not asked or set(asked) - set(ENERGIES):
        raise LonsdaleError(f"--energy {','.join(asked)}: give {', '.join(ENERGIES)}")
    if out is not None:
        refuse_to_overwrite(Path(out), overwrite)
        if suffix_of(Path(out)) not in (".extxyz", ".xyz"):
            raise LonsdaleError(f"--out {out}: only extended XYZ holds the labels; end the name in .extxyz")

    with ExitStack() as stack:
        kept = Path(stack.enter_context(tempfile.TemporaryDirectory()) if out is None else f"{out}.kept")
        engine = DftOptions(pw, pseudos, cutoff, k_spacing).engine(kept, workers, lambda: None)
        pool = stack.enter_context(working_with(engine, workers))
        batch = Batch(
            pool.map(explaining(lambda atoms: _with_dft(atoms, engine)), read_each(files)), progress
        )
        results = batch.write(out, keep=True)
    return batch.finish(results)


def _with_dft(atoms: Atoms, engine: EspressoEngine) -> Atoms:
    crystal = Crystal.from_atoms(atoms)
    # Disordered carbon and its like are converged on the usual mesh, gap or no gap.
    if IS_METAL[crystal.numbers].any():
        engine = engine.fitted_to(crystal)
    answer, result = engine.runner.run(engine.request(crystal)), atoms.copy()
    for values in result.info, result.arrays:
        for key in [key for key in values if key.lower() in _OUTDATED]:
            del values[key]
    result.info["dft_energy_eV"] = answer.energy
    stress = full_3x3_to_voigt_6_stress(answer.stress)
    result.calc = SinglePointCalculator(result, energy=answer.energy, forces=answer.forces, stress=stress)
    return result
