"""A search's report."""

from collections.abc import Iterable, Sequence

import numpy as np

from lonsdale.crystal.known import UNKNOWN
from lonsdale.exploration.objectives import COLUMNS
from lonsdale.exploration.settings import Settings
from lonsdale.reporting.charts import BLUE, Chart, figure, padded
from lonsdale.reporting.explorer import Detail, View, explorer
from lonsdale.reporting.pages import Row, page, pairs

_HEIGHT, _FORMATION = "above_lowest_eV_atom", "formation_eV_atom"


def search_page(
    settings: Settings, summary: Row, rows: Sequence[Row], details: Iterable[Detail], shares: Sequence[float]
) -> str:
    """``shares`` holds, for each row, the share of its atoms that the formula's last block has."""
    minimized = [_HEIGHT, _FORMATION, COLUMNS["enthalpy"], "n_atoms"]
    minimized += [objective.column for objective in settings.objectives if not objective.maximize]
    plotted = next((o.column for o in settings.objectives if o.name != "enthalpy"), COLUMNS["bulk"])
    view = View(_HEIGHT, plotted, "front", minimized, UNKNOWN * (settings.formula == "C"))
    blocks = settings.formula.split("-")
    if len(blocks) == 2 and rows and _FORMATION in rows[0]:
        view = view._replace(across=f"share_of_{blocks[1]}", up=_FORMATION, line="hull")
        rows = [{**row, view.across: round(share, 4)} for row, share in zip(rows, shares, strict=True)]
    objectives = [f"{'maximize' if o.maximize else 'minimize'} {o.name}" for o in settings.objectives]
    shown = summary["settings"] | {
        "atoms": "{}–{}".format(*settings.atoms),
        "objectives": ", ".join(objectives),
    }
    unused = ["limits"] + ["moved_share", "guides"] * (not settings.method.startswith("swarm"))
    shown = {
        key: value
        for key, value in (shown | shown["limits"]).items()
        if value is not None and key not in unused
    }
    return page(
        f"Search for {settings.formula} at {settings.pressure_GPa:g} GPa",
        f"<p>{summary['distinct']:,} local minima from {summary['candidates']:,} candidates.</p>",
        explorer(list(rows[0]) if rows else [], rows, details, view),
        f"<h2>Progress</h2>{_progress(settings, rows, summary['candidates'])}" if rows else "",
        '<div class="columns">',
        f"<div><h2>Candidates dropped</h2>{pairs(summary['dropped'])}</div>",
        f"<div><h2>Settings</h2>{pairs(shown)}</div></div>",
    )


def _progress(settings: Settings, rows: Sequence[Row], n_candidates: int) -> str:
    """When each of today's results was found."""
    objective = settings.objectives[0]
    column = _HEIGHT if objective.name == "enthalpy" else objective.column
    times, values = np.array(sorted((int(row["id"].rpartition("-")[2]), row[column]) for row in rows)).T
    best = (np.maximum if objective.maximize else np.minimum).accumulate(values)
    charts = []
    for title, label, heights in (
        ("Results", "found", np.arange(1, len(rows) + 1)),
        ("The best", column, best),
    ):
        charts.append(
            Chart(
                (0, n_candidates), padded(heights), ("candidates", label.replace("_", " ")), title, (480, 220)
            )
        )
        charts[-1].lines([(np.append(times.repeat(2)[1:], n_candidates), heights.repeat(2))], BLUE, 1.6)
    return figure("Progress", *charts)
