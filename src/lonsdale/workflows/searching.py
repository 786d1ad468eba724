"""`search`: from a formula to a run folder."""

import hashlib
import math
import re
import secrets
import time
from collections.abc import Callable, Sequence
from operator import index
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from ase.calculators.calculator import BaseCalculator

from lonsdale.compiled.kernels import seconds_compiling
from lonsdale.crystal.cell import Crystal, hill_formula
from lonsdale.crystal.elements import parse_formula
from lonsdale.errors import LonsdaleError
from lonsdale.exploration.archive import Entry
from lonsdale.exploration.loop import Checkpoint, Search
from lonsdale.exploration.objectives import Objective, column_of
from lonsdale.exploration.settings import DEFAULT_METHOD, METHODS, Settings
from lonsdale.exploration.space import make_space
from lonsdale.jobs.store import Store, open_store
from lonsdale.jobs.workers import Workers
from lonsdale.workflows.engines import choose_engine, fingerprint
from lonsdale.workflows.run_folder import STORE, Run, claim, write_views

MAX_POPULATION = 10_000


class Budget(NamedTuple):
    """One of the two is set."""

    generations: int | None
    seconds: float | None


def search(
    formula: str,
    out: str | PathLike[str],
    *,
    atoms: str | int | tuple[int, int] = (1, 40),
    maximize: str | Sequence[str] = (),
    minimize: str | Sequence[str] = (),
    minimize_first: bool = False,
    model: str | PathLike[str] | None = None,
    window: float = 0.6,
    pressure: float = 0.0,
    method: str = DEFAULT_METHOD,
    generations: int | None = None,
    population: int = 100,
    seconds: float | None = None,
    seed: int | None = None,
    workers: int | None = None,
    potential: str | PathLike[str] | None = None,
    calculator: str | BaseCalculator | None = None,
    progress: Callable[[float, int], None] = lambda share, candidates: None,
) -> Run:
    """Search for crystals of a formula, or resume the search that ``out`` holds.

    The options are those of the command. The first objective sorts the results: one to
    ``maximize``, unless ``minimize_first``. With neither ``generations`` nor ``seconds``, a new
    run has 50 generations and an old one keeps its budget. ``progress`` is told the share of the
    budget spent and the candidates done.
    """
    composition = parse_formula(formula)
    sizes = _atom_range(atoms)
    pressure = float(pressure)
    engine = choose_engine(potential, calculator, pressure)
    engine.require(list(composition))
    space = make_space(composition, sizes, pressure)
    targets, predict, digest = ([], None, None) if model is None else _steering(model, list(composition))
    groups = [_objectives(maximize, True, targets), _objectives(minimize, False, targets)]
    objectives = sum(groups[:: -1 if minimize_first else 1], ()) or (Objective("enthalpy", False),)
    method = method.lower()
    _check(objectives, window, method, population, seed, Budget(generations, seconds))
    pool, folder = Workers(workers), Path(out)
    claim(folder)
    with open_store(folder / STORE) as store:
        stored = store.get("settings")
        if seed is None:
            seed = stored["seed"] if stored else secrets.randbelow(10**9)
        settings = Settings(
            hill_formula(np.repeat(space.numbers, space.unit)),
            sizes,
            objectives,
            float(window),
            pressure,
            method,
            index(population),
            index(seed),
            fingerprint(engine),
            digest,
        )
        if stored:
            _refuse_changes(folder, Settings.from_json(stored), settings)
        checkpoint = Checkpoint(**store.get("checkpoint") or {})
        budget = _budget(store, checkpoint, Budget(generations, seconds))
        name = None if calculator is not None else Path(potential).name if potential else "built-in carbon"
        state = {"settings": settings.to_json(), "potential": name, "budget": budget}
        store.commit(state | {"checkpoint": checkpoint._asdict()})
        proposer = METHODS[method](space, settings.population)
        proposer.memory = store.arrays()
        entries = [Entry.from_json(record) for record in store.records()]
        job = Search(settings, engine, proposer, checkpoint, entries, predict)
        with pool:
            _spend(job, budget, store, pool, progress)
        return write_views(folder, store, list(job.entries.values()))


def _steering(
    path: str | PathLike[str], elements: list[int]
) -> tuple[list[str], Callable[[Crystal], dict[str, float]], str]:
    """A model's targets, its predictions by column, and its file's fingerprint."""
    from lonsdale.learning.model_files import load_model  # scikit-learn takes long to import

    model = load_model(path)
    model.require(elements)

    def predict(crystal: Crystal) -> dict[str, float]:
        (answers,) = model.answers([model.describe(crystal.to_atoms())], column_of)
        return answers

    return model.targets_, predict, hashlib.sha256(Path(path).read_bytes()).hexdigest()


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


def _atom_range(atoms: str | int | tuple[int, int]) -> tuple[int, int]:
    text = "-".join(map(str, atoms)) if isinstance(atoms, tuple | list) else str(atoms)
    if not (match := re.fullmatch(r"\s*(\d{1,9})\s*(?:[-–:,]\s*(\d{1,9})\s*)?", text)):
        raise LonsdaleError(f"--atoms {text}: give a number or a range, such as 24 or 1-40")
    return int(match[1]), int(match[2] or match[1])


def _objectives(names: str | Sequence[str], maximize: bool, targets: list[str]) -> tuple[Objective, ...]:
    listed = [names] if isinstance(names, str) else names
    return tuple(Objective.named(name, maximize, targets) for text in listed for name in text.split(","))


def _check(
    objectives: Sequence[Objective],
    window: float,
    method: str,
    population: int,
    seed: int | None,
    budget: Budget,
) -> None:
    faults = {
        "an objective is named twice": len({o.name for o in objectives}) < len(objectives),
        f"--window {window:g}: give eV/atom, zero or more": not 0 <= window < math.inf,
        f"--method {method}: choose among {', '.join(METHODS)}": method not in METHODS,
        f"--population {population}: give a number from 1 to {MAX_POPULATION}": not 1
        <= population
        <= MAX_POPULATION,
        f"--seed {seed}: it must not be negative": seed is not None and seed < 0,
        "give --generations or --seconds, not both": None not in budget,
    }
    for option, limit in budget._asdict().items():
        faults[f"--{option} {limit}: it must be positive"] = limit is not None and not 0 < limit < math.inf
    for message, is_wrong in faults.items():
        if is_wrong:
            raise LonsdaleError(message)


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
            change = {"engine": "another potential or calculator", "model": "another --model"}.get(
                name, change
            )
            raise LonsdaleError(
                f"{folder} holds a search with {change}. "
                "Only the budget and the workers may change; for a new search, choose another --out"
            )


def _budget(store: Store, done: Checkpoint, given: Budget) -> Budget:
    if given == (None, None):
        return Budget(*store.get("budget") or (50, None))
    if given.generations is not None and given.generations < done.generations:
        raise LonsdaleError(
            f"--generations {given.generations}: the folder already holds {done.generations}, "
            "and the budget may only grow"
        )
    return given
