"""Electronic bands and gaps, by PBE and HSE06."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from lonsdale.arrays import Floats
from lonsdale.crystal.cell import Crystal
from lonsdale.crystal.zone import (
    ZonePath,
    band_path,
    irreducible_mesh,
    laue_group,
    mesh_size,
    reciprocal_lattice,
)
from lonsdale.engines.espresso.documents import Answer, Keywords, gap_of
from lonsdale.engines.espresso.engine import EspressoEngine
from lonsdale.engines.espresso.runner import SPARE_BANDS
from lonsdale.errors import LonsdaleError
from lonsdale.properties.stars import StarFit

# Between wave vectors, in 1/Å.
_PATH_SPACING, _SEARCH_SPACING, _HYBRID_SPACING, _VALLEY_WIDTH = 0.06, 0.05, 0.6, 0.15
_ROUNDS, _VALLEYS = 3, 4  # of looking for band edges off the path, and the tries for each edge in a round
_PROMISE = 0.15  # eV: a valley further than this from the edge is not tried
_NO_GAP, _DIRECT = 0.005, 0.01  # eV
_EXTRA_BANDS = 4


class Bands(NamedTuple):
    path: ZonePath
    levels: Floats  # (n_points, n_bands) eV along the path, from the valence band's top or the Fermi level
    gap: float  # eV, over the whole zone; zero for a metal
    direct_gap: float | None = None  # eV, the least at one wave vector; None for a metal
    edges: Floats | None = None  # (2, 3) the wave vectors of the valence and the conduction band's edges

    @property
    def is_direct(self) -> bool | None:
        return None if self.direct_gap is None else self.direct_gap - self.gap < _DIRECT


class ElectronicStructure:
    """Of an exactly symmetric primitive cell. ``engine`` is fitted to it."""

    def __init__(self, engine: EspressoEngine, crystal: Crystal, rotations: Floats) -> None:
        self._engine, self._crystal, self._rotations = engine, crystal, rotations
        self._path = band_path(crystal, _PATH_SPACING)
        self._request = engine.request(crystal)
        self._ground = engine.runner.run(self._request)
        self._spins = int(self._request.keywords.get("nspin", 1))
        per_spin = self._ground.levels.shape[1] // self._spins
        self._only_levels: Keywords = {
            "tprnfor": False,
            "tstress": False,
            "diago_full_acc": True,
            "nbnd": per_spin + _EXTRA_BANDS,
        }

    def pbe(self) -> Bands:
        return self._described(self._sampled[1], self._ground.fermi)

    def hse06(self) -> Bands:
        """PBE's bands, plus the difference between HSE06 and PBE, interpolated from a mesh.

        The difference varies far less over the zone than the bands do.
        """
        points, levels = self._sampled
        size = mesh_size(self._crystal.lattice, _HYBRID_SPACING, self._rotations)
        plain, hybrid = self._on_hybrid_mesh(size.astype(float))
        # Other pseudopotentials may hold other core levels, so the bands are matched at the gap.
        unmatched = round(self._ground.filled - plain.filled)
        matched = np.clip(np.arange(levels.shape[1]) - unmatched, 0, plain.levels.shape[1] - 1)
        differences = (hybrid.levels - plain.levels)[:, matched]
        fit = StarFit(self._crystal.lattice, self._rotations, plain.points, differences, 5 * int(size.prod()))
        corrected, fermi = levels + fit(points), self._ground.fermi + hybrid.fermi - plain.fermi
        if hybrid.gap < _NO_GAP:
            return Bands(self._path, corrected[: len(self._path.points)] - fermi, 0.0)
        # Where bands cross the difference jumps, and only a point of the mesh can tell what is left.
        edges = self._edges(levels) * size
        if self.pbe().gap == 0 and abs(edges - edges.round()).max() > 0.02:
            raise LonsdaleError(
                "it has no gap in PBE, and HSE06's mesh misses the points where its bands meet"
            )
        return self._described(corrected, fermi)

    def _on_hybrid_mesh(self, size: Floats) -> tuple[Answer, Answer]:
        # Exact exchange is ten times as fast where all pseudopotentials are norm-conserving.
        request = self._engine.request(self._crystal, self._engine.norm_conserving(self._crystal))
        plain = request._replace(points=size).changed(**self._only_levels)
        hybrid = plain.changed(
            input_dft="hse",
            conv_thr=float(f"{2e-5 * len(self._crystal.numbers):.1e}"),  # the gap is then good to 0.01 eV
            **{f"nqx{axis}": int(count) for axis, count in enumerate(size, 1)},
        )
        if all(pseudo.is_norm_conserving for pseudo in request.pseudopotentials.values()):
            hybrid = hybrid.changed(ecutfock=1.5 * float(request.keywords["ecutwfc"]))
        return self._engine.runner.run(plain), self._engine.runner.run(hybrid)

    def _levels_at(self, points: Floats) -> Floats:
        step = self._request._replace(points=points).changed(
            calculation="bands",
            conv_thr=float(f"{2e-7 * self._ground.filled:.1e}"),  # pw.x then finds each level to 1e-8 Ry
            **self._only_levels,
        )
        return self._engine.runner.run(self._request, step).levels[:, : -SPARE_BANDS * self._spins]

    @cached_property
    def _sampled(self) -> tuple[Floats, Floats]:
        """Wave vectors and their PBE levels: the path, a mesh, and wherever a band edge may lie."""
        points = np.vstack([self._path.points, self._ground.points])
        levels = self._levels_at(points)
        for _ in range(_ROUNDS):
            if gap_of(levels, self._ground.filled) < _NO_GAP or not len(
                tries := self._likely_edges(points, levels)
            ):
                break
            points, levels = np.vstack([points, tries]), np.vstack([levels, self._levels_at(tries)])
        return points, levels

    def _likely_edges(self, points: Floats, levels: Floats) -> Floats:
        """The bottoms of the interpolated valleys, but for those that have been calculated."""
        lattice, count = self._crystal.lattice, round(self._ground.filled)
        heights = levels[:, [count - 1, count]] * [-1, 1]  # both edges are minima of these
        fit = StarFit(lattice, self._rotations, points, heights, 8 * int(self._request.points.prod()) + 2000)
        mesh = irreducible_mesh(mesh_size(lattice, _SEARCH_SPACING, self._rotations), self._rotations)[0]
        steps = (np.indices((5, 5, 5)).reshape(3, -1).T - 2) @ np.linalg.inv(reciprocal_lattice(lattice))
        tries: list[Floats] = []
        for edge, estimates in enumerate(fit(mesh).T):
            for _ in range(_VALLEYS):
                if estimates.min() > heights[:, edge].min() + _PROMISE:
                    break
                best = mesh[estimates.argmin()]
                estimates[self._distances(best, mesh) < _VALLEY_WIDTH] = np.inf
                for size in _SEARCH_SPACING / 2, _SEARCH_SPACING / 6:
                    best = best + size * steps[fit(best + size * steps)[:, edge].argmin()]
                is_lower = fit(best[None])[0, edge] < heights[:, edge].min() + _PROMISE / 3
                if (
                    is_lower
                    and self._distances(best, np.vstack([points, *tries])).min() > _SEARCH_SPACING / 4
                ):
                    tries.append(best.round(5))
        return np.array(tries)

    def _distances(self, point: Floats, others: Floats) -> Floats:
        """1/Å from each of the others to the nearest image of a wave vector."""
        apart = others - (point @ laue_group(self._rotations))[:, None]
        vectors = (apart - apart.round()) @ reciprocal_lattice(self._crystal.lattice)
        return np.asarray(np.linalg.norm(vectors, axis=2).min(axis=0))

    def _edges(self, levels: Floats) -> Floats:
        count = round(self._ground.filled)
        # Rounded, so that a special point, which comes first, wins a tie.
        return self._sampled[0][[levels[:, count - 1].round(3).argmax(), levels[:, count].round(3).argmin()]]

    def _described(self, levels: Floats, fermi: float) -> Bands:
        on_path, count = levels[: len(self._path.points)], round(self._ground.filled)
        if (gap := gap_of(levels, self._ground.filled)) < _NO_GAP:
            return Bands(self._path, on_path - fermi, 0.0)
        direct = float((levels[:, count] - levels[:, count - 1]).min())
        return Bands(self._path, on_path - levels[:, count - 1].max(), gap, direct, self._edges(levels))
