"""A search's folder: its store, and the files that are views of the store."""

import json
from collections import Counter
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from ase import Atoms
from threadpoolctl import threadpool_limits

from lonsdale.crystal.identity import Identity
from lonsdale.crystal.known import Catalogue
from lonsdale.errors import LonsdaleError
from lonsdale.exploration.archive import Entry, distinct_findings, hull_of
from lonsdale.exploration.examination import Finding, Rejection
from lonsdale.exploration.loop import Checkpoint
from lonsdale.exploration.objectives import pareto_front
from lonsdale.exploration.settings import Settings
from lonsdale.exploration.space import Space, make_space, read_blocks
from lonsdale.io.cif_writing import format_block
from lonsdale.io.extxyz_writing import format_frame
from lonsdale.io.files import replacing, write_text
from lonsdale.io.reading import Sources, as_list
from lonsdale.io.table_writing import format_csv
from lonsdale.jobs.store import Store, open_store
from lonsdale.properties.hull import UNKNOWN, Hull
from lonsdale.reporting.explorer import Detail
from lonsdale.reporting.search_page import search_page

STORE, BUILT_IN = "search.db", "built-in carbon"
VIEWS = ("results.csv", "structures.extxyz", "suspect.extxyz", "summary.json", "report.html", "best")
_SOURCES = ("from the elastic tensor", "predicted for PBE, from the elastic tensor and a learned model")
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


def results_in(files: Sources) -> list[Any]:
    """A run folder stands for its results. As any folder, it would give some twice, and its holes too."""
    return [
        Path(source, "structures.extxyz")
        if not isinstance(source, Atoms) and Path(source, STORE).is_file()
        else source
        for source in as_list(files)
    ]


def rewrite_page(folder: Path) -> None:
    with open_store(folder / STORE) as store:
        if store.get("settings") is None:
            raise LonsdaleError(f"the search in {folder} has not begun")
        _write_page(folder, *_tabulate(store, [Entry.from_json(record) for record in store.records()]))


def write_views(folder: Path, store: Store, entries: list[Entry]) -> Run:
    ranked, summary = _tabulate(store, entries)
    _write_page(folder, ranked, summary)  # first, while the least is held in memory
    rows, structures = [row for row, _ in ranked], []
    pressure = summary["settings"]["pressure_GPa"]
    for row, finding in ranked:
        structures.append(finding.crystal.to_atoms())
        structures[-1].info = row | ({"pressure_GPa": pressure} if pressure else {})
    write_text(folder / "results.csv", format_csv(list(rows[0]) if rows else RESULT_COLUMNS, rows))
    for name, frames in ("structures.extxyz", structures), ("suspect.extxyz", _suspects(entries)):
        with replacing(folder / name) as temporary, temporary.open("w", encoding="utf-8", newline="") as file:
            file.writelines(map(format_frame, frames))
    write_text(folder / "summary.json", json.dumps(summary, indent=2) + "\n")

    best = {
        f"{rank:02}_{row['id']}.cif": (row["id"], found)
        for rank, (row, found) in enumerate(ranked[:_BEST], 1)
    }
    for name in set(store.get("best") or ()) - set(best):  # the user's own files there stay
        (folder / "best" / Path(name).name).unlink(missing_ok=True)
    store.commit({"best": list(best)})
    for name, (identifier, finding) in best.items():
        write_text(
            folder / "best" / name, format_block(identifier, finding.crystal, finding.standard.symmetry)
        )
    return Run(folder, structures, summary)


Ranked = list[tuple[dict[str, Any], Finding]]  # the rows of results with their findings, best first


def _ranked(
    findings: dict[int, Finding], settings: Settings, space: Space, hull: Hull, catalogue: Catalogue
) -> Ranked:
    ends, ranked, costs = hull.at(np.eye(len(space.blocks))), [], []
    for candidate, finding in findings.items():
        formula, shares = finding.crystal.formula, space.shares_of(finding.crystal.numbers)
        floor = float(hull.at(shares))
        values = finding.properties | {"above_lowest_eV_atom": max(0.0, finding.enthalpy - floor)}
        row = {
            "id": f"{formula}-{candidate}",
            "formula": formula,
            "n_atoms": len(finding.crystal.numbers),
            "space_group": finding.space_group,
            **{column: round(values[column], decimals) for column, decimals in _DECIMALS.items()},
            "known_as": catalogue.known_as(finding.identity),
            **{column: value for column, value in values.items() if column not in _DECIMALS},  # a model's
        }
        if len(ends) > 1 and ends.max() < UNKNOWN / 2:
            row["formation_eV_atom"] = round(finding.enthalpy - float(shares @ ends), 5) + 0.0
        ranked.append((row, finding))
        costs.append([round(objective.cost(values, floor), 9) for objective in settings.objectives])
    if len(settings.objectives) > 1 and ranked:
        for (row, _), is_on_front in zip(ranked, pareto_front(np.array(costs)).tolist(), strict=True):
            row["on_pareto_front"] = is_on_front
    return [ranked[place] for place in sorted(range(len(ranked)), key=costs.__getitem__)]


def _with_carbon_moduli(findings: dict[int, Finding]) -> dict[int, Finding]:
    """Those of `predict` take the place of the tensor's, which steered the search."""
    from lonsdale.learning.carbon import carbon_moduli  # scikit-learn takes long to import

    predictor, stream, answers = carbon_moduli(), iter(findings.values()), []
    with threadpool_limits(1, "blas"):  # more threads would change the rounding
        while chunk := list(islice(stream, 500)):
            answers += predictor.answers(predictor.describe(f.crystal.to_atoms(), f.elastic) for f in chunk)
    return {
        candidate: finding._replace(properties=finding.properties | moduli)
        for (candidate, finding), moduli in zip(findings.items(), answers, strict=True)
    }


def _tabulate(store: Store, entries: list[Entry]) -> tuple[Ranked, dict[str, Any]]:
    """With the summary."""
    settings = Settings.from_json(store.get("settings"))
    space = _space_of(settings)
    hull, found = hull_of(entries, space), [e for e in entries if isinstance(e.outcome, Finding)]

    def is_inside(finding: Any) -> bool:
        return bool(
            finding.enthalpy
            <= hull.at(space.shares_of(finding.crystal.numbers)) + settings.window_eV_atom + 1e-9
        )

    inside = [entry for entry in found if is_inside(entry.outcome)]
    findings = distinct_findings(inside)
    is_predicted = store.get("potential") == BUILT_IN and settings.pressure_GPa == 0
    if is_predicted and findings:
        findings = _with_carbon_moduli(findings)
    catalogue = Catalogue((name, Identity.from_json(*fields)) for name, fields in store.get("known") or ())
    ranked = _ranked(findings, settings, space, hull, catalogue)

    checkpoint = Checkpoint(**store.get("checkpoint"))
    dropped = Counter(checkpoint.counts)
    candidates, converged, atoms, in_window = (
        dropped.pop(key, 0) for key in ("candidates", "converged", "primitive_atoms", "in_window")
    )
    dropped["above the window"] = converged - in_window + len(found) - len(inside)
    dropped["duplicate"] = in_window - len(entries) + len(inside) - len(findings)
    dropped.update({"unstable": 0, "hole": 0})
    dropped.update(entry.outcome.reason for entry in entries if isinstance(entry.outcome, Rejection))
    summary = {
        "settings": settings.to_json()
        | {"potential": store.get("potential"), "moduli": _SOURCES[is_predicted]},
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


def _write_page(folder: Path, ranked: Ranked, summary: dict[str, Any]) -> None:
    settings = Settings.from_json({key: summary["settings"][key] for key in Settings._fields})
    space, findings = _space_of(settings), [finding for _, finding in ranked]
    details = (Detail(f.crystal, f.standard.symmetry, f.elastic) for f in findings)
    shares = [float(space.shares_of(finding.crystal.numbers)[-1]) for finding in findings]
    write_text(
        folder / "report.html", search_page(settings, summary, [row for row, _ in ranked], details, shares)
    )


def _space_of(settings: Settings) -> Space:
    return make_space(read_blocks(settings.formula), settings.atoms, settings.pressure_GPa, settings.limits)
