"""The commands that use and make potentials."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import lonsdale
from lonsdale.cli.messages import format_table, progress_bar, resumable, say
from lonsdale.cli.options import (
    Calculator,
    Cutoff,
    Files,
    KSpacing,
    OutFile,
    Overwrite,
    Potential,
    Pressure,
    Pseudos,
    Pw,
    WorkerCount,
    given,
)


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
    chosen = given(locals())
    with progress_bar("Relaxing") as show:
        relaxed = lonsdale.relax(**chosen, progress=lambda done: show(None, f"{done} structures"))
    say(f"Wrote {len(relaxed)} relaxed to {out}")


def fit_potential(
    files: Files,
    out: OutFile,
    test: Annotated[list[Path] | None, Option(help="Frames to test on.", show_default="a tenth")] = None,
    group: Annotated[
        str | None, Option(help="Frames that share this key stay together.", show_default="by structure")
    ] = None,
    radial_cutoff: Annotated[float | None, Option(help="In Å.", show_default="5")] = None,
    angular_cutoff: Annotated[float | None, Option(help="In Å.", show_default="4")] = None,
    channels: Annotated[
        int | None, Option(help="Radial functions, GPUMD's n_max + 1.", show_default="8")
    ] = None,
    degree: Annotated[int | None, Option(help="Of the harmonics, GPUMD's l_max.", show_default="4")] = None,
    neurons: Annotated[int | None, Option(help="For each element.", show_default="48")] = None,
    steps: Annotated[int, Option(help="Of training, each on about 160 atoms.")] = 10_000,
    seed: int = 0,
    start: Annotated[Path | None, Option(help="An earlier fit to go on from.")] = None,
    check: Annotated[bool, Option(help="Refuse labels that contradict the others.")] = True,
    overwrite: Overwrite = False,
) -> None:
    """Fit a NEP4 potential to frames with energies, forces and stresses.

    Example: lonsdale fit-potential frames.extxyz --out nep.txt
    """
    chosen = given(locals())
    with resumable(), progress_bar("Fitting") as show:
        fit = lonsdale.fit_potential(**chosen, progress=lambda step: show(step / steps, f"step {step}"))
    say(f"Wrote {out} and {out}.html. It saw {fit.n_trained} frames, and {fit.n_held_out} were held out.")
    if not fit.by_structure:
        say("The frames hold too few structures to spare one, so these errors say little about any other.")
    rows = {"potential": fit.errors, "element means": fit.baseline}
    header = ["held-out RMSE", *fit.errors._fields]
    print(format_table([header, *([name, *(f"{e:.3f}" for e in errors)] for name, errors in rows.items())]))


def learn_potential(
    formula: Annotated[str, Argument(help="As for search: Si, SiC or B-N.")],
    out: Annotated[Path, Option(help="The folder. The same command resumes it.")],
    atoms: Annotated[
        str, Option(help="Atoms in the conventional cell that a candidate is drawn in.")
    ] = "1-8",
    pressure: Annotated[
        str, Option(help="In GPa. With several, such as 0,20,50, the rounds take turns.")
    ] = "0",
    data: Annotated[list[Path] | None, Option(help="Frames already labelled in the same way.")] = None,
    check: Annotated[bool, Option(help="Refuse --data whose labels contradict the others.")] = True,
    frames: Annotated[int, Option(help="Labelled in each round.")] = 24,
    rounds: Annotated[int, Option(help="At most.")] = 15,
    tolerance: Annotated[float, Option(help="Of fresh results' energies, as an RMSE in eV/atom.")] = 0.02,
    steps: Annotated[int, Option(help="Of training, in each round.")] = 1000,
    seed: int = 0,
    calculator: Calculator = None,
    pw: Pw = None,
    pseudos: Pseudos = None,
    cutoff: Cutoff = None,
    k_spacing: KSpacing = None,
    workers: WorkerCount = None,
) -> None:
    """Learn a potential from nothing, with labels from Quantum ESPRESSO or a calculator.

    Example: lonsdale learn-potential Si --out silicon
    """
    chosen = given(locals())

    def tell(row: dict[str, Any]) -> None:
        error = row["fresh_energy_meV_atom"]
        say(
            f"Round {row['round']}: {row['frames']} frames"
            + f"; fresh results were {error} meV/atom off" * (error != "")
        )

    with resumable():
        learnt = lonsdale.learn_potential(**chosen, progress=tell)
    print(format_table([list(learnt.rounds[0]), *(list(row.values()) for row in learnt.rounds)]))
    say(f"Wrote {learnt.potential}, and a search with it to {learnt.run.folder}")
    if not learnt.converged:
        raise lonsdale.LonsdaleError(
            f"fresh results were not within {tolerance:g} eV/atom twice running; raise --rounds to go on"
        )
