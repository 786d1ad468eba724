"""`predict` and `screen`: a model's answers, and the best structures by them."""

import logging
import math
import re
from collections.abc import Callable, Iterator
from itertools import compress, islice
from os import PathLike
from pathlib import Path
from typing import Any, TypeAlias

from ase import Atoms

from lonsdale.crystal.elements import fractions_of
from lonsdale.errors import LonsdaleError
from lonsdale.io.files import refuse_to_lose, refuse_to_overwrite, write_text
from lonsdale.io.reading import Sources, as_list, read_each
from lonsdale.io.table_writing import format_csv
from lonsdale.io.writing import write
from lonsdale.jobs.workers import Workers
from lonsdale.learning.carbon import TARGETS, CarbonModuli, carbon_moduli
from lonsdale.learning.model import Model
from lonsdale.learning.model_files import load_model
from lonsdale.workflows.batches import Batch, explaining
from lonsdale.workflows.targets import with_molecules

ModelSource: TypeAlias = str | PathLike[str] | Model
_LOG = logging.getLogger("lonsdale")
_NEW_SIZE = (
    "Some cells are of a new size, and training could only guess whether %s grows with the cell (--extent)"
)
_CHUNK = 500  # structures described before they are predicted together


def predict(
    files: Sources,
    out: str | PathLike[str] | None = None,
    *,
    model: ModelSource | None = None,
    workers: int | None = None,
    overwrite: bool = False,
    progress: Callable[[int], None] = lambda _: None,
) -> list[dict[str, Any]]:
    """A row for each structure: its id, and each target with its standard deviation.

    With no ``model``, the moduli of carbon. If some fail, a `BatchError` names them after the rest are done.
    """
    files = as_list(files)
    if out is not None:
        refuse_to_lose(Path(out), *files, model)
        refuse_to_overwrite(Path(out), overwrite)
        if Path(out).suffix.lower() in (
            ".xlsx",
            ".xls",
            ".ods",
            ".tsv",
            ".json",
            ".gz",
            ".extxyz",
            ".xyz",
            ".cif",
        ):
            raise LonsdaleError(f"--out {out}: the table is CSV; end the name in .csv")
    with Workers(workers) as pool:
        batch, answers = _predictions(files, _opened(model), pool, progress)
        rows = [{"id": atoms.info["id"]} | values for atoms, values in answers]
    if out is not None and rows:
        write_text(Path(out), format_csv(list(rows[0]), rows))
    return batch.finish(rows)


def screen(
    files: Sources,
    out: str | PathLike[str] | None = None,
    *,
    model: ModelSource | None = None,
    top: str | int = "15%",
    target: str | None = None,
    lowest: bool = False,
    highest: bool = False,
    workers: int | None = None,
    overwrite: bool = False,
    progress: Callable[[int], None] = lambda _: None,
) -> list[Atoms]:
    """The ``top`` structures, a count or a percentage, best first.

    Each gains its ``rank``, and ``predicted_<target>`` with its ``_std`` for each target.
    """
    if lowest == highest:
        raise LonsdaleError("give --lowest or --highest, to say which end is best")
    count_in(top, 1)  # refuses a bad one before any work
    opened = _opened(model)
    targets = opened.targets_ if isinstance(opened, Model) else TARGETS
    names = [name for name in targets if target is None or name.lower() == target.strip().lower()]
    if len(names) != 1:
        raise LonsdaleError(f"give --target, as one of the model's: {', '.join(targets)}")
    files = as_list(files)
    if out is not None:
        refuse_to_lose(Path(out), *files, model)
        refuse_to_overwrite(Path(out), overwrite)

    with Workers(workers) as pool:
        batch, answers = _predictions(files, opened, pool, progress)
        found = list(answers)
    per_atom = isinstance(opened, Model) and opened.extents_[targets.index(names[0])] == "cell"
    if per_atom and len({fractions_of(atoms.numbers).tobytes() for atoms, _ in found}) > 1:
        per_atom = False
        _LOG.warning("%s is a total and the compositions differ, so this ranks mostly by size", names[0])
    ranked = sorted(found, key=lambda pair: pair[1][names[0]] / len(pair[0]) ** per_atom, reverse=highest)
    count = count_in(top, len(ranked))
    rows = [
        {"id": atoms.info["id"], "rank": rank} | {f"predicted_{key}": value for key, value in values.items()}
        for rank, (atoms, values) in enumerate(ranked[:count], 1)
    ]
    best = [atoms for atoms, _ in ranked[:count]]
    for atoms, row in zip(best, rows, strict=True):
        atoms.info |= {"earlier_rank": atoms.info["rank"]} | row if "rank" in atoms.info else row
    if out is not None and Path(out).suffix.lower() != ".csv":
        write(Path(out), best)
    elif out is not None and rows:
        write_text(Path(out), format_csv(list(rows[0]), rows))
    return batch.finish(best)


def count_in(top: str | int, total: int) -> int:
    """How many a count or a percentage keeps."""
    match = re.fullmatch(r"\s*(?:(\d*[.,]?\d+)\s*%|(\d+))\s*", str(top))
    if match and match[2] and int(match[2]) > 0:
        return min(int(match[2]), total)
    if match and match[1] and 0 < (percent := float(match[1].replace(",", "."))) <= 100:
        return math.ceil(round(total * percent / 100, 9))
    raise LonsdaleError(f"--top {top}: give a share such as 15%, or a count such as 20")


def _opened(model: ModelSource | None) -> Model | CarbonModuli:
    if model is None:
        return carbon_moduli()
    return model if isinstance(model, Model) else load_model(model)


def _predictions(
    files: Sources, model: Model | CarbonModuli, pool: Workers, progress: Callable[[int], None]
) -> tuple[Batch[Any], Iterator[tuple[Atoms, dict[str, float]]]]:
    def described(atoms: Atoms) -> tuple[Atoms, Any]:
        return atoms, model.describe(atoms)

    def answers() -> Iterator[tuple[Atoms, dict[str, float]]]:
        stream, learnt = iter(batch), model if isinstance(model, Model) else model.model
        doubtful = list(compress(learnt.targets_, learnt.guessed_))
        while chunk := list(islice(stream, _CHUNK)):
            structures, rows = zip(*chunk, strict=True)
            if doubtful and any(len(atoms) not in learnt.cell_sizes_ for atoms in structures):
                _LOG.warning(_NEW_SIZE, ", ".join(doubtful))
                doubtful = []
            yield from zip(structures, model.answers(rows), strict=True)

    batch = Batch(pool.map(explaining(described), with_molecules(read_each(files))), progress)
    return batch, answers()
