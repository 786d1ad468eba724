"""The part of a report that answers to the pointer: a plot, a table, and the chosen structure in 3D.

Rows reach the page as JSON and are shown as text nodes, so nothing in them can become markup.
"""

import base64
import json
import math
import zlib
from collections.abc import Iterable, Sequence
from importlib.resources import files
from importlib.util import find_spec
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from ase.data import chemical_symbols

from lonsdale.arrays import Floats
from lonsdale.crystal.cell import Crystal
from lonsdale.crystal.symmetry import Symmetry
from lonsdale.io.cif_writing import format_block
from lonsdale.properties.directional import youngs_along
from lonsdale.reporting.pages import Row

_CHUNK = 100  # structures packed together; the page unpacks only those that are looked at
_ANGLES = np.linspace(0, np.pi, 60, endpoint=False)
_CIRCLE = np.column_stack([np.cos(_ANGLES), np.sin(_ANGLES), 0 * _ANGLES])
_SECTIONS = np.array([np.roll(_CIRCLE, shift, axis=1) for shift in range(3)])  # xy, yz, zx


class Detail(NamedTuple):
    crystal: Crystal
    symmetry: Symmetry | None = None
    elastic: Floats | None = None  # (6, 6) GPa, positive definite


class View(NamedTuple):
    """The plot that the page opens with."""

    across: str
    up: str
    line: str  # through the dots: "front", "hull" or "diagonal"
    minimized: Sequence[str] = ()  # columns in which less is better
    blank_name: str = ""  # shown for an empty known_as


def explorer(
    columns: Sequence[str], rows: Sequence[Row], details: Iterable[Detail | None], view: View
) -> str:
    """HTML. There is a detail, or None, for each row."""
    if not rows:
        return ""
    stream, chunks = zip((str(row["id"]) for row in rows), details, strict=True), []
    while chunk := [detail and _packed(name, detail) for name, detail in islice(stream, _CHUNK)]:
        chunks.append(base64.b64encode(zlib.compress(json.dumps(chunk).encode(), 1)).decode())
    cells = [[_cell(row.get(column, "")) for column in columns] for row in rows]
    data = {"columns": list(columns), "rows": cells, "chunks": chunks, "chunk": _CHUNK, **view._asdict()}
    markup, script = (
        files(__package__).joinpath(name).read_text("utf-8") for name in ("explorer.html", "explorer.js")
    )
    text = json.dumps(data, separators=(",", ":")).replace("<", "\\u003c")
    del data, cells, chunks  # a long search has tens of megabytes of them
    opening = '<script id="data" type="application/json">'
    return f"{markup}{opening}{text}</script>\n<script>{script}</script>{_viewer()}"


def _cell(value: Any) -> Any:
    if isinstance(value, bool | np.bool_):
        return "yes" if value else "no"
    if isinstance(value, float):
        return float(f"{value:.9g}") if math.isfinite(value) else ""
    return value if isinstance(value, int) else str(value)


def _packed(name: str, detail: Detail) -> dict[str, Any]:
    crystal, symmetry, elastic = detail
    x, y, z = ((crystal.fractional + 1e-6) % 1 @ crystal.lattice).round(3).T.tolist()
    names = [chemical_symbols[number] for number in crystal.numbers.tolist()]
    return {
        "structure": {
            "size": len(x),
            "names": names,
            "x": x,
            "y": y,
            "z": z,
            "cell": crystal.lattice.round(4).ravel().tolist(),
        },
        "cif": format_block(name, crystal, symmetry),
        "youngs": None if elastic is None else youngs_along(elastic, _SECTIONS).round(1).tolist(),
    }


def _viewer() -> str:
    """Chemiscope's script, as installed. Importing the package would bring in all of Jupyter's widgets."""
    spec = find_spec("chemiscope")
    assert spec is not None and spec.origin is not None
    code = Path(spec.origin).with_name("sphinx").joinpath("static/chemiscope.min.js").read_text("utf-8")
    credit = "<p><small>The 3D view is Chemiscope's, with 3Dmol.js (BSD 3-Clause licences).</small></p>"
    return f"{credit}<script>{code}</script>"
