"""The commands that make and show a run folder."""

import json
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Context, Option

import lonsdale
from lonsdale.cli.messages import format_table, progress_bar, resumable, say
from lonsdale.cli.options import Calculator, Potential, Scheduler, WorkerCount, given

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
}


def search(
    context: Context,
    formula: Annotated[
        str | None,
        Argument(help="C, SiC or SrTiO3; or B-N or MgO-SiO2, for any proportion.", show_default=False),
    ] = None,
    out: Annotated[Path | None, Option(help="The run folder. The same command resumes it.")] = None,
    atoms: Annotated[
        str | None,
        Option(help="Atoms in the conventional cell that a candidate is drawn in.", show_default="1-40"),
    ] = None,
    maximize: Annotated[list[str] | None, Option(help=_OBJECTIVES)] = None,
    minimize: Annotated[list[str] | None, Option(help="As --maximize.", show_default="enthalpy")] = None,
    model: Annotated[Path | None, Option(help="From `lonsdale train`: its targets become columns.")] = None,
    window: Annotated[float, Option(help="Keep structures within this many eV/atom of the lowest.")] = 0.6,
    pressure: Annotated[float | None, Option(help="In GPa.", show_default="0")] = None,
    method: Annotated[
        str | None,
        Option(help="adaptive, random, swarm (the paper's) or swarm-global.", show_default="adaptive"),
    ] = None,
    generations: Annotated[int | None, Option(show_default="50")] = None,
    population: Annotated[int | None, Option(help="Candidates in a generation.", show_default="100")] = None,
    seconds: Annotated[float | None, Option(help="Run to this wall time, in place of --generations.")] = None,
    seed: Annotated[int | None, Option(help="One seed gives one result.", show_default="random")] = None,
    start: Annotated[list[Path] | None, Option(help="Your own structures, as the first candidates.")] = None,
    known: Annotated[
        list[Path] | None, Option(help="Structures to name results by, beside the catalogue.")
    ] = None,
    calypso: Annotated[
        Path | None, Option(help="An input.dat, in place of FORMULA. Options override it.")
    ] = None,
    dry_run: Annotated[bool, Option("--dry-run", help="Print the settings as JSON, and stop.")] = False,
    workers: WorkerCount = None,
    scheduler: Scheduler = None,
    potential: Potential = None,
    calculator: Calculator = None,
) -> None:
    """Search for crystals with a wanted property.

    Example: lonsdale search C --maximize youngs --out run
    """
    options = given(locals())
    typed = list(options.pop("context").params)  # in the order of the command line
    with resumable(), progress_bar("Searching") as show:
        run = lonsdale.search(
            **options,
            minimize_first=typed.index("minimize") < typed.index("maximize"),
            progress=lambda share, candidates: show(share, f"{candidates} candidates"),
        )
    summary = run.summary
    if dry_run:
        print(json.dumps(summary, indent=2))
        return
    if run.structures:
        print(_table([best.info for best in run.structures[:10]], summary))
    say(
        f"{summary['distinct']} distinct local minima from {summary['candidates']} candidates "
        f"in {summary['seconds']:.1f} s, with seed {summary['settings']['seed']}: "
        f"{run.folder / 'results.csv'}"
    )
    if run.structures:
        say(f"The moduli are {summary['settings']['moduli']}.")
        if "-" in summary["settings"]["formula"] and "formation_eV_atom" not in run.structures[0].info:
            say("The hull lacks a pure end, so a phase on it may still decompose.")
    if holes := summary["dropped"]["hole"]:
        say(f"{holes} set aside as holes of the potential: {run.folder / 'suspect.extxyz'}")
    if not run.structures:
        say("Dropped: " + ", ".join(f"{n} {reason}" for reason, n in summary["dropped"].items() if n))


def _table(rows: list[dict[str, Any]], summary: dict[str, Any]) -> str:
    from lonsdale.crystal.known import UNKNOWN

    # A model's columns come after the search's own, each with its uncertainty.
    keys = list(rows[0])
    predicted = [key for key in keys[keys.index("known_as") + 1 :] if f"{key}_std" in keys]
    unknown = UNKNOWN if summary["settings"]["formula"] == "C" else ""
    cells = [
        [
            *(cell.format(**row) for cell in _SHOWN.values()),
            *(f"{row[k]:.5g}" for k in predicted),
            row["known_as"] or unknown,
        ]
        for row in rows
    ]
    return format_table([[*_SHOWN, *predicted, "known as"], *cells])


def report(folder: Annotated[Path, Argument(help="The folder of a search or a verification.")]) -> None:
    """Write a run's report.html again.

    Example: lonsdale report run
    """
    say(f"Wrote {lonsdale.report(folder)}")
