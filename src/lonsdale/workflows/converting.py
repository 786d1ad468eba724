"""`read` and `convert`."""

from collections.abc import Callable, Iterator
from os import PathLike
from pathlib import Path

from ase import Atoms

from lonsdale.io.faults import Flaw
from lonsdale.io.files import refuse_to_overwrite
from lonsdale.io.labels import Labels
from lonsdale.io.reading import Sources, read_each
from lonsdale.workflows.batches import Batch


def labelled(files: Sources, labels: str | PathLike[str] | None, check: bool) -> Iterator[Atoms | Flaw]:
    """Each structure or its flaw, with its row of the table ``labels`` added to its ``info``."""
    items = read_each(files, check)
    return items if labels is None else Labels(Path(labels)).join(items)


def read(files: Sources, *, labels: str | PathLike[str] | None = None, check: bool = True) -> list[Atoms]:
    """Every structure of some files or folders, each with ``info["id"]``.

    ``labels`` is a table to join on that id. With ``check=False`` a file's own formula, Z and volume
    are not held against it. If any structure cannot be read, a `BatchError` names each with its
    cause, and its ``result`` holds the others.
    """
    batch = Batch[Atoms](labelled(files, labels, check))
    return batch.finish(list(batch))


def convert(
    files: Sources,
    out: str | PathLike[str],
    *,
    labels: str | PathLike[str] | None = None,
    check: bool = True,
    overwrite: bool = False,
    progress: Callable[[int], None] = lambda _: None,
) -> int:
    """Write the same structures and cells in the format that ``out`` implies, and count them."""
    refuse_to_overwrite(Path(out), overwrite)
    batch = Batch[Atoms](labelled(files, labels, check), progress)
    batch.write(out)
    return batch.finish(batch.n_good)
