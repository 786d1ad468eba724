"""`learn-potential`: search, label what the potential knows least, refit, and go round."""

import math
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import count as counting
from itertools import takewhile
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from ase import Atoms
from ase.calculators.calculator import BaseCalculator

from lonsdale.crystal.cell import Crystal
from lonsdale.engines.ase_engine import AseEngine
from lonsdale.engines.engine import Engine
from lonsdale.engines.frames import Frame, element_energies, labelled, residuals, root_mean_squares
from lonsdale.engines.nep.engine import NepEngine
from lonsdale.engines.nep.model import format_model
from lonsdale.errors import LonsdaleError
from lonsdale.exploration.sampling import first_frames, pick_frames, weighted_to_the_lowest
from lonsdale.exploration.space import Space, make_space, read_blocks
from lonsdale.io.files import make_folder, write_text
from lonsdale.io.reading import Sources
from lonsdale.io.table_writing import format_csv
from lonsdale.io.writing import write
from lonsdale.jobs.store import open_store
from lonsdale.jobs.workers import Workers
from lonsdale.workflows.batches import Batch, explaining
from lonsdale.workflows.converting import read
from lonsdale.workflows.engines import check_pressure, fingerprint
from lonsdale.workflows.first_principles import DftOptions, working_with
from lonsdale.workflows.fitting import digest_of, require_torch
from lonsdale.workflows.label_checks import FEWEST_FRAMES, frames_of, refuse_contradictions
from lonsdale.workflows.run_folder import Run
from lonsdale.workflows.search_options import atom_range
from lonsdale.workflows.searching import search
from lonsdale.workflows.words import words_in

if TYPE_CHECKING:
    from lonsdale.engines.nep.fitting.training import Plan

_STORE, _VIEWS = "learning.db", ("nep.txt", "frames.extxyz", "rounds.csv", "rounds")
_GENERATIONS, _WINDOW = 10, 0.5  # of a round's search; eV/atom
_NEURONS = 32
_OTHER_LEVEL = 0.1  # eV/atom: more than meshes of k-points differ by
_SPACING = 2.45  # Å, the cube root of the volume per atom, beyond which the usual cutoffs grow


class Learnt(NamedTuple):
    potential: Path
    rounds: list[dict[str, Any]]  # the rows of rounds.csv
    converged: bool
    run: Run  # a search with the last potential, at the first pressure


def learn_potential(
    formula: str,
    out: str | PathLike[str],
    *,
    atoms: str | int | tuple[int, int] = (1, 8),
    pressure: float | str | Sequence[float] = 0.0,
    data: Sources | None = None,
    check: bool = True,
    frames: int = 24,
    rounds: int = 15,
    tolerance: float = 0.02,
    steps: int = 1000,
    seed: int = 0,
    calculator: str | BaseCalculator | None = None,
    pw: str | None = None,
    pseudos: str | PathLike[str] | None = None,
    cutoff: float | None = None,
    k_spacing: float | None = None,
    workers: int | None = None,
    progress: Callable[[dict[str, Any]], None] = lambda row: None,
) -> Learnt:
    """Learn a NEP4 potential from Quantum ESPRESSO or a ``calculator``, or resume the learning in ``out``.

    The options are those of the command. ``progress`` is told each finished round's row.
    """
    require_torch("learn-potential")
    blocks, sizes, pressures = read_blocks(formula), atom_range(atoms), _pressures(pressure)
    spaces = [make_space(blocks, sizes, value) for value in pressures]
    limits = {"frames": (frames, 8, 10**4), "rounds": (rounds, 1, 10**4), "steps": (steps, 1, 10**8)}
    for name, (value, low, high) in (
        limits | {"seed": (seed, 0, math.inf), "tolerance": (tolerance, 1e-4, 10)}
    ).items():
        if not low <= value <= high:
            raise LonsdaleError(f"--{name} {value:g}: give a number from {low:g} to {high:g}")
    folder, options = Path(out), DftOptions(pw, pseudos, cutoff, k_spacing)
    options.refuse_unless(calculator is None, "Quantum ESPRESSO, not --calculator")
    dft = options.engine(folder / "dft", workers, lambda: None) if calculator is None else None
    teacher: Engine = dft or AseEngine(calculator or "", strict=True)
    teacher.require(spaces[0].numbers.tolist())
    structures = [] if data is None else read(data)
    given = frames_of(structures)
    if not {z for frame in given for z in frame.crystal.numbers} <= set(spaces[0].numbers):
        raise LonsdaleError(f"--data has elements that {formula} lacks")
    settings = {
        "formula": formula,
        "--atoms": list(sizes),
        "--pressure": pressures,
        "--seed": seed,
        "--data": digest_of(given),
        "source of labels": [pseudos and str(pseudos), cutoff, k_spacing] if dft else fingerprint(teacher),
    }
    make_folder(folder, _STORE, _VIEWS)
    with open_store(folder / _STORE) as store, working_with(dft, workers) as pool:
        for key, value in (store.get("settings") or {}).items():
            if settings[key] != value:
                raise LonsdaleError(f"{folder} holds learning with another {key}; choose another --out")
        school = _School(folder, formula, sizes, pressures, spaces, teacher, pool, seed, given)
        if given and check and store.get("settings") is None:
            school.check_given(structures, steps)
        school.refuse_to_lose_edits()
        store.commit({"settings": settings})
        rows = list(store.records())
        while len(rows) < rounds and not _has_converged(rows, tolerance):
            rows.append(school.go_round(len(rows), frames, steps))
            store.commit({}, rows[-1:])
            school.publish(rows)
            progress(rows[-1])
        school.publish(rows)  # a call with no round left to do must restore them too
        # A folder for each potential, so that going on costs the user no earlier search.
        final = folder / f"search-{len(rows) - 1:02}"
        generations = None if final.exists() else 3 * _GENERATIONS  # the user may have gone on with it
        run = school.search(folder / "nep.txt", final, pressures[0], generations, seed)
    return Learnt(folder / "nep.txt", rows, _has_converged(rows, tolerance), run)


def _pressures(pressure: float | str | Sequence[float]) -> list[float]:
    try:
        values = [float(word) for word in words_in([str(value) for value in np.ravel(pressure)])]
    except ValueError:
        values = []
    if not values:
        raise LonsdaleError(f"--pressure {pressure}: give GPa, such as 0 or 0,20,50")
    for value in values:
        check_pressure(value)
    return values


def _has_converged(rows: list[dict[str, Any]], tolerance: float) -> bool:
    """One round may pass by luck."""
    errors = [row["fresh_energy_meV_atom"] for row in rows[-2:]]
    return len(errors) == 2 and all(error != "" and error <= 1000 * tolerance for error in errors)


@dataclass
class _School:
    """Each stage of a round leaves a file, and is not repeated while that is there."""

    folder: Path
    formula: str
    sizes: tuple[int, int]
    pressures: list[float]
    spaces: list[Space]
    teacher: Engine
    pool: Workers
    seed: int
    given: list[Frame]

    def path(self, number: int, name: str) -> Path:
        return self.folder / "rounds" / f"{number:02}-{name}"

    def structures(self, n_rounds: int) -> list[Atoms]:
        paths = [self.path(number, "labelled.extxyz") for number in range(n_rounds)]
        return read(paths, check=False) if paths else []

    def search(self, potential: Path, out: Path, pressure: float, generations: int | None, seed: int) -> Run:
        return search(
            self.formula,
            out,
            atoms=self.sizes,
            pressure=pressure,
            window=_WINDOW,
            generations=generations,
            seed=seed,
            potential=potential,
            workers=self.pool.count,
        )

    def plan(self, steps: int, number: int) -> "Plan":
        """Each fit begins afresh. One that went on from the last would overfit more with every round."""
        from lonsdale.engines.nep.fitting.network import Shape
        from lonsdale.engines.nep.fitting.training import Plan

        spacing = np.cbrt(self.spaces[0].volumes[self.spaces[0].numbers].mean())
        radial, angular = (np.clip(spacing / _SPACING, 1, 1.6) * np.array(Shape().cutoffs)).round(1).tolist()
        return Plan(Shape((radial, angular), neurons=_NEURONS), steps, self.seed + number)

    def check_given(self, structures: list[Atoms], steps: int) -> None:
        """Against one another, and the smallest of them against the teacher."""
        if len(structures) >= FEWEST_FRAMES:
            refuse_contradictions(structures, self.given, self.plan(steps, 0))
        pairs = [pair for pair in zip(structures, self.given, strict=True) if pair[1].energy_weight]
        for atoms, frame in sorted(pairs, key=lambda pair: pair[1].crystal.volume)[:1]:
            if abs(gap := residuals(self.teacher, [frame])[0].energy / len(atoms)) > _OTHER_LEVEL:
                raise LonsdaleError(
                    f"--data: the energy of {atoms.info['id']} differs by {gap:.3g} eV/atom from that "
                    "calculated here, as from another functional, code or pseudopotential"
                )

    def labelled_text(self) -> str:
        paths = takewhile(Path.exists, (self.path(number, "labelled.extxyz") for number in counting()))
        return "".join(path.read_text() for path in paths)

    def refuse_to_lose_edits(self) -> None:
        path = self.folder / "frames.extxyz"
        if path.exists() and not self.labelled_text().startswith(path.read_text(errors="replace")):
            raise LonsdaleError(
                f"{path} has been edited, and each round rewrites it. Move it away to resume, "
                "or learn from it with --data and another --out"
            )

    def go_round(self, number: int, count: int, steps: int) -> dict[str, Any]:
        from lonsdale.engines.nep.fitting.training import train

        earlier = NepEngine(self.path(number - 1, "nep.txt")) if number else None
        if not (picked := self.path(number, "picked.extxyz")).exists():
            write(picked, self._picked(number, count, earlier))
        if not (done := self.path(number, "labelled.extxyz")).exists():
            batch = Batch(self.pool.map(explaining(self._labelled), read(picked, check=False)))
            if len(found := list(batch)) < len(batch.faults):
                raise LonsdaleError(f"most of round {number} could not be labelled. {batch.faults[0]}")
            write(done, found)
        new, frames = read(done, check=False), self.given + frames_of(self.structures(number + 1))
        weighted = weighted_to_the_lowest(frames, self.spaces[0], self.pressures)
        model = train(weighted, element_energies(frames), self.plan(steps, number))
        write_text(self.path(number, "nep.txt"), format_model(model, [frame.crystal for frame in frames]))

        row: dict[str, Any] = {"round": number, "frames": len(frames)}
        row["pressure_GPa"] = self.pressures[number % len(self.pressures)] if earlier else ""
        for kind in "fresh", "uncertain":
            tested = frames_of([atoms for atoms in new if atoms.info["picked_as"] == kind])
            errors = root_mean_squares(residuals(earlier, tested)) if earlier and tested else None
            row[f"{kind}_energy_meV_atom"] = round(errors.energy_meV_atom, 1) if errors else ""
            row[f"{kind}_force_eV_A"] = round(errors.force_eV_A, 3) if errors else ""
        return row

    def _picked(self, number: int, count: int, engine: NepEngine | None) -> list[Atoms]:
        rng, turn = np.random.default_rng([self.seed, number]), number % len(self.pressures)
        if engine is None:
            picks = first_frames(self.spaces, count, rng)
        else:
            assert engine.path is not None
            with tempfile.TemporaryDirectory() as scratch:
                run = self.search(
                    engine.path, Path(scratch), self.pressures[turn], _GENERATIONS, self.seed + number
                )
            seen = [frame.crystal for frame in self.given], self.structures(number)
            fresh = [Crystal.from_atoms(atoms) for atoms in seen[1] if atoms.info["picked_as"] == "fresh"]
            picks = pick_frames(
                engine,
                self.spaces[turn],
                self.pressures[turn],
                [Crystal.from_atoms(atoms) for atoms in run.structures],
                [*seen[0], *map(Crystal.from_atoms, seen[1])],
                fresh,
                count,
                rng,
            )
        structures = [crystal.to_atoms() for crystal, _ in picks]
        for serial, (atoms, (_, kind)) in enumerate(zip(structures, picks, strict=True)):
            atoms.info = {"id": f"round{number}-{serial}", "picked_as": kind}
        return structures

    def _labelled(self, atoms: Atoms) -> Atoms:
        frame = labelled(self.teacher, Crystal.from_atoms(atoms))
        if not np.isfinite(frame.energy):
            raise LonsdaleError("its energy is not finite")
        return frame.to_atoms(**atoms.info)

    def publish(self, rows: list[dict[str, Any]]) -> None:
        write_text(self.folder / "nep.txt", self.path(len(rows) - 1, "nep.txt").read_text())
        write_text(self.folder / "frames.extxyz", self.labelled_text())
        write_text(self.folder / "rounds.csv", format_csv(list(rows[0]), rows))
