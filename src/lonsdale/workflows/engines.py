"""From the ENGINE options to an engine."""

from os import PathLike
from pathlib import Path

from lonsdale.engines.ase_engine import AseEngine
from lonsdale.engines.engine import Engine
from lonsdale.engines.nep.engine import NepEngine
from lonsdale.errors import LonsdaleError

PRESSURE_RANGE = (-50.0, 10_000.0)  # GPa


def choose_engine(potential: str | PathLike[str] | None, calculator: str | None) -> Engine:
    if potential is not None and calculator is not None:
        raise LonsdaleError("give --potential or --calculator, not both")
    if calculator is not None:
        return AseEngine(calculator)
    return NepEngine() if potential is None else NepEngine(Path(potential))


def check_pressure(pressure: float) -> None:
    low, high = PRESSURE_RANGE
    if not low <= pressure <= high:
        raise LonsdaleError(f"--pressure {pressure:g}: give GPa, from {low:g} to {high:g}")
