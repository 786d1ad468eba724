"""A fitted potential's report."""

from collections.abc import Mapping, Sequence

import numpy as np

from lonsdale.engines.frames import Errors, Frame, columns_of
from lonsdale.reporting.charts import figure, parity
from lonsdale.reporting.pages import Row, page, pairs, table

_TITLES = ("Energy less the elements', meV/atom", "Force, eV/Å", "Stress, GPa")


def potential_page(
    labels: Sequence[Frame], guesses: Sequence[Frame], errors: Mapping[str, Errors], settings: Row
) -> str:
    """Of the held-out frames."""
    rows = [
        {"RMSE": name} | {k: f"{v:.3g}" for k, v in row._asdict().items()} for name, row in errors.items()
    ]
    charts = [
        parity(truths, predicted, title)
        for title, truths, predicted in zip(_TITLES, columns_of(labels), columns_of(guesses), strict=True)
        if not np.isnan(truths).any()
    ]
    return page(
        f"Potential for {settings['elements']}",
        f"<p>On {len(labels)} frames that it never saw.</p>",
        table(list(rows[0]), rows),
        figure("Parity", *charts),
        "<h2>Settings</h2>",
        pairs(settings),
    )
