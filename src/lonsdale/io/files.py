"""Writing files so that a reader sees the old one or the new one, never a part."""

import os
import re
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from lonsdale.errors import LonsdaleError


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A temporary path beside ``path``, which takes its place if the block succeeds and keeps it."""
    temporary = path.with_name(f".{os.getpid()}-partial-{path.name}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        temporary.touch()
    except OSError as error:
        raise LonsdaleError(f"cannot write {path}: {error.strerror}") from None
    try:
        yield temporary
        if temporary.exists():
            temporary.replace(path)
    except OSError as error:
        raise LonsdaleError(f"cannot write {path}: {error.strerror or error}") from None
    finally:
        temporary.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with replacing(path) as temporary:
        temporary.write_text(text, encoding="utf-8", newline="")


def refuse_to_overwrite(path: Path, overwrite: bool) -> None:
    if path.is_dir():
        raise LonsdaleError(f"{path} is a folder; --out takes the name of a file")
    if path.exists() and not overwrite:
        raise LonsdaleError(f"{path} exists; choose another --out, or add --overwrite")


def refuse_to_lose(path: Path, *inputs: object) -> None:
    """For an output of another kind than the inputs, which could never be meant to replace one."""
    if path.exists() and any(
        isinstance(i, str | os.PathLike) and os.path.exists(i) and path.samefile(i) for i in inputs
    ):
        raise LonsdaleError(f"{path} is one of the inputs; choose another --out")


def make_folder(folder: Path, store: str = "", views: Sequence[str] = ()) -> None:
    """Unless it holds some of a job's ``views`` without the ``store`` that would make them that job's own."""
    taken = [name for name in views if (folder / name).exists() and not (folder / store).exists()]
    if taken:
        raise LonsdaleError(f"{folder} holds {taken[0]} but no {store} to resume from; choose another --out")
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        cause = "it is a file" if isinstance(error, FileExistsError) else error.strerror
        raise LonsdaleError(f"cannot write to the folder {folder}: {cause}") from None


def file_stem(serial: int, name: str) -> str:
    """For the files of one structure of a batch: distinct and safe on any system, whatever its id."""
    return f"{serial:03}_{re.sub(r'[^A-Za-z0-9.-]+', '_', name)[:60]}"
