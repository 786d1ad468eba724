"""A verification's report."""

from collections.abc import Iterable, Sequence
from html import escape

from lonsdale.reporting.explorer import Detail, View, explorer
from lonsdale.reporting.pages import Row, page, pairs, table

DETAILED = 25  # structures whose plots the page holds
TENSOR = [[f"c{min(i, j)}{max(i, j)}_GPa" for j in range(1, 7)] for i in range(1, 7)]
_OVERVIEW = """id formula space_group known_as above_lowest_eV_atom above_reference_eV_atom bulk_modulus_GPa
    shear_modulus_GPa youngs_modulus_GPa hardness_GPa mechanically_stable dynamically_stable gap_pbe_eV
    gap_hse06_eV gap_is_direct note error""".split()


def verify_page(
    settings: Row, rows: Sequence[Row], details: Iterable[Detail | None], plots: Sequence[Sequence[str]]
) -> str:
    """``plots`` holds SVG text for each of the first rows."""
    columns = [column for column in _OVERVIEW if any(row.get(column, "") != "" for row in rows)]
    heights = [column for column in columns if column.startswith("above")]
    view = View(heights[-1] if heights else "", "youngs_modulus_GPa", "front", heights)
    more = f"<p>The first {DETAILED} are shown below. results.csv and the folder plots have them all.</p>"
    return page(
        f"Verification of {len(rows)} structure{'s' * (len(rows) != 1)} at {settings['pressure_GPa']:g} GPa",
        explorer(columns, rows, details, view),
        more * (len(rows) > DETAILED),
        *map(_section, rows, plots),
        "<h2>Settings</h2>",
        pairs(settings),
    )


def _section(row: Row, plots: Sequence[str]) -> str:
    axes, tensor = "xx yy zz yz xz xy".split(), ""
    if "c11_GPa" in row:
        lines = [
            {"GPa": axis} | {other: row[name] for other, name in zip(axes, line, strict=True)}
            for axis, line in zip(axes, TENSOR, strict=True)
        ]
        tensor = "<h3>Elastic tensor, in the axes of the input</h3>" + table(["GPa", *axes], lines)
    shown = {"id", *(name for line in TENSOR for name in line)}
    facts = pairs({key: value for key, value in row.items() if key not in shown and value != ""})
    return f"<section><h2>{escape(str(row['id']))}</h2><div>{facts}</div>{tensor}{''.join(plots)}</section>"
