"""`search`: from a formula to a run folder."""

import hashlib
import logging
import math
import secrets
import time
from collections.abc import Callable, Sequence
from operator import index
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from ase.calculators.calculator import BaseCalculator

from lonsdale.compiled.kernels import seconds_compiling
from lonsdale.crystal.cell import Crystal
from lonsdale.crystal.identity import identify
from lonsdale.crystal.orbits import Orbits
from lonsdale.errors import LonsdaleError
from lonsdale.exploration.archive import Entry
from lonsdale.exploration.bench import Bench
from lonsdale.exploration.examination import Finding
from lonsdale.exploration.loop import Checkpoint, Search
from lonsdale.exploration.objectives import Objective, column_of
from lonsdale.exploration.settings import Settings
from lonsdale.exploration.space import Space
from lonsdale.io.files import make_folder
from lonsdale.io.reading import Sources
from lonsdale.jobs.store import Store, open_store
from lonsdale.jobs.workers import Workers, workers_for
from lonsdale.optimizer.symmetric import standard_within_limits
from lonsdale.workflows.batches import Batch, explaining
from lonsdale.workflows.converting import read
from lonsdale.workflows.engines import choose_engine, fingerprint
from lonsdale.workflows.run_folder import BUILT_IN, STORE, VIEWS, Run, results_in, write_views
from lonsdale.workflows.search_options import DEFAULT_GENERATIONS, Budget, Defaults, objectives_in


def search(
    formula: str | None = None,
    out: str | PathLike[str] | None = None,
    *,
    calypso: str | PathLike[str] | None = None,
    atoms: str | int | tuple[int, int] | None = None,
    maximize: str | Sequence[str] = (),
    minimize: str | Sequence[str] = (),
    minimize_first: bool = False,
    model: str | PathLike[str] | None = None,
    window: float = 0.6,
    pressure: float | None = None,
    method: str | None = None,
    generations: int | None = None,
    population: int | None = None,
    seconds: float | None = None,
    seed: int | None = None,
    start: Sources | None = None,
    known: Sources | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    potential: str | PathLike[str] | None = None,
    calculator: str | BaseCalculator | None = None,
    dry_run: bool = False,
    progress: Callable[[float, int], None] = lambda share, candidates: None,
) -> Run:
    """Search for crystals of a formula, or resume the search that ``out`` holds.

    The options are those of the command. The first objective sorts the results: one to
    ``maximize``, unless ``minimize_first``. With neither ``generations`` nor ``seconds``, a new
    run has 50 generations and an old one keeps its budget. ``progress`` is told the share of the
    budget spent and the candidates done. A ``dry_run`` writes nothing, and its summary is the settings.
    """
    defaults, budget = Defaults.of(formula, calypso), Budget(generations, seconds)
    budget.check()
    if seed is not None and seed < 0:
        raise LonsdaleError(f"--seed {seed}: it must not be negative")
    elements = [number for block in defaults.blocks for number in block]
    targets, predict, digest = ([], None, None) if model is None else _steering(model, elements)
    groups = [objectives_in(maximize, True, targets), objectives_in(minimize, False, targets)]
    objectives = sum(groups[:: -1 if minimize_first else 1], ())
    settings, space = defaults.resolved(atoms, objectives, window, pressure, method, population)
    if dry_run:
        if potential is not None or calculator is not None:
            choose_engine(potential, calculator, settings.pressure_GPa).require(elements)
        return Run(Path(out or ""), [], defaults.preview(settings, budget, seed))
    if out is None:
        raise LonsdaleError("give --out, the folder to write")
    engine = choose_engine(potential, calculator, settings.pressure_GPa)
    engine.require(elements)
    starts = [] if start is None else _starts(start, space)
    named = None if known is None else _identities(known)
    with workers_for(workers, scheduler) as pool:
        make_folder(folder := Path(out), STORE, VIEWS)
        with open_store(folder / STORE) as store:
            stored = store.get("settings")
            if seed is None:
                seed = stored["seed"] if stored else secrets.randbelow(10**9)
            settings = settings._replace(
                seed=index(seed), engine=fingerprint(engine), model=digest, start=_digest(starts)
            )
            if stored:
                _refuse_changes(folder, Settings.from_json(stored), Settings.from_json(settings.to_json()))
            checkpoint = Checkpoint(**store.get("checkpoint") or {})
            budget = _budget(store, checkpoint, budget, defaults.generations)
            name = None if calculator is not None else Path(potential).name if potential else BUILT_IN
            state = {"settings": settings.to_json(), "potential": name, "budget": budget}
            store.commit(
                state | {"checkpoint": checkpoint._asdict()} | ({} if named is None else {"known": named})
            )
            entries = [Entry.from_json(record) for record in store.records()]
            job = Search(Bench(settings, space, engine, starts, predict), checkpoint, entries, store.arrays())
            _spend(job, budget, store, pool, progress)
            if (untried := len(starts) - job.checkpoint.counts["candidates"]) > 0:
                logging.getLogger("lonsdale").warning(
                    "%d structures of --start are not tried yet; raise the budget", untried
                )
            return write_views(folder, store, list(job.entries.values()))


def _steering(
    path: str | PathLike[str], elements: list[int]
) -> tuple[list[str], Callable[[Finding], dict[str, float]], str]:
    """A model's targets, its predictions by column, and its file's fingerprint."""
    from lonsdale.learning.model_files import load_model  # scikit-learn takes long to import

    model = load_model(path)
    model.require(elements)

    def predict(finding: Finding) -> dict[str, float]:
        (answers,) = model.answers([model.describe(finding.crystal.to_atoms())], column_of)
        return answers

    return model.targets_, predict, hashlib.sha256(Path(path).read_bytes()).hexdigest()


def _starts(files: Sources, space: Space) -> list[Orbits]:
    def primitive(atoms: Any) -> Orbits:
        crystal, symmetry = standard_within_limits(Crystal.from_atoms(atoms)).primitive()
        counts, shares = (
            (crystal.numbers[:, None] == space.numbers).sum(axis=0),
            space.shares_of(crystal.numbers),
        )
        made = shares / space.blocks.sum(axis=1) @ space.blocks * len(crystal.numbers)
        if counts.sum() < len(crystal.numbers) or shares.min() < 0 or not np.allclose(made, counts):
            raise LonsdaleError(f"--start needs crystals of {space.formula}, not {crystal.formula}")
        if len(crystal.numbers) > space.max_atoms:
            raise LonsdaleError(f"its primitive cell has {len(crystal.numbers)} atoms; raise --atoms to that")
        return symmetry.orbits(crystal)

    batch = Batch(map(explaining(primitive), read(results_in(files))))
    starts = list(batch)
    if batch.faults:
        raise LonsdaleError(
            f"{batch.faults[0]}" + f" (and {len(batch.faults) - 1} more)" * (len(batch.faults) > 1)
        )
    return starts


def _digest(starts: list[Orbits]) -> str | None:
    arrays = (array.round(6) + 0.0 for start in starts for array in start.crystal(0))
    return hashlib.sha256(b"".join(map(np.ndarray.tobytes, arrays))).hexdigest() if starts else None


def _identities(files: Sources) -> list[Any]:
    return [(str(atoms.info["id"]), identify(Crystal.from_atoms(atoms))) for atoms in read(results_in(files))]


def _spend(
    job: Search, budget: Budget, store: Store, pool: Workers, progress: Callable[[float, int], None]
) -> None:
    generations, seconds = (limit or math.inf for limit in budget)
    if job.checkpoint.seconds >= seconds:
        return
    origin = time.perf_counter() - job.checkpoint.seconds - seconds_compiling()
    for entries in job.run(pool, generations):
        spent = time.perf_counter() - seconds_compiling() - origin
        done = job.checkpoint = job.checkpoint._replace(seconds=spent)
        store.commit({"checkpoint": done._asdict()}, map(Entry.to_json, entries), job.proposer.memory)
        progress(min(1.0, max(done.generations / generations, spent / seconds)), done.counts["candidates"])
        if spent >= seconds:
            return


def _refuse_changes(folder: Path, stored: Settings, given: Settings) -> None:
    def shown(value: Any) -> str:
        if isinstance(value, Objective):
            return f"{'maximize' if value.maximize else 'minimize'} {value.name}"
        if isinstance(value, tuple):
            return (", " if isinstance(value[0], Objective) else "-").join(map(shown, value))
        return str(value)

    for name, before, now in zip(Settings._fields, stored, given, strict=True):
        if before != now:
            change = f"{name.split('_')[0]} {shown(before)}, not {shown(now)}"
            others = {"engine": "potential or calculator", "model": "--model", "start": "--start"}
            others |= dict.fromkeys(("limits", "moved_share", "guides"), "input.dat")
            change = f"another {others[name]}" if name in others else change
            raise LonsdaleError(
                f"{folder} holds a search with {change}. "
                "Only the budget, the workers and --known may change; for a new search, choose another --out"
            )


def _budget(store: Store, done: Checkpoint, given: Budget, of_file: int | None) -> Budget:
    if given == (None, None):
        if of_file is not None:
            return Budget(max(of_file, done.generations), None)
        return Budget(*store.get("budget") or (DEFAULT_GENERATIONS, None))
    if given.generations is not None and given.generations < done.generations:
        raise LonsdaleError(
            f"--generations {given.generations}: the folder already holds {done.generations}, "
            "and the budget may only grow"
        )
    return given
