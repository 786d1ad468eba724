"""A search's folder: its store, and the files that are views of the store."""

import json
from collections import Counter
from pathlib import Path
from typing import Any, NamedTuple

from ase import Atoms

from lonsdale.crystal.known import name_of
from lonsdale.crystal.symmetry import standardize
from lonsdale.errors import LonsdaleError
from lonsdale.exploration.archive import Entry, distinct_findings
from lonsdale.exploration.examination import Finding, Rejection
from lonsdale.exploration.loop import Checkpoint
from lonsdale.exploration.objectives import COLUMNS
from lonsdale.exploration.settings import Settings
from lonsdale.io.cif_writing import format_block
from lonsdale.io.extxyz_writing import format_frame
from lonsdale.io.files import make_folder, write_text
from lonsdale.io.table_writing import format_csv
from lonsdale.jobs.store import Store, open_store
from lonsdale.reporting.search_page import search_page

STORE = "search.db"
VIEWS = ("results.csv", "structures.extxyz", "suspect.extxyz", "summary.json", "report.html", "best")
_BEST = 20  # structures written as CIF
_DECIMALS = {
    "density_g_cm3": 4,
    "enthalpy_eV_atom": 5,
    "above_lowest_eV_atom": 5,
    "bulk_modulus_GPa": 1,
    "shear_modulus_GPa": 1,
    "youngs_modulus_GPa": 1,
    "hardness_GPa": 1,
}
RESULT_COLUMNS = ("id", "formula", "n_atoms", "space_group", *_DECIMALS, "known_as")


class Run(NamedTuple):
    folder: Path
    structures: list[Atoms]  # best first; each one's ``info`` is its row of results.csv
    summary: dict[str, Any]  # as in summary.json


def claim(folder: Path) -> None:
    """Make the folder, unless a search there would replace files that are not its own."""
    make_folder(folder)
    taken = [] if (folder / STORE).exists() else [name for name in VIEWS if (folder / name).exists()]
    if taken:
        raise LonsdaleError(f"{folder} holds {taken[0]} but no {STORE} to resume from; choose another --out")


def rewrite_page(folder: Path) -> None:
    with open_store(folder / STORE) as store:
        if store.get("settings") is None:
            raise LonsdaleError(f"the search in {folder} has not begun")
        entries = [Entry.from_json(record) for record in store.records()]
        ranked, summary = _tabulate(store, entries)
        _write_page(folder, summary, [row for row, _ in ranked])


def write_views(folder: Path, store: Store, entries: list[Entry]) -> Run:
    ranked, summary = _tabulate(store, entries)
    rows, structures = [row for row, _ in ranked], []
    pressure = summary["settings"]["pressure_GPa"]
    for row, finding in ranked:
        structures.append(finding.crystal.to_atoms())
        structures[-1].info = row | ({"pressure_GPa": pressure} if pressure else {})
    write_text(folder / "results.csv", format_csv(list(rows[0]) if rows else RESULT_COLUMNS, rows))
    write_text(folder / "structures.extxyz", "".join(map(format_frame, structures)))
    write_text(folder / "suspect.extxyz", "".join(map(format_frame, _suspects(entries))))
    write_text(folder / "summary.json", json.dumps(summary, indent=2) + "\n")
    _write_page(folder, summary, rows)

    best = {
        f"{rank:02}_{row['id']}.cif": (row["id"], found)
        for rank, (row, found) in enumerate(ranked[:_BEST], 1)
    }
    for name in set(store.get("best") or ()) - set(best):  # the user's own files there stay
        (folder / "best" / Path(name).name).unlink(missing_ok=True)
    store.commit({"best": list(best)})
    for name, (identifier, finding) in best.items():
        standard = standardize(finding.crystal)
        write_text(folder / "best" / name, format_block(identifier, standard.crystal, standard.symmetry))
    return Run(folder, structures, summary)


def _tabulate(
    store: Store, entries: list[Entry]
) -> tuple[list[tuple[dict[str, Any], Finding]], dict[str, Any]]:
    """The rows of results with their findings, best first; and the summary."""
    settings = Settings.from_json(store.get("settings"))
    findings = distinct_findings(entries, settings.window_eV_atom)
    lowest = min((finding.enthalpy for finding in findings.values()), default=0.0)
    ranked = []
    for candidate, finding in sorted(
        findings.items(), key=lambda item: settings.objectives[0].cost(item[1].properties)
    ):
        formula = finding.crystal.formula
        values = finding.properties | {"above_lowest_eV_atom": finding.enthalpy - lowest}
        row = {
            "id": f"{formula}-{candidate}",
            "formula": formula,
            "n_atoms": len(finding.crystal.numbers),
            "space_group": finding.space_group,
            **{column: round(values[column], decimals) for column, decimals in _DECIMALS.items()},
            "known_as": name_of(finding.identity),
            **{column: value for column, value in values.items() if column not in _DECIMALS},  # a model's
        }
        ranked.append((row, finding))

    checkpoint = Checkpoint(**store.get("checkpoint"))
    dropped = Counter(checkpoint.counts)
    candidates, converged, atoms, in_window = (
        dropped.pop(key, 0) for key in ("candidates", "converged", "primitive_atoms", "in_window")
    )
    enthalpies = [e.outcome.enthalpy for e in entries if isinstance(e.outcome, Finding)]
    left_behind = sum(enthalpy > lowest + settings.window_eV_atom for enthalpy in enthalpies)
    dropped["above the window"] = converged - in_window + left_behind
    dropped["duplicate"] = in_window - len(entries) + len(enthalpies) - left_behind - len(findings)
    dropped.update({"unstable": 0, "hole": 0})
    dropped.update(entry.outcome.reason for entry in entries if isinstance(entry.outcome, Rejection))
    summary = {
        "settings": settings.to_json() | {"potential": store.get("potential")},
        "generations": checkpoint.generations,
        "seconds": round(checkpoint.seconds, 2),
        "candidates": candidates,
        "converged": converged,
        "distinct": len(findings),
        "mean_primitive_atoms": round(atoms / max(candidates, 1), 2),
        "dropped": dict(sorted(dropped.items())),
    }
    return ranked, summary


def _suspects(entries: list[Entry]) -> list[Atoms]:
    suspects = []
    for entry in sorted(entries, key=lambda entry: entry.candidate):
        if isinstance(hole := entry.outcome, Rejection) and hole.crystal is not None:
            suspects.append(hole.crystal.to_atoms())
            suspects[-1].info = {
                "id": f"{hole.crystal.formula}-{entry.candidate}",
                "enthalpy_eV_atom": round(hole.enthalpy, 5),
                "reason": hole.detail,
            }
    return suspects


def _write_page(folder: Path, summary: dict[str, Any], rows: list[dict[str, Any]]) -> None:
    objectives = Settings.from_json({k: summary["settings"][k] for k in Settings._fields}).objectives
    plotted = next((o.column for o in objectives if o.name != "enthalpy"), COLUMNS["density"])
    write_text(
        folder / "report.html", search_page(summary, list(rows[0]) if rows else RESULT_COLUMNS, rows, plotted)
    )
