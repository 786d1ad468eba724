"""`predict` and `screen`: a model's answers, and the best structures by them."""

import math
import re
from collections.abc import Callable, Iterator
from itertools import islice
from os import PathLike
from pathlib import Path
from typing import Any, TypeAlias

from ase import Atoms

from lonsdale.errors import LonsdaleError
from lonsdale.io.files import refuse_to_overwrite, write_text
from lonsdale.io.reading import Sources, read_each
from lonsdale.io.table_writing import format_csv
from lonsdale.io.writing import write
from lonsdale.jobs.workers import Workers
from lonsdale.learning.model import Model
from lonsdale.learning.model_files import CARBON_MODULI, load_model
from lonsdale.workflows.batches import Batch, explaining
from lonsdale.workflows.targets import with_molecules

ModelSource: TypeAlias = str | PathLike[str] | Model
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
    if out is not None:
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
        batch, answers = _predictions(files, _opened(model), model is None, pool, progress)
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
    match = re.fullmatch(r"\s*(?:(\d*[.,]?\d+)\s*%|(\d+))\s*", str(top))
    percent = float(match[1].replace(",", ".")) if match and match[1] else None
    if not match or not (int(match[2]) > 0 if percent is None else 0 < percent <= 100):
        raise LonsdaleError(f"--top {top}: give a share such as 15%, or a count such as 20")
    opened = _opened(model)
    names = [name for name in opened.targets_ if target is None or name.lower() == target.strip().lower()]
    if len(names) != 1:
        raise LonsdaleError(f"give --target, as one of the model's: {', '.join(opened.targets_)}")
    if out is not None:
        refuse_to_overwrite(Path(out), overwrite)

    with Workers(workers) as pool:
        batch, answers = _predictions(files, opened, model is None, pool, progress)
        ranked = sorted(answers, key=lambda answer: answer[1][names[0]], reverse=highest)
    count = int(match[2]) if percent is None else math.ceil(round(len(ranked) * percent / 100, 9))
    rows = [
        {"id": atoms.info["id"], "rank": rank} | {f"predicted_{key}": value for key, value in values.items()}
        for rank, (atoms, values) in enumerate(ranked[:count], 1)
    ]
    best = [atoms for atoms, _ in ranked[:count]]
    for atoms, row in zip(best, rows, strict=True):
        atoms.info |= row
    if out is not None and Path(out).suffix.lower() != ".csv":
        write(Path(out), best)
    elif out is not None and rows:
        write_text(Path(out), format_csv(list(rows[0]), rows))
    return batch.finish(best)


def _opened(model: ModelSource | None) -> Model:
    return model if isinstance(model, Model) else load_model(CARBON_MODULI if model is None else model)


def _predictions(
    files: Sources, model: Model, is_built_in: bool, pool: Workers, progress: Callable[[int], None]
) -> tuple[Batch[Any], Iterator[tuple[Atoms, dict[str, float]]]]:
    def described(atoms: Atoms) -> tuple[Atoms, Any]:
        if is_built_in and (atoms.numbers != 6).any():
            raise LonsdaleError(
                "the built-in model covers carbon only; give --model FILE from `lonsdale train`"
            )
        return atoms, model.describe(atoms)

    def answers() -> Iterator[tuple[Atoms, dict[str, float]]]:
        stream = iter(batch)
        while chunk := list(islice(stream, _CHUNK)):
            structures, rows = zip(*chunk, strict=True)
            yield from zip(structures, model.answers(rows), strict=True)

    batch = Batch(pool.map(explaining(described), with_molecules(read_each(files))), progress)
    return batch, answers()
