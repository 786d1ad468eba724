"""The commands that use and make potentials."""

from pathlib import Path
from typing import Annotated

from typer import Option

import lonsdale
from lonsdale.cli.messages import format_table, progress_bar, say
from lonsdale.cli.options import Calculator, Files, OutFile, Overwrite, Potential, Pressure, WorkerCount


def relax(
    files: Files,
    out: OutFile,
    pressure: Pressure = 0.0,
    potential: Potential = None,
    calculator: Calculator = None,
    workers: WorkerCount = None,
    overwrite: Overwrite = False,
) -> None:
    """Relax atoms and cells to 0.01 eV/Å and 0.1 GPa.

    Example: lonsdale relax guess.cif --pressure 50 --out relaxed.extxyz
    """
    with progress_bar("Relaxing") as show:
        relaxed = lonsdale.relax(
            files,
            out,
            pressure=pressure,
            potential=potential,
            calculator=calculator,
            workers=workers,
            overwrite=overwrite,
            progress=lambda done: show(None, f"{done} structures"),
        )
    say(f"Wrote {len(relaxed)} relaxed to {out}")


def fit_potential(
    files: Files,
    out: OutFile,
    cutoff: Annotated[float, Option(help="Of the radial terms, in Å.")] = 5.0,
    angular_cutoff: Annotated[float, Option(help="Of the angular terms, in Å.")] = 4.0,
    neurons: int = 48,
    steps: Annotated[int, Option(help="Of training, each on about 200 atoms.")] = 10_000,
    seed: int = 0,
    start: Annotated[Path | None, Option(help="An earlier fit to go on from.")] = None,
    overwrite: Overwrite = False,
) -> None:
    """Fit a NEP4 potential to frames with energies, forces and stresses.

    Example: lonsdale fit-potential frames.extxyz --out nep.txt
    """
    with progress_bar("Fitting") as show:
        fit = lonsdale.fit_potential(
            files,
            out,
            cutoff=cutoff,
            angular_cutoff=angular_cutoff,
            neurons=neurons,
            steps=steps,
            seed=seed,
            start=start,
            overwrite=overwrite,
            progress=lambda step: show(step / steps, f"step {step}"),
        )
    say(f"Wrote {out}. It was trained on {fit.n_trained} frames, and {fit.n_held_out} were held out.")
    rows = {"potential": fit.errors, "element means": fit.baseline}
    header = ["held-out RMSE", *fit.errors._fields]
    print(format_table([header, *([name, *(f"{e:.3f}" for e in errors)] for name, errors in rows.items())]))
