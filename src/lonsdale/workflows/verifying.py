"""`verify`: elasticity, hardness, phonons and band gaps of given structures."""

import hashlib
import re
import tempfile
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from ase import Atoms
from ase.calculators.calculator import BaseCalculator

from lonsdale.arrays import Ints
from lonsdale.crystal.cell import Crystal
from lonsdale.crystal.elements import fractions_of
from lonsdale.engines.engine import Engine
from lonsdale.engines.espresso.engine import EspressoEngine
from lonsdale.errors import BatchError, LonsdaleError
from lonsdale.io.faults import Flaw
from lonsdale.io.reading import Sources, read_each
from lonsdale.jobs.workers import Workers
from lonsdale.optimizer.symmetric import relax_symmetrically
from lonsdale.properties.references import References
from lonsdale.workflows import verify_folder
from lonsdale.workflows.dossier import LEVELS, Questions, Verified, examine_fully
from lonsdale.workflows.engines import choose_engine, fingerprint
from lonsdale.workflows.first_principles import DftOptions, working_with
from lonsdale.workflows.run_folder import results_in
from lonsdale.workflows.words import words_in


def verify(
    files: Sources,
    out: str | PathLike[str] | None = None,
    *,
    phonons: bool = False,
    bands: str | Sequence[str] = (),
    dft: bool = False,
    reference: Sources | None = None,
    pressure: float = 0.0,
    potential: str | PathLike[str] | None = None,
    calculator: str | BaseCalculator | None = None,
    supercell: str | Sequence[int] | None = None,
    pw: str | None = None,
    pseudos: str | PathLike[str] | None = None,
    cutoff: float | None = None,
    k_spacing: float | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    overwrite: bool = False,
    keep_phonons: bool = True,
    progress: Callable[[float, int], None] = lambda share, calculations: None,
) -> list[Verified]:
    """Relax each structure under its symmetry, and find its properties.

    A search's folder stands for its results. Returns one result for each structure, in order. If
    some fail, all are still written and a `BatchError` names the failures.
    Force constants take a few megabytes a structure, unless ``keep_phonons`` is off.
    """
    pressure, levels, repeats = float(pressure), _levels(bands), _repeats(supercell, phonons)
    options = DftOptions(pw, pseudos, cutoff, k_spacing)
    options.refuse_unless(dft or bool(levels), "--dft or --bands")
    inputs, done = list(read_each(results_in(files))), Counter[str]()
    if not any(isinstance(atoms, Atoms) for atoms in inputs):
        raise LonsdaleError("\n".join(map(str, inputs)) or "there are no structures to verify")
    phases = None if reference is None else _read_references(reference)

    def tick(kind: str) -> None:
        done[kind] += 1
        progress(done["structures"] / len(inputs), done["calculations"])

    with ExitStack() as stack:
        folder, espresso = None if out is None else Path(out), None
        if dft or levels:
            kept = folder or Path(stack.enter_context(tempfile.TemporaryDirectory()))
            espresso = options.engine(kept / "dft", workers, lambda: tick("calculations"))
        engine = choose_engine(potential, calculator, pressure, espresso if dft else None, strict=True)
        questions = Questions(engine, pressure, phonons, repeats, levels, espresso, None)
        job = folder and {
            "structures": _digest(inputs),
            "engine": "Quantum ESPRESSO" if dft else fingerprint(engine),
            "pressure": pressure,
            "settings": [
                cutoff,
                k_spacing,
                pseudos and str(pseudos),
                None if repeats is None else repeats.tolist(),
            ],
        }
        if folder and job:
            asked = [*questions.columns, *["above_reference_eV_atom"] * bool(phases)]
            verify_folder.claim(folder, job, asked, overwrite)
        pool = stack.enter_context(working_with(espresso, workers, scheduler))
        if phases:
            questions = questions._replace(references=_relaxed_references(phases, engine, pressure, pool))

        work = partial(_verified, questions, folder and folder.resolve(), keep_phonons)
        results, plots = [], []
        for result, drawn, used in pool.map(
            work, enumerate(inputs, 1), lambda item, error: (_failed(item[1], error), [], set())
        ):
            results.append(result)
            plots.append(drawn)
            if espresso is not None:
                espresso.runner.used |= used
            tick("structures")
    _compare(results)
    if folder and job:
        source = "Quantum ESPRESSO, PBE" if dft else _name(potential, calculator, engine)
        settings = {"energies": source, "pressure_GPa": pressure} | _dft_settings(espresso)
        verify_folder.write_results(folder, job, settings, questions.columns, results, plots)
    faults = [
        source if isinstance(source, Flaw) else LonsdaleError("{id}: {error}".format(**result.row))
        for source, result in zip(inputs, results, strict=True)
        if "error" in result.row
    ]
    if faults:
        raise BatchError(faults, results)
    return results


def _levels(bands: str | Sequence[str]) -> tuple[str, ...]:
    asked = set(map(str.lower, words_in(bands)))
    if unknown := asked - set(LEVELS):
        raise LonsdaleError(f"--bands {min(unknown)}: give pbe, hse06 or pbe,hse06")
    return LEVELS if "hse06" in asked else LEVELS[: len(asked)]  # HSE06's bands are built on PBE's


def _repeats(supercell: str | Sequence[int] | None, phonons: bool) -> Ints | None:
    if supercell is None:
        return None
    if not phonons:
        raise LonsdaleError("--supercell needs --phonons")
    text = supercell if isinstance(supercell, str) else ",".join(map(str, supercell))
    if not (match := re.fullmatch(r"[\s,xX×]+".join([r"([1-9]\d?)"] * 3), text.strip())):
        raise LonsdaleError(f"--supercell {text}: give three repeats of the conventional cell, such as 2,2,3")
    return np.array(match.groups(), np.int64)


def _read_references(reference: Sources) -> list[Atoms]:
    phases = []
    for phase in read_each(reference):
        if isinstance(phase, Flaw):
            raise LonsdaleError(f"--reference: {phase}")
        phases.append(phase)
    return phases


def _relaxed_references(phases: list[Atoms], engine: Engine, pressure: float, pool: Workers) -> References:
    def enthalpy(atoms: Atoms) -> float:
        try:
            return relax_symmetrically(engine, Crystal.from_atoms(atoms), pressure).enthalpy
        except LonsdaleError as error:
            raise LonsdaleError(f"--reference: {atoms.info['id']}: {error}") from None

    return References([atoms.numbers for atoms in phases], list(pool.map(enthalpy, phases)))


def _verified(
    questions: Questions, folder: Path | None, keep_phonons: bool, item: tuple[int, Atoms | Flaw]
) -> tuple[Verified, list[str], set[tuple[str, str]]]:
    """With its plots, and what pw.x has used on this worker."""
    serial, atoms = item
    result = examine_fully(atoms, questions) if isinstance(atoms, Atoms) else _failed(atoms, atoms)
    plots = [] if folder is None else verify_folder.write_plots(folder, serial, result)
    used = set() if questions.dft is None else set(questions.dft.runner.used)
    return result if keep_phonons else replace(result, phonons=None), plots, used


def _failed(source: Atoms | Flaw, error: LonsdaleError) -> Verified:
    if isinstance(source, Flaw):
        return Verified({"id": source.info.get("id", source.where), "error": source.cause})
    return Verified({"id": source.info["id"], "error": str(error)})


def _digest(inputs: Iterable[Atoms | Flaw]) -> str:
    digest = hashlib.sha256()
    for atoms in inputs:
        if isinstance(atoms, Atoms):
            digest.update(
                b"".join(array.tobytes() for array in (atoms.cell.array, atoms.positions, atoms.numbers))
            )
    return digest.hexdigest()


def _compare(results: list[Verified]) -> None:
    """Give each its enthalpy above the lowest of its composition, and each structure its row."""
    groups: dict[bytes, list[tuple[Atoms, dict[str, Any]]]] = {}
    for result in results:
        if (atoms := result.structure) is not None:
            groups.setdefault(fractions_of(atoms.numbers).tobytes(), []).append((atoms, result.row))
    for group in groups.values():
        lowest = min(row["enthalpy_eV_atom"] for _, row in group)
        for atoms, row in group:
            row["above_lowest_eV_atom"] = round(row["enthalpy_eV_atom"] - lowest, 5)
            atoms.info = dict(row)


def _name(potential: object, calculator: object, engine: Engine) -> str:
    if calculator is not None:
        return fingerprint(engine)
    return "the built-in carbon potential" if potential is None else Path(str(potential)).name


def _dft_settings(espresso: EspressoEngine | None) -> dict[str, str]:
    if espresso is None:
        return {}
    used = sorted(espresso.runner.used)
    listed = {kind: ", ".join(name for other, name in used if other == kind) for kind, _ in used}
    return listed | {"calculations": "the input and the results of each are in the folder dft"}
