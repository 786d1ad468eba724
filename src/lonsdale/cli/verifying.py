"""The commands that check structures, with a potential or from first principles."""

from pathlib import Path
from typing import Annotated, Any

from typer import Option

import lonsdale
from lonsdale.cli import options
from lonsdale.cli.messages import format_table, progress_bar, resumable, say
from lonsdale.cli.options import given

_SHOWN = {
    "id": ("id", ""),
    "group": ("space_group", ""),
    "eV/atom up": ("above_reference_eV_atom", ".3f"),
    "B GPa": ("bulk_modulus_GPa", ".0f"),
    "G GPa": ("shear_modulus_GPa", ".0f"),
    "E GPa": ("youngs_modulus_GPa", ".0f"),
    "H GPa": ("hardness_GPa", ".0f"),
    "Born stable": ("mechanically_stable", ""),
    "phonons stable": ("dynamically_stable", ""),
    "lowest THz": ("lowest_frequency_THz", ".2f"),
    "PBE eV": ("gap_pbe_eV", ".2f"),
    "HSE06 eV": ("gap_hse06_eV", ".2f"),
    "direct": ("gap_is_direct", ""),
    "known as": ("known_as", ""),
}
_ROWS_SHOWN = 20


def verify(
    files: options.Files,
    out: Annotated[Path, Option(help="The folder to write. The same command resumes it.")],
    phonons: Annotated[
        bool, Option("--phonons", help="Dispersion, density of states and a verdict.")
    ] = False,
    bands: Annotated[str, Option(help="pbe, or pbe,hse06. Needs Quantum ESPRESSO.", show_default=False)] = "",
    dft: Annotated[bool, Option("--dft", help="PBE from Quantum ESPRESSO, in place of a potential.")] = False,
    reference: Annotated[list[Path] | None, Option(help="Structures to give the enthalpy against.")] = None,
    pressure: options.Pressure = 0.0,
    potential: options.Potential = None,
    calculator: options.Calculator = None,
    supercell: Annotated[
        str | None,
        Option(help="For phonons: repeats of the conventional cell, as 2,2,3.", show_default="converged"),
    ] = None,
    pw: options.Pw = None,
    pseudos: options.Pseudos = None,
    cutoff: options.Cutoff = None,
    k_spacing: options.KSpacing = None,
    workers: options.WorkerCount = None,
    scheduler: options.Scheduler = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Find elastic constants, hardness, phonons and band gaps.

    Example: lonsdale verify run --phonons --out checked
    """
    chosen = given(locals())
    try:
        with resumable(), progress_bar("Verifying") as show:
            results = lonsdale.verify(
                **chosen,
                keep_phonons=False,
                progress=lambda share, count: show(share, f"{count} DFT calculations" if count else ""),
            )
    except lonsdale.BatchError as error:
        _summarize([result.row for result in error.result], out)
        raise
    _summarize([result.row for result in results], out)


def _summarize(rows: list[dict[str, Any]], out: Path) -> None:
    done = [row for row in rows if "formula" in row]
    shown = {title: how for title, how in _SHOWN.items() if any(row.get(how[0], "") != "" for row in done)}
    if done:
        cells = [[_cell(row.get(key), style) for key, style in shown.values()] for row in done[:_ROWS_SHOWN]]
        print(format_table([list(shown), *cells]))
    noted = [row for row in rows if "note" in row]
    for row in noted[:_ROWS_SHOWN]:
        say("{id}: {note}".format(**row))
    if len(noted) > _ROWS_SHOWN:
        say(f"{len(noted) - _ROWS_SHOWN} more have a note")
    stable = sum(
        row.get("mechanically_stable", False) and row.get("dynamically_stable", True) for row in done
    )
    say(f"{stable} of {len(rows)} are stable by the tests made: {out / 'results.csv'}, {out / 'report.html'}")


def _cell(value: Any, style: str) -> str:
    if value is None:
        return "-"
    return ("NO", "yes")[value] if isinstance(value, bool) else format(value, style.replace(".", "z."))


def vasp_decks(
    files: options.Files,
    out: Annotated[Path, Option(help="The folder to write, with one inside it for each structure.")],
    pressure: options.Pressure = 0.0,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace decks of the same name.")] = False,
) -> None:
    """Write VASP's input for the relaxation, the elastic tensor and the bands.

    Example: lonsdale vasp-decks run/best --out decks
    """
    say(
        f"Wrote {len(lonsdale.vasp_decks(files, out, pressure=pressure, overwrite=overwrite))} decks to {out}"
    )
