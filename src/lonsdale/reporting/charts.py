"""Charts as SVG text. A batch draws thousands, and matplotlib takes longer than the physics."""

import math
from collections.abc import Iterable, Sequence
from html import escape
from itertools import chain, repeat

import numpy as np
from numpy.typing import ArrayLike

from lonsdale.arrays import Floats

BLUE, RED, GREEN, GREY = "#2c6fbb", "#c0392b", "#2e8b57", "#999"
_LEFT, _TOP, _RIGHT, _BOTTOM = 68, 30, 16, 44  # pixels around the axes
SQUARE, _MOST_DOTS = (330, 330), 4000
Range = tuple[float, float]
Ticks = Sequence[tuple[float, str]]


def round_ticks(low: float, high: float) -> Ticks:
    """About five, at multiples of 1, 2 or 5 times a power of ten."""
    power = 10.0 ** math.floor(math.log10((high - low) / 6))
    step = next(factor * power for factor in (1, 2, 5, 10) if (high - low) / (factor * power) <= 7)
    return [(i * step, f"{i * step:.10g}") for i in range(math.ceil(low / step), math.floor(high / step) + 1)]


def padded(values: ArrayLike) -> Range:
    low, high = float(np.min(values)), float(np.max(values))
    margin = 0.04 * (high - low if high - low > 1e-9 * abs(high) else abs(high) or 1.0)
    return low - margin, high + margin


def text(x: float, y: float, content: str, anchor: str = "middle", more: str = "") -> str:
    return f'<text x="{x:.1f}" y="{y:.1f}" text-anchor="{anchor}" {more}>{escape(content)}</text>'


def coordinates(x: ArrayLike, y: ArrayLike) -> str:
    """Whole tenths of a pixel, which format several times faster than decimals."""
    return " ".join(map(str, (np.column_stack([x, y]) * 10).round().astype(int).ravel().tolist()))


def document(width: float, height: float, title: str, content: str) -> str:
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" '
        f'viewBox="0 0 {width} {height}" role="img" font-family="sans-serif" font-size="12">'
        f'<title>{escape(title)}</title><rect width="100%" height="100%" fill="white"/>{content}</svg>\n'
    )


class Chart:
    """One pair of axes. ``size`` is theirs, in pixels."""

    def __init__(
        self,
        across: Range,
        up: Range,
        labels: tuple[str, str],
        title: str = "",
        size: tuple[int, int] = (560, 320),
        ticks: Ticks | None = None,
    ) -> None:
        self._across, self._up, (self._width, self._height) = across, up, size
        self._marks: list[str] = []
        self._frame = [
            f'<rect width="{size[0]}" height="{size[1]}" fill="none" stroke="#444"/>',
            text(size[0] / 2, -10, title, more='font-size="14"'),
            text(size[0] / 2, size[1] + 36, labels[0]),
            text(-size[1] / 2, -55, labels[1], more='transform="rotate(-90)"'),
        ]
        taken = -math.inf  # where the last name on the first line ends
        for value, name in round_ticks(*across) if ticks is None else ticks:
            x, half = self._pixels(value, 0)[0], 3.5 * len(name)
            drop, taken = (29, taken) if x - half < taken else (17, x + half)
            self._frame += [f'<path d="M{x:.1f} {size[1]}v4" stroke="#444"/>', text(x, size[1] + drop, name)]
        for value, name in round_ticks(*up):
            y = self._pixels(0, value)[1]
            self._frame += [f'<path d="M0 {y:.1f}h-4" stroke="#444"/>', text(-7, y + 4, name, "end")]
        self._legends = 0

    def _pixels(self, x: ArrayLike, y: ArrayLike) -> np.ndarray:
        (left, right), (low, high) = self._across, self._up
        return np.array(
            [
                np.subtract(x, left) * self._width / (right - left),
                np.subtract(high, y) * self._height / (high - low),
            ]
        )

    def lines(
        self, curves: Iterable[tuple[ArrayLike, ArrayLike]], colour: str = BLUE, width: float = 1.2
    ) -> None:
        path = "".join(f"M{coordinates(*self._pixels(x, y))}" for x, y in curves)
        style = f'fill="none" stroke="{colour}" stroke-width="{10 * width:g}"'
        self._marks.append(f'<path transform="scale(.1)" d="{path}" {style}/>')

    def dots(
        self, x: ArrayLike, y: ArrayLike, colour: str = BLUE, names: Sequence[str] = (), radius: float = 4
    ) -> None:
        """``names`` show when the pointer rests on a dot."""
        titles = chain((f"<title>{escape(name)}</title>" for name in names), repeat(""))
        circles = (
            f'<circle cx="{a:.1f}" cy="{b:.1f}" r="{radius}">{title}</circle>'
            for (a, b), title in zip(self._pixels(x, y).T.tolist(), titles, strict=False)
        )
        self._marks.append(f'<g fill="{colour}" fill-opacity=".6">{"".join(circles)}</g>')

    def legend(self, name: str, colour: str) -> None:
        self._legends += 1
        self._frame.append(text(self._width - 8, 2 + 16 * self._legends, name, "end", f'fill="{colour}"'))


def parity(truths: Floats, guesses: Floats, title: str = "Parity") -> Chart:
    extent, every = padded([truths, guesses]), len(truths) // _MOST_DOTS + 1
    chart = Chart(extent, extent, ("label", "predicted"), title, SQUARE)
    chart.lines([(extent, extent)], GREY)
    chart.dots(truths[::every], guesses[::every], radius=2.5)
    return chart


def figure(title: str, *charts: Chart) -> str:
    """The charts in a row, as an SVG file."""
    parts, x = [], 0
    for chart in charts:
        clipped = f'<svg width="{chart._width}" height="{chart._height}">{"".join(chart._marks)}</svg>'
        parts.append(f'<g transform="translate({x + _LEFT} {_TOP})">{clipped}{"".join(chart._frame)}</g>')
        x += _LEFT + chart._width + _RIGHT
    return document(x, _TOP + max(chart._height for chart in charts) + _BOTTOM, title, "".join(parts))
