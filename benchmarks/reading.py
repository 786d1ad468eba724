"""Time reading beside ASE and pymatgen, and the commands' memory at ten times the size.

    python benchmarks/reading.py FOLDER_OF_CIFS FRAMES.extxyz.gz [FEWER_FRAMES.extxyz.gz]

Targets: CIFs 10 times as fast as the faster peer; the compressed frames no slower than ASE reads
them decompressed; constant memory in info, select and convert, which take the last file.
"""

import contextlib
import gzip
import logging
import sys
import tempfile
import time
import warnings
from collections.abc import Callable
from pathlib import Path

import ase.io
from processes import run_lonsdale
from pymatgen.core import Structure

import lonsdale


def seconds(reader: Callable[[Path], object], paths: list[Path]) -> float:
    """A file that a reader refuses counts the time that it took to refuse."""
    start = time.perf_counter()
    for path in paths:
        with contextlib.suppress(Exception):
            reader(path)
    return time.perf_counter() - start


def main() -> None:
    warnings.simplefilter("ignore")
    logging.disable()
    cifs, frames = sorted(Path(sys.argv[1]).glob("*.cif")), Path(sys.argv[2])
    readers = {"Lonsdale": lonsdale.read, "ASE": ase.io.read, "pymatgen": Structure.from_file}
    for name, reader in readers.items():
        first = seconds(reader, cifs)  # loads code and tables
        print(f"{len(cifs)} CIFs, {name}: {seconds(reader, cifs):.3f} s; the first time, {first:.2f} s")
    with tempfile.TemporaryDirectory() as scratch:
        plain, tenfold = Path(scratch, "plain.extxyz"), Path(scratch, "tenfold.extxyz.gz")
        plain.write_bytes(gzip.decompress(frames.read_bytes()))
        tenfold.write_bytes(Path(sys.argv[-1]).read_bytes() * 10)
        ours, theirs = seconds(lonsdale.read, [frames]), seconds(lambda path: ase.io.read(path, ":"), [plain])
        print(f"frames: Lonsdale {ours:.2f} s compressed, ASE {theirs:.2f} s decompressed")
        out = f"--out {scratch}/out.extxyz --overwrite"
        for command in (f"convert {out}", f"select --elements C,H,N --exclude polymers {out}", "info --json"):
            for path in (Path(sys.argv[-1]), tenfold):
                usage = run_lonsdale(f"{command} {path}")
                print(f"{command.split()[0]} {path.name}: {usage['wall']:.1f} s, {usage['MB']:.0f} MB")


if __name__ == "__main__":
    main()
