"""A search's report: one HTML file that needs no network."""

from collections.abc import Mapping, Sequence
from html import escape
from typing import Any

Row = Mapping[str, Any]

_STYLE = """
body { font: 15px/1.5 system-ui, sans-serif; margin: 2rem auto; max-width: 76rem; padding: 0 1rem }
table { border-collapse: collapse; font-variant-numeric: tabular-nums }
th, td { padding: .15rem .7rem; text-align: right; border-bottom: 1px solid #ddd }
thead th { position: sticky; top: 0; background: #f2f2f2 }
svg { max-width: 46rem } svg text { font-size: 12px }
"""


def search_page(summary: Row, columns: Sequence[str], rows: Sequence[Row], plotted: str) -> str:
    """``plotted`` is the column to draw against the enthalpy."""
    settings = summary["settings"]
    title = escape(f"Search for {settings['formula']} at {settings['pressure_GPa']:g} GPa")
    head = "".join(f"<th>{escape(column.replace('_', ' '))}</th>" for column in columns)
    body = "\n".join(
        "<tr>" + "".join(f"<td>{escape(str(row[c]))}</td>" for c in columns) + "</tr>" for row in rows
    )
    objectives = [
        f"{'maximize' if o['maximize'] else 'minimize'} {o['name']}" for o in settings["objectives"]
    ]
    shown = {**settings, "atoms": "{}–{}".format(*settings["atoms"]), "objectives": ", ".join(objectives)}
    return f"""<!DOCTYPE html>
<html lang="en"><meta charset="utf-8"><title>{title}</title><style>{_STYLE}</style>
<h1>{title}</h1>
<p>{summary["distinct"]} distinct stable structures from {summary["candidates"]} candidates.</p>
{_scatter(rows, "above_lowest_eV_atom", plotted) if rows else ""}
<h2>Results</h2>
<table><thead><tr>{head}</tr></thead>
{body}
</table>
<h2>Candidates dropped</h2>
{_pairs(summary["dropped"])}
<h2>Settings</h2>
{_pairs(shown)}
</html>
"""


def _pairs(values: Row) -> str:
    rows = (f"<tr><th>{escape(key)}</th><td>{escape(str(value))}</td></tr>" for key, value in values.items())
    return f"<table>{''.join(rows)}</table>"


def _scatter(rows: Sequence[Row], across: str, up: str) -> str:
    widest, tallest = (max(row[column] for row in rows) or 1.0 for column in (across, up))
    marks = [
        '<path d="M60 10V330H660" fill="none" stroke="#444"/>',
        f'<text x="360" y="368" text-anchor="middle">{escape(across)}</text>',
        f'<text transform="translate(12 170) rotate(-90)" text-anchor="middle">{escape(up)}</text>',
    ]
    for share in (0, 0.25, 0.5, 0.75, 1):
        marks.append(f'<text x="{70 + 580 * share}" y="347" text-anchor="middle">{widest * share:.2g}</text>')
        marks.append(f'<text x="55" y="{329 - 305 * share}" text-anchor="end">{tallest * share:.4g}</text>')
    for row in sorted(rows, key=lambda row: bool(row["known_as"])):
        x, y = 70 + 580 * row[across] / widest, 325 - 305 * row[up] / tallest
        colour, label = "#c0392b" if row["known_as"] else "#2c6fbb88", f"{row['id']} {row['known_as']}"
        marks.append(
            f'<circle cx="{x:.1f}" cy="{y:.1f}" r="4" fill="{colour}"><title>{escape(label)}</title></circle>'
        )
    return f'<svg viewBox="0 0 680 380" role="img">{"".join(marks)}</svg><p>Named structures are red.</p>'
