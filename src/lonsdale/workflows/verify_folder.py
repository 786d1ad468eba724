"""The folder that `verify` writes."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from lonsdale.arrays import Floats
from lonsdale.crystal.cell import Crystal
from lonsdale.crystal.zone import ZonePath
from lonsdale.errors import LonsdaleError
from lonsdale.io.extxyz_writing import format_frame
from lonsdale.io.files import file_stem, make_folder, write_text
from lonsdale.io.table_writing import csv_line, format_csv
from lonsdale.reporting import property_plots
from lonsdale.reporting.explorer import Detail
from lonsdale.reporting.verify_page import DETAILED, TENSOR, verify_page
from lonsdale.workflows.dossier import Verified
from lonsdale.workflows.run_folder import STORE

RECORD, FORMAT_VERSION = "verify.json", 1
_FILES = ("results.csv", "structures.extxyz", "report.html", "plots")


def claim(folder: Path, job: dict[str, Any], columns: Sequence[str], overwrite: bool) -> None:
    """Make the folder, unless results there would be lost. ``job`` is what decides the numbers."""
    make_folder(folder)
    if (folder / STORE).exists():
        raise LonsdaleError(f"{folder} holds a search; choose another --out")
    if overwrite or not (taken := [name for name in _FILES if (folder / name).exists()]):
        pass
    elif not (folder / RECORD).exists():
        raise LonsdaleError(f"{folder / taken[0]} exists; choose another --out, or add --overwrite")
    elif (record := _read(folder))["rows"] and any("formula" in row for row in record["rows"]):
        differs = [key for key, value in job.items() if record["job"].get(key) != value]
        differs += ["it has columns that are not asked for now"] * bool(set(record["columns"]) - set(columns))
        if differs:
            raise LonsdaleError(
                f"{folder} holds another verification (what differs: {', '.join(differs)}); "
                "choose another --out, or add --overwrite"
            )
    if not (folder / RECORD).exists():
        _write(folder, {"job": job, "columns": [], "rows": [], "plots": []})


def write_plots(folder: Path, serial: int, result: Verified) -> list[str]:
    """Each figure, and the numbers of each dispersion. Returns the names of the files."""
    name, row, files = str(result.row["id"]), result.row, {}
    if result.elastic is not None and row["mechanically_stable"]:
        extremes = row["youngs_min_GPa"], row["youngs_max_GPa"]
        files["youngs_surface.svg"] = property_plots.youngs_surface(name, result.elastic, extremes)
        files["youngs_sections.svg"] = property_plots.youngs_sections(name, result.elastic)
    if (phonons := result.phonons) is not None:
        files["phonons.svg"] = property_plots.dispersion_plot(name, phonons)
        files["phonons.csv"] = _path_table(phonons.path, phonons.dispersion, "THz")
        lines = ("{:.4f},{:.5f}\n".format(*line) for line in phonons.density.tolist())
        files["phonon_dos.csv"] = "frequency_THz,states_per_THz\n" + "".join(lines)
    for level, bands in result.bands.items():
        files[f"bands_{level}.svg"] = property_plots.band_plot(name, level.upper(), bands)
        files[f"bands_{level}.csv"] = _path_table(bands.path, bands.levels, "eV")
    stem = file_stem(serial, name)
    for ending, text in files.items():
        write_text(folder / "plots" / f"{stem}_{ending}", text)
    return [f"{stem}_{ending}" for ending in files]


def _path_table(path: ZonePath, values: Floats, unit: str) -> str:
    bands = (f"band_{band + 1}_{unit}" for band in range(values.shape[1]))
    template = "%s,%.5f,%.5f,%.5f,%.5f" + ",%.4f" * values.shape[1] + "\n"
    rows = zip(path.labels, path.distances.tolist(), path.points.tolist(), values.tolist(), strict=True)
    lines = [template % (label, distance, *point, *row) for label, distance, point, row in rows]
    return csv_line(["label", "distance_per_A", "k1", "k2", "k3", *bands]) + "".join(lines)


def write_results(
    folder: Path,
    job: dict[str, Any],
    settings: dict[str, Any],
    columns: Sequence[str],
    results: Sequence[Verified],
    plots: list[list[str]],
) -> None:
    rows = [{column: result.row[column] for column in columns if column in result.row} for result in results]
    try:
        earlier = {name for names in _read(folder)["plots"] for name in names}
    except LonsdaleError:  # it is being overwritten
        earlier = set()
    for name in earlier.difference(*plots):  # the user's own files there stay
        (folder / "plots" / Path(name).name).unlink(missing_ok=True)
    write_text(folder / "results.csv", format_csv(columns, rows))
    frames = (format_frame(result.structure) for result in results if result.structure is not None)
    write_text(folder / "structures.extxyz", "".join(frames))
    crystals = [
        r.structure and [array.tolist() for array in Crystal.from_atoms(r.structure)] for r in results
    ]
    record = {
        "job": job,
        "settings": settings,
        "columns": columns,
        "rows": rows,
        "crystals": crystals,
        "plots": plots,
    }
    _write(folder, record)
    write_page(folder, record)


def write_page(folder: Path, record: dict[str, Any] | None = None) -> None:
    record = record or _read(folder)
    if not record["rows"]:
        raise LonsdaleError(f"the verification in {folder} has not ended")
    paths = [[folder / "plots" / Path(name).name for name in names] for names in record["plots"][:DETAILED]]
    plots = [
        [p.read_text(encoding="utf-8") for p in group if p.suffix == ".svg" and p.is_file()]
        for group in paths
    ]
    details = map(_detail, record["rows"], record["crystals"])
    write_text(folder / "report.html", verify_page(record["settings"], record["rows"], details, plots))


def _detail(row: dict[str, Any], arrays: list[Any] | None) -> Detail | None:
    elastic = (
        np.array([[row[name] for name in line] for line in TENSOR])
        if row.get("mechanically_stable")
        else None
    )
    is_definite = (
        elastic is not None and np.linalg.eigvalsh(elastic)[0] > 0
    )  # rounding may have spoilt a soft one
    return None if arrays is None else Detail(Crystal.of(*arrays), None, elastic if is_definite else None)


def _write(folder: Path, record: dict[str, Any]) -> None:
    write_text(folder / RECORD, json.dumps({"format": FORMAT_VERSION, **record}) + "\n")


def _read(folder: Path) -> dict[str, Any]:
    path = folder / RECORD
    try:
        record = json.loads(path.read_text(encoding="utf-8"))
        if record["format"] > FORMAT_VERSION:
            raise LonsdaleError(f"{path} has format {record['format']}, from a newer Lonsdale than this one")
        return record | {key: record[key] for key in ("job", "columns", "rows", "plots")}
    except (OSError, ValueError, KeyError, TypeError):
        raise LonsdaleError(f"{path} is damaged; verify again with --overwrite") from None
