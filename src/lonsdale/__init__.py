"""Lonsdale finds crystals with a wanted property, and predicts properties of known ones."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from lonsdale.errors import BatchError, LonsdaleError

if TYPE_CHECKING:
    from lonsdale.engines.calculator import Calculator
    from lonsdale.workflows.converting import convert, read
    from lonsdale.workflows.describing import info, molecules
    from lonsdale.workflows.fitting import fit_potential
    from lonsdale.workflows.relaxing import relax
    from lonsdale.workflows.run_folder import report
    from lonsdale.workflows.searching import search
    from lonsdale.workflows.selecting import select

__version__ = "0.1.0"
__all__ = [
    "BatchError",
    "Calculator",
    "LonsdaleError",
    "convert",
    "fit_potential",
    "info",
    "molecules",
    "read",
    "relax",
    "report",
    "search",
    "select",
]

# Imported on first use, so that a command pays only for what it needs.
_HOMES = {
    "Calculator": "engines.calculator",
    "fit_potential": "workflows.fitting",
    "convert": "workflows.converting",
    "info": "workflows.describing",
    "molecules": "workflows.describing",
    "read": "workflows.converting",
    "select": "workflows.selecting",
    "relax": "workflows.relaxing",
    "report": "workflows.run_folder",
    "search": "workflows.searching",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'lonsdale' has no attribute {name!r}")
    return getattr(import_module(f"lonsdale.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
