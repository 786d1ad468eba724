"""PBE for carbon at an eighth of the cost of `lonsdale label --energy dft`. See README.md."""

from pathlib import Path

import numpy as np
from wave_vectors import wave_vectors

from lonsdale.arrays import Floats
from lonsdale.crystal.cell import Crystal
from lonsdale.crystal.neighbours import pairs_within
from lonsdale.engines.frames import Frame
from lonsdale.workflows.first_principles import DftOptions

WORK = Path(__file__).with_name("work")


class QuickPbe:
    def __init__(self) -> None:
        self.engine = DftOptions(None, WORK / "soft", None, None).engine(WORK / "dft", None, lambda: None)

    def label(self, crystal: Crystal, points: Floats | None = None, is_rough: bool = False) -> Frame:
        """A rough label is an energy alone."""
        bonds = np.diff(pairs_within(crystal, 1.85).starts)
        width = 12.0 if (bonds == 4).all() else 14.5 if bonds.mean() > 3.2 else 16.0  # Å; metals need more
        request = self.engine.request(crystal).changed(
            ecutwfc=30.0, ecutrho=150.0, conv_thr=round(1e-6 * len(bonds), 9), nbnd=9 * len(bonds) // 4 + 2
        )
        points = wave_vectors(crystal.lattice, width) if points is None else points
        if is_rough:
            request = request.changed(tprnfor=False, tstress=False, conv_thr=round(1e-4 * len(bonds), 9))
        answer = self.engine.runner.run(request._replace(points=points))
        if is_rough:
            return Frame(crystal, answer.energy, 0 * crystal.fractional, np.zeros((3, 3)))
        return Frame(crystal, answer.energy, answer.forces, answer.stress * crystal.volume)
