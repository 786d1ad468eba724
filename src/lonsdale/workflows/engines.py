"""From the ENGINE options to an engine."""

import hashlib
from os import PathLike
from pathlib import Path

from ase.calculators.calculator import BaseCalculator

from lonsdale.engines.ase_engine import AseEngine
from lonsdale.engines.engine import Engine
from lonsdale.engines.nep.engine import CARBON_PRESSURES, NepEngine
from lonsdale.errors import LonsdaleError

PRESSURE_RANGE = (-50.0, 10_000.0)  # GPa


def choose_engine(
    potential: str | PathLike[str] | None, calculator: str | BaseCalculator | None, pressure: float
) -> Engine:
    """``pressure`` is the one in GPa that it must serve."""
    if potential is not None and calculator is not None:
        raise LonsdaleError("give --potential or --calculator, not both")
    is_built_in = potential is None and calculator is None
    low, high = CARBON_PRESSURES if is_built_in else PRESSURE_RANGE
    if not low <= pressure <= high:
        why = (
            ", where the built-in potential holds; beyond that, give --potential or --calculator"
            * is_built_in
        )
        raise LonsdaleError(f"--pressure {pressure:g}: give GPa, from {low:g} to {high:g}{why}")
    if calculator is not None:
        return AseEngine(calculator)
    return NepEngine() if potential is None else NepEngine(Path(potential))


def fingerprint(engine: Engine) -> str:
    """Tells one engine from another, wherever its file lies."""
    if isinstance(engine, AseEngine):
        return engine.factory
    assert isinstance(engine, NepEngine) and engine.path is not None
    return hashlib.sha256(engine.path.read_bytes()).hexdigest()
