"""`train`: a model, and how well it does on structures that it never saw."""

import threading
from collections.abc import Callable, Hashable, Sequence
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from ase import Atoms

from lonsdale.arrays import Floats, Ints
from lonsdale.crystal.cell import Crystal
from lonsdale.crystal.duplicates import Met
from lonsdale.crystal.identity import Identity, geometric_identity
from lonsdale.descriptors.base import Descriptor
from lonsdale.errors import LonsdaleError
from lonsdale.io.files import make_folder, refuse_to_lose, refuse_to_overwrite, write_text
from lonsdale.io.reading import Sources, as_list
from lonsdale.jobs.workers import Workers
from lonsdale.learning.evaluation import Data, Errors, Trial, errors_of, spread_factors, try_split
from lonsdale.learning.folds import folds_of, joined_groups, stratified_holdout
from lonsdale.learning.model import Model
from lonsdale.learning.model_files import save_model
from lonsdale.reporting.model_page import model_page
from lonsdale.workflows.batches import Batch, explaining
from lonsdale.workflows.converting import labelled
from lonsdale.workflows.targets import keys_of, number_of, value_of, with_molecules

FEWEST_ROWS, MOST_ROWS, MOST_FOLDS = 10, 200_000, 100
_FAULTS_SHOWN = 5
_LARGE, _LARGE_FITS = 5000, 2  # each fit to so many rows takes about a gigabyte, so few run at once


class Training(NamedTuple):
    model: Model
    errors: dict[str, dict[str, Errors]]  # cross-validated: by target, then "model" or a baseline
    holdout_errors: dict[str, dict[str, Errors]] | None
    ids: list[str]
    labels: Floats  # (n_rows, n_targets)
    predicted: Floats  # likewise, each by a model that never saw that row
    folds: Ints  # (n_rows,) where each was tested; −1 for those held out
    n_duplicates: int
    n_compositions: int


class _Example(NamedTuple):
    id: str
    described: Any
    labels: list[float]
    group: Hashable
    identity: Identity
    crystal: Crystal


def train(
    files: Sources,
    out: str | PathLike[str] | None = None,
    *,
    target: str | Sequence[str],
    labels: str | PathLike[str] | None = None,
    descriptor: str | Descriptor | None = None,
    learner: str | None = None,
    group: str | None = None,
    folds: int = 5,
    holdout: bool = False,
    extent: str | None = None,
    k: int | str | None = None,
    tune: int = 0,
    seed: int = 0,
    workers: int | None = None,
    overwrite: bool = False,
    progress: Callable[[float | None, str], None] = lambda share, stage: None,
) -> Training:
    """Cross-validate a model, then fit it to all the rows and write it to ``out``, with its report beside it.

    The options are those of the command. If some structures are unusable, the model is trained on the
    others and a `BatchError` names them.
    """
    if not 2 <= folds <= MOST_FOLDS:
        raise LonsdaleError(f"--folds {folds}: give a number from 2 to {MOST_FOLDS}")
    if tune < 0 or not 0 <= seed < 2**32:
        raise LonsdaleError("--tune must not be negative, and --seed must be from 0 to 2³² − 1")
    model = Model(descriptor, learner, None, extent and extent.lower(), k, tune, seed)
    model.prepare([])  # refuses a bad option before any file is read
    files = as_list(files)
    if out is not None:
        for path in Path(out), report_path(out):
            refuse_to_lose(path, *files, labels)
            refuse_to_overwrite(path, overwrite)
        make_folder(Path(out).parent)
    items = list(with_molecules(labelled(files, labels, True)))
    if len(items) > MOST_ROWS:
        raise LonsdaleError(f"there are {len(items)} structures, and training takes at most {MOST_ROWS}")
    structures = [item for item in items if isinstance(item, Atoms)]
    asked = [target] if isinstance(target, str) else list(target)
    names = model.targets = _spelt(asked, structures, "--target") if structures else asked
    if clashes := [name for name in names if f"{name}_std" in names]:
        raise LonsdaleError(f"--target {clashes[0]}_std: that is the name of {clashes[0]}'s uncertainty")
    group = group and (_spelt([group], structures, "--group") if structures else [group])[0]

    def answers(atoms: Atoms) -> tuple[list[float], Hashable]:
        return [number_of(atoms, name) for name in names], str(value_of(atoms, group)) if group else id(atoms)

    def example(atoms: Atoms) -> _Example:
        (values, family), crystal = answers(atoms), Crystal.in_vacuum(atoms)
        described = model.describe(atoms)
        return _Example(atoms.info["id"], described, values, family, geometric_identity(crystal), crystal)

    # An element of a structure without labels is not one that the model has seen.
    model.prepare(
        [atoms for atoms in structures if not isinstance(explaining(answers)(atoms), LonsdaleError)]
    )
    with Workers(workers) as pool:
        batch = Batch(pool.map(explaining(example), items), lambda done: progress(None, f"{done} structures"))
        examples = list(batch)
        _require_enough(examples, names, batch.faults)
        ids, (data, n_duplicates) = [example.id for example in examples], _tabulated(model, examples)
        crystals = [example.crystal for example in examples]
        del examples, items, structures
        is_held_out = stratified_holdout(data.densities, data.groups, seed) & holdout
        kept = np.flatnonzero(~is_held_out)
        if (n_groups := len(np.unique(data.groups[kept]))) < folds or (holdout and not is_held_out.any()):
            raise LonsdaleError(
                f"duplicates and --group leave {n_groups} independent sets of rows, too few for {folds} folds"
                + " and --holdout" * holdout
            )
        splits = [(kept[known], kept[new]) for known, new in folds_of(data.groups[kept], folds, seed)]
        room = threading.Semaphore(_LARGE_FITS if len(ids) > _LARGE else pool.count)

        def attempt(model: Model, split: tuple[Ints, Ints]) -> Trial:
            with room:
                return try_split(model, data, split)

        # The model that is kept comes first, since it takes longest.
        final = pool.submit(attempt, model, (kept, np.flatnonzero(is_held_out) if holdout else kept[:1]))
        trials = []
        for trial in pool.map(lambda split: attempt(model.unfitted(), split), splits):
            trials.append(trial)
            progress(len(trials) / (folds + 1), f"fold {len(trials)} of {folds}")
        last = final.result()

    model.spread_factors_ = spread_factors(trials, data.labels)
    result = _evaluated(model, data, trials, last if holdout else None, ids, n_duplicates)
    if out is not None:
        save_model(model, Path(out))
        write_text(
            report_path(out),
            model_page(model, ids, crystals, data.labels, trials, result.errors, result.holdout_errors),
        )
    return batch.finish(result)


def report_path(out: str | PathLike[str]) -> Path:
    return Path(f"{out}.html")


def _spelt(asked: Sequence[str], structures: Sequence[Atoms], option: str) -> list[str]:
    """Keys as the structures spell them. A comma separates two, unless it is part of a key."""
    present = {str(key) for atoms in structures for key in keys_of(atoms)}
    spellings = {key.lower(): key for key in sorted(present)}
    parts = [
        part.strip() for text in asked for part in ([text] if text.lower() in spellings else text.split(","))
    ]
    for part in parts or [""]:
        if part.lower() not in spellings:
            others = ", ".join(sorted(present - {"id"})[:30]) or "none; give a table with --labels"
            raise LonsdaleError(f"{option} {part}: no structure has that key. Their keys are: {others}")
    return list(dict.fromkeys(part if part in present else spellings[part.lower()] for part in parts))


def _require_enough(examples: list[_Example], names: list[str], faults: list[LonsdaleError]) -> None:
    if len(examples) < FEWEST_ROWS:
        more = [f"and {len(faults) - _FAULTS_SHOWN} more"] * (len(faults) > _FAULTS_SHOWN)
        verdict = f"only {len(examples)} structures can be used, and training needs at least {FEWEST_ROWS}"
        raise LonsdaleError("\n".join([*map(str, faults[:_FAULTS_SHOWN]), *more, verdict]))
    for name, column in zip(names, np.transpose([example.labels for example in examples]), strict=True):
        if np.ptp(column) <= 1e-13 * abs(column[0]):
            raise LonsdaleError(f"--target {name}: it is constant, {column[0]:g} for every structure")


def _tabulated(model: Model, examples: list[_Example]) -> tuple[Data, int]:
    """And how many rows repeat an earlier structure."""
    _, described, labels, families, identities, crystals = zip(*examples, strict=True)
    met = Met[int]()
    twins = [met.first(identity, row) for row, identity in enumerate(identities)]
    groups = joined_groups(families, [row if twin is None else twin for row, twin in enumerate(twins)])
    densities = np.array([crystal.density for crystal in crystals])
    return Data(model.rows(described), np.array(labels), densities, groups), len(twins) - twins.count(None)


def _evaluated(
    model: Model, data: Data, trials: list[Trial], held_out: Trial | None, ids: list[str], n_duplicates: int
) -> Training:
    def by_target(trials: list[Trial], factors: list[Floats]) -> dict[str, dict[str, Errors]]:
        tables = errors_of(trials, factors, data.labels)
        for table in tables if not 1 < n_compositions <= len(ids) / 2 else ():
            del table["same formula"]  # it would repeat another baseline
        return dict(zip(model.targets_, tables, strict=True))

    n_compositions = len(np.unique(data.rows.fractions, axis=0))
    predicted, folds = np.empty_like(data.labels), np.empty(len(ids), np.int64)
    for fold, trial in [*enumerate(trials), *([] if held_out is None else [(-1, held_out)])]:
        predicted[trial.tested], folds[trial.tested] = trial.guesses[0], fold
    # A fold's intervals are scaled by the other folds' errors, so that their coverage is a test too.
    factors = [
        spread_factors((other for other in trials if other is not trial), data.labels) for trial in trials
    ]
    apart = None if held_out is None else by_target([held_out], [model.spread_factors_])
    return Training(
        model,
        by_target(trials, factors),
        apart,
        ids,
        data.labels,
        predicted,
        folds,
        n_duplicates,
        n_compositions,
    )
