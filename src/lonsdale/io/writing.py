"""Structures out, in the format that a file's name implies."""

from collections.abc import Iterable
from pathlib import Path

from ase import Atoms

from lonsdale.errors import LonsdaleError
from lonsdale.io.extxyz import format_frame
from lonsdale.io.files import replacing


def write(path: Path, structures: Iterable[Atoms]) -> None:
    with replacing(path) as temporary:
        if path.suffix.lower() in (".extxyz", ".xyz"):
            with temporary.open("w", encoding="utf-8") as stream:
                stream.writelines(map(format_frame, structures))
            return
        import ase.io
        from ase.io.formats import UnknownFileTypeError, filetype, get_ioformat

        try:
            kind = get_ioformat(filetype(str(path), read=False)).name
            ase.io.write(temporary, list(structures), format=kind)
        except (UnknownFileTypeError, ValueError) as error:
            raise LonsdaleError(f"cannot write {path}: {error}") from None
