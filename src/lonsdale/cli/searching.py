"""The commands that make and show a run folder."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Context, Option

import lonsdale
from lonsdale.cli.messages import format_table, progress_bar, resumable, say
from lonsdale.cli.options import Calculator, Potential, Pressure, WorkerCount

_OBJECTIVES = (
    "enthalpy, bulk, shear, youngs, hardness, density or a target of --model. The first sorts the results."
)
_SHOWN = {
    "id": "{id}",
    "group": "{space_group}",
    "eV/atom up": "{above_lowest_eV_atom:.3f}",
    "g/cm3": "{density_g_cm3:.2f}",
    "B GPa": "{bulk_modulus_GPa:.0f}",
    "G GPa": "{shear_modulus_GPa:.0f}",
    "E GPa": "{youngs_modulus_GPa:.0f}",
    "H GPa": "{hardness_GPa:.0f}",
    "known as": "{known_as}",
}


def search(
    context: Context,
    formula: Annotated[str, Argument(help="One formula unit, such as C, SiC or SrTiO3.")],
    out: Annotated[Path, Option(help="The run folder. The same command resumes it.")],
    atoms: Annotated[
        str, Option(help="Atoms in the conventional cell that a candidate is drawn in.")
    ] = "1-40",
    maximize: Annotated[list[str] | None, Option(help=_OBJECTIVES)] = None,
    minimize: Annotated[list[str] | None, Option(help="As --maximize.", show_default="enthalpy")] = None,
    model: Annotated[Path | None, Option(help="From `lonsdale train`: its targets become columns.")] = None,
    window: Annotated[float, Option(help="Keep structures within this many eV/atom of the lowest.")] = 0.6,
    pressure: Pressure = 0.0,
    method: Annotated[str, Option(help="random, swarm (the carbon paper's) or swarm-global.")] = "random",
    generations: Annotated[int | None, Option(show_default="50")] = None,
    population: Annotated[int, Option(help="Candidates in a generation.")] = 100,
    seconds: Annotated[float | None, Option(help="Run to this wall time, in place of --generations.")] = None,
    seed: Annotated[int | None, Option(help="One seed gives one result.", show_default="random")] = None,
    workers: WorkerCount = None,
    potential: Potential = None,
    calculator: Calculator = None,
) -> None:
    """Search for crystals with a wanted property.

    Example: lonsdale search C --maximize youngs --out run
    """
    typed = list(context.params)  # in the order of the command line
    with resumable(), progress_bar("Searching") as show:
        run = lonsdale.search(
            formula,
            out,
            atoms=atoms,
            maximize=maximize or (),
            minimize=minimize or (),
            minimize_first=typed.index("minimize") < typed.index("maximize"),
            model=model,
            window=window,
            pressure=pressure,
            method=method,
            generations=generations,
            population=population,
            seconds=seconds,
            seed=seed,
            workers=workers,
            potential=potential,
            calculator=calculator,
            progress=lambda share, candidates: show(share, f"{candidates} candidates"),
        )
    if run.structures:
        rows = [[cell.format(**best.info) for cell in _SHOWN.values()] for best in run.structures[:10]]
        # A model's columns come after the search's own, each with its uncertainty.
        keys = list(run.structures[0].info)
        predicted = [key for key in keys[keys.index("known_as") + 1 :] if f"{key}_std" in keys]
        for row, best in zip(rows, run.structures, strict=False):
            row[-1:-1] = [f"{best.info[key]:.5g}" for key in predicted]
        print(format_table([[*list(_SHOWN)[:-1], *predicted, "known as"], *rows]))
    summary = run.summary
    say(
        f"{summary['distinct']} distinct stable structures from {summary['candidates']} candidates "
        f"in {summary['seconds']:.1f} s, with seed {summary['settings']['seed']}: {out / 'results.csv'}"
    )
    if holes := summary["dropped"]["hole"]:
        say(f"{holes} set aside as holes of the potential: {out / 'suspect.extxyz'}")
    if not run.structures:
        say("Dropped: " + ", ".join(f"{n} {reason}" for reason, n in summary["dropped"].items() if n))


def report(folder: Annotated[Path, Argument(help="The folder of a search or a verification.")]) -> None:
    """Write a run's report.html again.

    Example: lonsdale report run
    """
    say(f"Wrote {lonsdale.report(folder)}")
