"""The one reader behind every command: files, folders and `Atoms` in, checked `Atoms` out."""

import logging
import zlib
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import partial
from os import PathLike
from pathlib import Path
from typing import TypeAlias

from ase import Atoms

from lonsdale.crystal.cell import Crystal
from lonsdale.errors import LonsdaleError
from lonsdale.io.checks import check_structure
from lonsdale.io.faults import Flaw
from lonsdale.io.formats import Format, format_by_content, format_by_name, suffix_of
from lonsdale.io.text import open_text

Source: TypeAlias = str | PathLike[str] | Atoms
Sources: TypeAlias = Source | Iterable[Source]
_Piece: TypeAlias = tuple[str, Callable[[str], Atoms]]  # its name, if any, and how to parse it

# In a folder, these lie beside structures. Named outright, they are tried like any file.
_COMPANIONS = frozenset(
    """.csv .tsv .xlsx .xls .ods .md .rst .json .yaml .yml .toml .html .pdf .png .jpg .svg .py .sh .db
    .log .npz .hkl .fcf .lst .upf""".split()
)


def as_list(sources: Sources) -> list[Source]:
    return [sources] if isinstance(sources, str | PathLike | Atoms) else list(sources)


def read_each(sources: Sources, check: bool = True) -> Iterator[Atoms | Flaw]:
    """Each structure, or in its place the reason why it cannot be used, in constant memory."""
    listed = as_list(sources)
    names = Counter(Path(source).name for source in listed if not isinstance(source, Atoms))
    several_folders = sum(not isinstance(source, Atoms) and Path(source).is_dir() for source in listed) > 1
    for serial, source in enumerate(listed, 1):
        if isinstance(source, Atoms):
            yield _parsed(
                partial(_checked_copy, source), str(source.info.get("id", f"structure {serial}")), str(serial)
            )
        elif (path := Path(source)).is_dir():
            yield from _read_folder(path, path if several_folders else Path(), check)
        else:
            # Many files are called POSCAR, and then only their folders tell them apart.
            yield from _read_file(path, path.name if names[path.name] == 1 else path.as_posix(), check)


def _read_folder(folder: Path, prefix: Path, check: bool) -> Iterator[Atoms | Flaw]:
    skipped, n_read = [], 0
    for path in sorted(folder.rglob("*")):
        name = path.relative_to(folder)
        if path.is_dir() or any(part.startswith((".", "__MACOSX")) for part in name.parts):
            continue
        if _may_hold_structures(path):
            n_read += 1
            yield from _read_file(path, (prefix / name).as_posix(), check)
        else:
            skipped.append(name.as_posix())
    if not n_read:
        yield _placed(Flaw("the folder holds no structure files"), str(folder), folder.name)
    elif skipped:
        shown = ", ".join(skipped[:5]) + ", …" * (len(skipped) > 5)
        logging.getLogger("lonsdale").warning(
            "%s: passed over %d that are not structure files: %s", folder, len(skipped), shown
        )


def _may_hold_structures(path: Path) -> bool:
    try:
        return suffix_of(path) not in _COMPANIONS and bool(_own_format(path) or ase_format(path))
    except (OSError, EOFError, zlib.error, Flaw):
        return True  # reading it will say what is wrong


def _own_format(path: Path) -> Format | None:
    if path.exists() and not path.is_file():
        raise Flaw("it is not a regular file")
    return format_by_name(path) or format_by_content(path)


def ase_format(path: Path) -> str | None:
    """The format that ASE takes the name to imply."""
    from ase.io.formats import UnknownFileTypeError, filetype, ioformats

    try:
        name = filetype(str(path), read=False)
    except UnknownFileTypeError:
        return None
    # ASE would run a .py file, and takes every .in for FHI-aims's.
    return (
        name if name in ioformats and name != "py" and (name != "aims" or "geometry" in path.name) else None
    )


def _read_file(path: Path, name: str, check: bool) -> Iterator[Atoms | Flaw]:
    """A piece is held back until the next is seen, since a lone structure takes the file's name."""
    held: _Piece | None = None
    labels: set[str] = set()
    serial, failure = 0, None

    def finished(piece: _Piece, is_alone: bool) -> Atoms | Flaw:
        label = (
            piece[0]
            if piece[0] and piece[0] not in labels
            else f"{piece[0]}#{serial}"
            if piece[0]
            else str(serial)
        )
        if piece[0]:
            labels.add(label)
        part = "" if is_alone else f":{label}"
        return _parsed(piece[1], f"{path}{part}", f"{name}{part}")

    pieces = _pieces(path, check)
    while True:
        try:
            piece = next(pieces, None)
        except (EOFError, zlib.error):
            piece, failure = None, Flaw("truncated or damaged: the compressed data ends early")
        except OSError as error:
            piece, failure = None, Flaw(error.strerror or str(error))
        except Flaw as flaw:
            piece, failure = None, flaw
        if held is not None:
            yield finished(held, serial == 1 and piece is None and failure is None)
        if piece is None:
            break
        held, serial = piece, serial + 1
    if failure is not None:
        yield _placed(failure, str(path), name)


def _pieces(path: Path, check: bool) -> Iterator[_Piece]:
    kind = _own_format(path)
    if kind is None:
        yield from (("", partial(_checked_copy, atoms)) for atoms in _read_with_ase(path))
        return

    def parse(piece: object, where: str) -> Atoms:
        atoms = kind.parse(piece, where, check)
        if not kind.checks_overlaps:
            _check(atoms)
        return atoms

    with open_text(path) as stream:
        yield from ((label, partial(parse, piece)) for label, piece in kind.split(stream))


def _read_with_ase(path: Path) -> Iterator[Atoms]:
    import ase.io
    from ase.io.formats import filetype

    if not path.stat().st_size:
        raise Flaw("the file is empty")
    n_read, kind = 0, None
    try:
        kind = filetype(str(path))
        for atoms in ase.io.iread(path, format=kind, do_not_split_by_at_sign=True) if kind != "py" else ():
            n_read += 1
            yield atoms
    except Exception as error:  # ASE's readers raise whatever their parsing meets
        if kind == ase_format(path) or n_read:
            cause = " ".join(str(error).split())[:200] or type(error).__name__
            raise Flaw(f"truncated or malformed: ASE cannot read it as {kind}: {cause}") from None
    if not n_read:
        raise Flaw("it holds no structure in a format that Lonsdale or ASE knows")


def _checked_copy(source: Atoms, where: str) -> Atoms:
    atoms = source.copy()
    atoms.calc = source.calc
    _check(atoms)
    return atoms


def _check(atoms: Atoms) -> None:
    try:
        check_structure(atoms)
    except Flaw as flaw:
        flaw.info, flaw.numbers = atoms.info, set(atoms.numbers.tolist())
        if len(atoms) and not (atoms.pbc.any() and atoms.cell.any()):
            atoms.pbc = False
            with suppress(ValueError, LonsdaleError):
                check_structure(Crystal.in_vacuum(atoms, 5.0).to_atoms())
                flaw.molecule = atoms
        raise


def _parsed(parse: Callable[[str], Atoms], where: str, name: str) -> Atoms | Flaw:
    try:
        atoms = parse(where)
    except LonsdaleError as error:
        return _placed(error if isinstance(error, Flaw) else Flaw(str(error)), where, name)
    atoms.info["id"] = str(atoms.info.get("id", name))
    return atoms


def _placed(flaw: Flaw, where: str, name: str) -> Flaw:
    own = str(flaw.info.get("id", ""))
    flaw.where = f"{where} ({own})" if own and own != where else where
    flaw.info = flaw.info | {"id": own or name}
    return flaw.with_traceback(None)
