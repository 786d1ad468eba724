"""From the DFT options to an engine."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import NamedTuple

from lonsdale.engines.espresso.engine import EspressoEngine
from lonsdale.engines.espresso.installation import find_installation
from lonsdale.engines.espresso.runner import Runner
from lonsdale.errors import LonsdaleError
from lonsdale.jobs.workers import Workers, workers_for

_CUTOFFS, _SPACINGS = (15.0, 500.0), (0.03, 2.0)  # Ry, and 1/Å


class DftOptions(NamedTuple):
    pw: str | None
    pseudos: str | PathLike[str] | None
    cutoff: float | None
    k_spacing: float | None

    def refuse_unless(self, is_used: bool, needed: str) -> None:
        for name, value in self._asdict().items():
            if value is not None and not is_used:
                raise LonsdaleError(f"--{name.replace('_', '-')} needs {needed}")

    def engine(self, folder: Path, workers: int | None, on_finish: Callable[[], None]) -> EspressoEngine:
        """Finished calculations are kept in ``folder``."""
        for option, value, unit, (low, high) in (
            ("--cutoff", self.cutoff, "Ry", _CUTOFFS),
            ("--k-spacing", self.k_spacing, "1/Å, with 2π", _SPACINGS),
        ):
            if value is not None and not low <= value <= high:
                raise LonsdaleError(f"{option} {value:g}: give {unit}, from {low:g} to {high:g}")
        installation = find_installation(self.pw, self.pseudos)
        slots = 1 if workers is None and installation.is_launched else Workers(workers).count
        return EspressoEngine(Runner(installation, folder, slots, on_finish), self.cutoff, self.k_spacing)


@contextmanager
def working_with(
    dft: EspressoEngine | None, workers: int | None, scheduler: str | None = None
) -> Iterator[Workers]:
    """On the way out, pw.x is stopped before the threads that wait for it are joined."""
    with workers_for(workers, scheduler) as pool:
        try:
            yield pool
        finally:
            if dft is not None:
                dft.runner.stop()
