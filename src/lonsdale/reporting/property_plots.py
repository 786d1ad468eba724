"""Figures of one crystal's elasticity, phonons and bands."""

from functools import cache

import numpy as np

from lonsdale.arrays import Floats
from lonsdale.crystal.zone import ZonePath
from lonsdale.properties.bands import Bands
from lonsdale.properties.directional import youngs_along
from lonsdale.properties.phonons import Phonons
from lonsdale.reporting.charts import BLUE, GREEN, GREY, RED, Chart, Range, document, figure, padded, text

_TURN, _TILT = np.radians(30), np.radians(22)
# Rows: to the right, up, and toward the viewer.
_VIEW = np.array(
    [
        [-np.sin(_TURN), np.cos(_TURN), 0],
        [-np.cos(_TURN) * np.sin(_TILT), -np.sin(_TURN) * np.sin(_TILT), np.cos(_TILT)],
        [np.cos(_TURN) * np.cos(_TILT), np.sin(_TURN) * np.cos(_TILT), np.sin(_TILT)],
    ]
)
_SOFT_TO_STIFF = np.array([[49, 84, 170], [60, 175, 190], [240, 220, 90], [200, 50, 40]])  # RGB
_BAND_WINDOW = 7.0  # eV shown beyond each band edge


def youngs_sections(name: str, elastic: Floats) -> str:
    angles, planes = np.linspace(0, 2 * np.pi, 181), {"xy": BLUE, "xz": RED, "yz": GREEN}
    circle = np.column_stack([np.cos(angles), np.sin(angles)])
    radii = [youngs_along(elastic, circle @ np.eye(3)[["xyz".index(a) for a in plane]]) for plane in planes]
    extent, charts = padded([-np.max(radii), np.max(radii)]), []
    for (plane, colour), radius in zip(planes.items(), radii, strict=True):
        labels = f"along {plane[0]} (GPa)", f"along {plane[1]} (GPa)"
        charts.append(Chart(extent, extent, labels, f"Young's modulus in the {plane} plane", (250, 250)))
        charts[-1].lines([(extent, (0, 0)), ((0, 0), extent)], GREY, 0.5)
        charts[-1].lines([(circle[:, 0] * radius, circle[:, 1] * radius)], colour, 1.8)
    return figure(f"{name}: sections of Young's modulus", *charts)


@cache
def _globe() -> Floats:
    """(25, 49, 3) unit vectors, from pole to pole and once round."""
    polar, around = np.meshgrid(np.linspace(0, np.pi, 25), np.linspace(0, 2 * np.pi, 49), indexing="ij")
    return np.stack([np.sin(polar) * np.cos(around), np.sin(polar) * np.sin(around), np.cos(polar)], axis=-1)


def youngs_surface(name: str, elastic: Floats, extremes: Range) -> str:
    """The surface whose distance from the centre is Young's modulus in that direction."""
    (low, high), moduli = extremes, youngs_along(elastic, _globe())
    nodes = np.dstack([150 / high * moduli[..., None] * _globe() @ _VIEW.T, moduli])  # pixels, and GPa
    faces = np.stack([nodes[:-1, :-1], nodes[1:, :-1], nodes[1:, 1:], nodes[:-1, 1:]], axis=2).reshape(
        -1, 4, 4
    )
    normals = np.cross(faces[:, 2, :3] - faces[:, 0, :3], faces[:, 3, :3] - faces[:, 1, :3])
    facing = normals[:, 2] / np.linalg.norm(normals, axis=1)
    # Those that face the viewer, the furthest first.
    order = faces[:, :, 2].sum(axis=1).argsort()
    order = order[facing[order] > 0]
    shares = (faces[order, :, 3].mean(axis=1) - low) / max(high - low, 1e-3 * high)
    colours = _colours(shares, 0.6 + 0.4 * facing[order])
    corners = (faces[order, :, :2] * [10, -10]).round().astype(int).reshape(-1, 8).tolist()
    template = '<path d="M%d %d %d %d %d %d %d %dz" color="#%06x"/>'
    surface = "".join([template % (*points, colour) for points, colour in zip(corners, colours, strict=True)])
    axes = ""
    for letter, (x, y, _), radius in zip("xyz", _VIEW.T, youngs_along(elastic, np.eye(3)), strict=True):
        start, end = 150 * radius / high, min(165 / np.hypot(x, y), 290)
        axes += f'<path d="M{start * x:.0f} {-start * y:.0f}L{end * x:.0f} {-end * y:.0f}" stroke="#222"/>'
        axes += text((end + 12) * x, 4 - (end + 12) * y, letter, more='font-size="14"')
    scale = "".join(
        f'<rect x="205" y="{92 - 8 * step}" width="14" height="8.5" fill="#{colour:06x}"/>'
        for step, colour in enumerate(_colours(np.linspace(0, 1, 25), np.ones(25)))
    )
    content = (
        '<g transform="translate(195 215)"><g transform="scale(.1)">'
        f"<style>[color]{{fill:currentColor;stroke:currentColor;stroke-width:6}}</style>{surface}</g>"
        f"{axes}{scale}{text(212, -106, f'{high:.0f}')}{text(212, 115, f'{low:.0f}')}</g>"
    ) + text(220, 20, "Young's modulus (GPa)", more='font-size="14"')
    return document(440, 390, f"{name}: Young's modulus in every direction", content)


def _colours(shares: Floats, brightness: Floats) -> list[int]:
    channels = [np.interp(shares, np.linspace(0, 1, 4), stops) * brightness for stops in _SOFT_TO_STIFF.T]
    return list((np.array(channels, int).T @ [1 << 16, 1 << 8, 1]).tolist())


def dispersion_plot(name: str, phonons: Phonons) -> str:
    frequencies, states = phonons.density.T
    extent = padded([0, 0.1, phonons.lowest, phonons.highest])
    label = "frequency (THz)" + "; imaginary below zero" * (not phonons.is_stable)
    chart = _along_path(phonons.path, phonons.dispersion, extent, label, "Phonons")
    density = Chart((0, 1.05 * states.max()), extent, ("states per THz and cell", ""), "Density", (170, 320))
    density.lines([(states, frequencies)])
    return figure(f"{name}: phonons", chart, density)


def band_plot(name: str, level: str, bands: Bands) -> str:
    kind = "direct" if bands.is_direct else "indirect"
    title = f"{level}: " + (f"{kind} gap of {bands.gap:.2f} eV" if bands.gap else "no gap")
    # Above the lowest point of the top band, some bands would be missing.
    top = max(min(bands.gap + _BAND_WINDOW, bands.levels[:, -1].min()), bands.gap + 1)
    zero = "the valence band's top" if bands.gap else "the Fermi level"
    chart = _along_path(bands.path, bands.levels, (-_BAND_WINDOW, top), f"eV from {zero}", title)
    chart.lines([((0, bands.path.distances[-1]), (bands.gap, bands.gap))], GREY, 0.5)
    return figure(f"{name}: {level} bands", chart)


def _along_path(path: ZonePath, values: Floats, extent: Range, label: str, title: str) -> Chart:
    names: dict[float, list[str]] = {}
    for distance, name in zip(path.distances.tolist(), path.labels, strict=True):
        if name:
            names.setdefault(distance, []).append(name)
    ticks = [(distance, "|".join(both)) for distance, both in names.items()]
    whole = (0.0, float(path.distances[-1]))
    chart = Chart(whole, extent, ("", label), title, (700, 320), ticks)
    chart.lines([(whole, (0, 0)), *(((x, x), extent) for x in names)], GREY, 0.5)
    stretches = np.split(np.arange(len(values)), np.flatnonzero(np.diff(path.distances) == 0) + 1)
    chart.lines((path.distances[stretch], band) for stretch in stretches for band in values[stretch].T)
    return chart
