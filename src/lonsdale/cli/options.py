"""Options that mean the same in every command."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

Files = Annotated[list[Path], Argument(help="Structure files, or folders of them.", show_default=False)]
OutFile = Annotated[Path, Option(help="The file to write.", show_default=False)]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace --out if it exists.")]
Pressure = Annotated[float, Option(help="In GPa.")]
Potential = Annotated[Path | None, Option(help="A NEP4 file. Pure carbon needs none.")]
Calculator = Annotated[str | None, Option(help="package.module:factory, which returns an ASE calculator.")]
WorkerCount = Annotated[int | None, Option(help="Threads to use.", show_default="all cores")]
Labels = Annotated[Path | None, Option(help="A CSV, TSV or xlsx table to join on its id column.")]
Check = Annotated[bool, Option(help="Refuse a structure that its file's formula, Z or volume contradicts.")]
Pw = Annotated[
    str | None, Option(help='pw.x, or a command such as "mpirun -n 8 pw.x".', show_default="found")
]
Pseudos = Annotated[Path | None, Option(help="A folder of PBE pseudopotentials.", show_default="SSSP")]
Cutoff = Annotated[float | None, Option(help="Of pw.x's wave functions, in Ry.", show_default="converged")]
KSpacing = Annotated[
    float | None, Option(help="Of pw.x's k-points, in 1/Å with 2π.", show_default="0.28; 0.15 for a metal")
]
Multipoles = Annotated[str, Option(help="b3lyp, or gfn2, which is a hundred times as fast and rougher.")]
ForceField = Annotated[str, Option(help="w99 or fit.")]
Scheduler = Annotated[str | None, Option(help="A Dask scheduler's address or file, in place of --workers.")]


def given(options: dict[str, Any]) -> dict[str, Any]:
    """A command's ``locals()``, for its function. What was left out takes the function's default."""
    return {name: value for name, value in options.items() if value is not None and value != []}
