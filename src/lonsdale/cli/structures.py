"""The commands that read, convert and select structures."""

import json
import math
import os
import sys
from typing import Annotated, Any

from typer import Option

import lonsdale
from lonsdale.cli.messages import format_table, progress_bar, say
from lonsdale.cli.options import Check, Files, Labels, OutFile, Overwrite, given

_EXCLUSIONS = "disorder, errors, missing-coordinates, polymers, ions, zwitterions, charged-atoms, mixtures"


def info(
    files: Files,
    as_json: Annotated[bool, Option("--json", help="A JSON list with all that is known.")] = False,
    labels: Labels = None,
    check: Check = True,
) -> None:
    """Describe structures: formula, cell, symmetry and molecules.

    Example: lonsdale info cifs/ --json
    """
    from lonsdale.workflows.batches import Batch
    from lonsdale.workflows.describing import descriptions

    batch = Batch[dict[str, Any]](descriptions(files, labels, check))
    if as_json:
        print("[", end="")
        for description in batch:
            print("\n" if batch.n_good == 1 else ",\n", json.dumps(_finite(description), default=str), end="")
        print("\n]")
    else:
        for description in batch:
            print(_summary(description))
    batch.finish(None)


def _finite(value: Any) -> Any:
    """JSON has no NaN."""
    if isinstance(value, dict):
        return {str(key): _finite(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(_finite, value))
    return None if isinstance(value, float) and not math.isfinite(value) else value


def _summary(description: dict[str, Any]) -> str:
    line = "{id}: {formula}, {n_atoms} atoms, {volume_A3:.2f} A^3, {density_g_cm3:.3f} g/cm3"
    if description["space_group"]:
        line += ", {space_group_symbol} ({space_group})"
    if description["Z_prime"]:
        line += ", Z = {Z}, Z' = {Z_prime:.3g}"
    parts = [
        f"{part['count']} {part['formula']}"
        + ("", " chain", " layer", " framework")[part["dimensions"]]
        + (f" ({part['charge']:+})" if part["charge"] else " (zwitterion)" * bool(part["is_zwitterion"]))
        for part in description["components"]
    ]
    return f"{line.format_map(description)}; {', '.join(parts[:6])}{', ...' * (len(parts) > 6)}"


def convert(
    files: Files, out: OutFile, labels: Labels = None, check: Check = True, overwrite: Overwrite = False
) -> None:
    """Write the same structures and cells in the format that --out implies.

    Example: lonsdale convert cifs/ --labels energies.xlsx --out all.extxyz
    """
    chosen = given(locals())
    with progress_bar("Converting") as show:
        count = lonsdale.convert(**chosen, progress=lambda done: show(None, f"{done} structures"))
    say(f"Wrote {count} to {out}")


def select(
    files: Files,
    out: OutFile,
    preset: Annotated[
        str | None, Option(help="sfc-m, the filters of the SFC-M paper. Other options override it.")
    ] = None,
    elements: Annotated[str | None, Option(help="Allow only these, such as C,H,N,O.")] = None,
    max_r_factor: Annotated[str | None, Option(help="Such as 5% or 0.05.")] = None,
    max_temperature: Annotated[float | None, Option(help="Of the measurement, in K.")] = None,
    max_z: Annotated[float | None, Option(help="Formula units in the cell.")] = None,
    z_prime: Annotated[float | None, Option(help="Formula units in the asymmetric unit.")] = None,
    exclude: Annotated[list[str] | None, Option(help=f"Any of {_EXCLUSIONS}.")] = None,
    unique: Annotated[bool, Option("--unique", help="Keep only the first copy of a structure.")] = False,
    labels: Labels = None,
    check: Check = True,
    overwrite: Overwrite = False,
) -> None:
    """Write the structures that pass. The reasons for the others go to standard output, as CSV.

    Example: lonsdale select cifs/ --preset sfc-m --unique --out chosen.extxyz > reasons.csv
    """
    chosen = given(locals())
    from lonsdale.io.table_writing import csv_line

    header = [csv_line(["id", "removed_by", "reasons"])]

    def print_reasons(name: str, reasons: dict[str, str]) -> None:
        text = "; ".join(f"{test}: {reason.removeprefix(test + ': ')}" for test, reason in reasons.items())
        try:
            sys.stdout.write((header.pop() if header else "") + csv_line([name, next(iter(reasons)), text]))
        except BrokenPipeError:  # a reader such as `head` has had enough, but --out is still wanted
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())

    def summarize(selection: Any) -> None:
        rows = [[name, count, selection.failing[name]] for name, count in selection.removed.items()]
        if rows:
            say(format_table([["filter", "removed", "failing"], *rows]))
        say(
            f"Kept {selection.n_kept} of {selection.n_read}"
            + (f": {out}" if selection.n_kept else f", so {out} was not written")
        )

    try:
        with progress_bar("Selecting") as show:
            selection = lonsdale.select(
                **chosen, on_rejection=print_reasons, progress=lambda done: show(None, f"{done} structures")
            )
    except lonsdale.BatchError as error:
        summarize(error.result)
        raise
    summarize(selection)
