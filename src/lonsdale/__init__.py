"""Lonsdale finds crystals with a wanted property, and predicts properties of known ones."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from lonsdale.errors import BatchError, LonsdaleError

if TYPE_CHECKING:
    from lonsdale.engines.calculator import Calculator
    from lonsdale.workflows.converting import convert, read
    from lonsdale.workflows.decks import vasp_decks
    from lonsdale.workflows.describing import info, molecules
    from lonsdale.workflows.fitting import fit_potential
    from lonsdale.workflows.labelling import label
    from lonsdale.workflows.relaxing import relax
    from lonsdale.workflows.reports import report
    from lonsdale.workflows.searching import search
    from lonsdale.workflows.selecting import select
    from lonsdale.workflows.verifying import verify

__version__ = "0.1.0"
__all__ = [
    "BatchError",
    "Calculator",
    "LonsdaleError",
    "convert",
    "fit_potential",
    "info",
    "label",
    "molecules",
    "read",
    "relax",
    "report",
    "search",
    "select",
    "vasp_decks",
    "verify",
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
    "report": "workflows.reports",
    "label": "workflows.labelling",
    "vasp_decks": "workflows.decks",
    "verify": "workflows.verifying",
    "search": "workflows.searching",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'lonsdale' has no attribute {name!r}")
    return getattr(import_module(f"lonsdale.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
