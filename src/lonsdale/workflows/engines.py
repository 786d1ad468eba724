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
    potential: str | PathLike[str] | None,
    calculator: str | BaseCalculator | None,
    pressure: float,
    dft: Engine | None = None,
    strict: bool = False,
) -> Engine:
    """``pressure`` is the one in GPa to serve. If ``strict``, a calculator's failures are raised."""
    options = {"--potential": potential, "--calculator": calculator, "--dft": dft}
    given = [option for option, value in options.items() if value is not None]
    if len(given) > 1:
        raise LonsdaleError(f"give {given[0]} or {given[1]}, not both")
    check_pressure(pressure, is_built_in=not given)
    if dft is not None:
        return dft
    if calculator is not None:
        return AseEngine(calculator, strict)
    return NepEngine() if potential is None else NepEngine(Path(potential))


def check_pressure(pressure: float, is_built_in: bool = False) -> None:
    low, high = CARBON_PRESSURES if is_built_in else PRESSURE_RANGE
    if not low <= pressure <= high:
        why = ", where the built-in potential holds; beyond that, give --potential or --calculator"
        raise LonsdaleError(f"--pressure {pressure:g}: give GPa, from {low:g} to {high:g}{why * is_built_in}")


def fingerprint(engine: Engine) -> str:
    """Tells one engine from another, wherever its file lies."""
    if isinstance(engine, AseEngine):
        return engine.factory
    assert isinstance(engine, NepEngine) and engine.path is not None
    return hashlib.sha256(engine.path.read_bytes()).hexdigest()
