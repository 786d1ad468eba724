"""`featurize`: structures as rows of numbers."""

from collections.abc import Callable
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from ase import Atoms
from scipy import sparse

from lonsdale.errors import LonsdaleError
from lonsdale.io.files import refuse_to_lose, refuse_to_overwrite, replacing
from lonsdale.io.reading import Sources, as_list, read_each
from lonsdale.io.table_writing import csv_line
from lonsdale.jobs.workers import Workers
from lonsdale.learning.recipes import descriptor_named
from lonsdale.workflows.batches import Batch, explaining
from lonsdale.workflows.targets import with_molecules


class Features(NamedTuple):
    ids: list[str]
    matrix: Any  # (n_structures, n_columns): SciPy's CSR for SFC-M, else NumPy's


def featurize(
    files: Sources,
    out: str | PathLike[str] | None = None,
    *,
    descriptor: str = "local",
    workers: int | None = None,
    overwrite: bool = False,
    progress: Callable[[int], None] = lambda _: None,
) -> Features:
    """A row for each structure, in order. If some fail, a `BatchError` names them after the rest are done."""
    chosen = descriptor_named(descriptor)
    files = as_list(files)
    if out is not None:
        refuse_to_lose(Path(out), *files)
        refuse_to_overwrite(Path(out), overwrite)
        if Path(out).suffix.lower() not in (".npz", ".csv"):
            raise LonsdaleError(f"--out {out}: end the name in .npz or .csv")
    items = list(with_molecules(read_each(files)))
    if structures := [item for item in items if isinstance(item, Atoms)]:
        chosen.fit(structures)
    with Workers(workers) as pool:
        batch = Batch(
            pool.map(explaining(lambda atoms: (atoms.info["id"], chosen.describe(atoms))), items), progress
        )
        described = list(batch)
    features = Features([name for name, _ in described], chosen.stack(row for _, row in described))
    del described
    if out is not None and features.ids:
        is_sparse = sparse.issparse(features.matrix)
        names = (
            [f"bin_{i}" for i in range(features.matrix.shape[1])]
            if is_sparse
            else chosen.get_feature_names_out()
        )
        with replacing(Path(out)) as temporary:
            (_write_csv if temporary.suffix.lower() == ".csv" else _write_npz)(
                temporary, features, list(names)
            )
    return batch.finish(features)


def _write_csv(path: Path, features: Features, names: list[str]) -> None:
    with path.open("w", encoding="utf-8", newline="") as stream:
        stream.write(csv_line(["id", *names]))
        template = ",%.8g" * len(names) + "\n"
        for name, row in zip(*features, strict=True):
            values = row.toarray()[0] if sparse.issparse(row) else row
            stream.write(csv_line([name])[:-1] + template % tuple(values.tolist()))


def _write_npz(path: Path, features: Features, names: list[str]) -> None:
    """Not compressed, which would take many times as long as the descriptor."""
    ids, matrix = features
    arrays: dict[str, Any] = {"features": matrix, "names": names}
    if sparse.issparse(matrix):  # as `scipy.sparse.save_npz` writes it, which takes no ids
        arrays = {name: getattr(matrix, name) for name in ("format", "shape", "data", "indices", "indptr")}
    with path.open("wb") as stream:
        np.savez(stream, ids=ids, **arrays)
