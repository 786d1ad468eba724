"""A search's report."""

from collections.abc import Sequence

from lonsdale.reporting.charts import BLUE, RED, Chart, figure, padded
from lonsdale.reporting.pages import Row, page, pairs, table


def search_page(summary: Row, columns: Sequence[str], rows: Sequence[Row], plotted: str) -> str:
    """``plotted`` is the column to draw against the enthalpy."""
    settings = summary["settings"]
    objectives = [
        f"{'maximize' if o['maximize'] else 'minimize'} {o['name']}" for o in settings["objectives"]
    ]
    shown = {**settings, "atoms": "{}–{}".format(*settings["atoms"]), "objectives": ", ".join(objectives)}
    return page(
        f"Search for {settings['formula']} at {settings['pressure_GPa']:g} GPa",
        f"<p>{summary['distinct']} distinct stable structures from {summary['candidates']} candidates.</p>",
        _scatter(rows, "above_lowest_eV_atom", plotted) if rows else "",
        "<h2>Results</h2>",
        table(columns, rows),
        "<h2>Candidates dropped</h2>",
        pairs(summary["dropped"]),
        "<h2>Settings</h2>",
        pairs(shown),
    )


def _scatter(rows: Sequence[Row], across: str, up: str) -> str:
    chart = Chart(padded([row[across] for row in rows]), padded([row[up] for row in rows]), (across, up))
    for is_named, colour in (False, BLUE), (True, RED):
        chosen = [row for row in rows if bool(row["known_as"]) == is_named]
        names = [f"{row['id']} {row['known_as']}" for row in chosen]
        chart.dots([row[across] for row in chosen], [row[up] for row in chosen], colour, names)
    chart.legend("named structures", RED)
    return figure(f"{up} against {across}", chart)
