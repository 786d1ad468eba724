"""`vasp-decks`: input files for those who hold a VASP licence."""

from functools import partial
from os import PathLike
from pathlib import Path

from ase import Atoms

from lonsdale.crystal.cell import Crystal
from lonsdale.errors import LonsdaleError
from lonsdale.io.files import file_stem, make_folder, write_text
from lonsdale.io.reading import Sources, read_each
from lonsdale.io.vasp_decks import vasp_files
from lonsdale.optimizer.symmetric import standard_within_limits
from lonsdale.workflows.batches import Batch, explaining
from lonsdale.workflows.engines import check_pressure


def vasp_decks(
    files: Sources, out: str | PathLike[str], *, pressure: float = 0.0, overwrite: bool = False
) -> list[Path]:
    """A folder in ``out`` for each structure: its primitive cell, in the axes of the input."""
    check_pressure(pressure)
    make_folder(Path(out))

    def write_deck(serial: int, atoms: Atoms) -> Path:
        name = str(atoms.info["id"])
        folder = Path(out, file_stem(serial, name))
        if folder.exists() and not overwrite:
            raise LonsdaleError(f"{folder} exists; choose another --out, or add --overwrite")
        standard = standard_within_limits(Crystal.from_atoms(atoms))
        crystal, symmetry = standard.primitive()
        crystal = crystal._replace(lattice=crystal.lattice @ standard.rotation)
        for path, text in vasp_files(name, crystal, symmetry.rotations, pressure).items():
            write_text(folder / path, text)
        return folder

    numbered = enumerate(read_each(files), 1)
    batch = Batch(explaining(partial(write_deck, serial))(atoms) for serial, atoms in numbered)
    return batch.finish(list(batch))
