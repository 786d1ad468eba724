"""Writing files so that a reader sees the old one or the new one, never a part."""

import os
from collections.abc import Iterator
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
