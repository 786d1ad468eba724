"""Lonsdale finds crystals with a wanted property, and predicts properties of known ones."""

from typing import TYPE_CHECKING

from lonsdale.errors import BatchError, LonsdaleError
from lonsdale.lazy import exports

if TYPE_CHECKING:
    from lonsdale import descriptors, learning
    from lonsdale.engines.calculator import Calculator
    from lonsdale.workflows.active_learning import learn_potential
    from lonsdale.workflows.converting import convert, read
    from lonsdale.workflows.decks import vasp_decks
    from lonsdale.workflows.describing import info, molecules
    from lonsdale.workflows.featurizing import featurize
    from lonsdale.workflows.fitting import fit_potential
    from lonsdale.workflows.funnelling import funnel
    from lonsdale.workflows.labelling import label
    from lonsdale.workflows.predicting import predict, screen
    from lonsdale.workflows.relaxing import relax
    from lonsdale.workflows.reports import report
    from lonsdale.workflows.searching import search
    from lonsdale.workflows.selecting import select
    from lonsdale.workflows.training import train
    from lonsdale.workflows.verifying import verify

__version__ = "0.1.0"
__all__ = [
    "BatchError",
    "Calculator",
    "LonsdaleError",
    "convert",
    "descriptors",
    "featurize",
    "fit_potential",
    "funnel",
    "info",
    "label",
    "learn_potential",
    "learning",
    "molecules",
    "predict",
    "read",
    "relax",
    "report",
    "screen",
    "search",
    "select",
    "train",
    "vasp_decks",
    "verify",
]
__getattr__ = exports(
    __name__,
    Calculator="engines.calculator",
    convert="workflows.converting",
    descriptors="",
    featurize="workflows.featurizing",
    fit_potential="workflows.fitting",
    funnel="workflows.funnelling",
    info="workflows.describing",
    label="workflows.labelling",
    learn_potential="workflows.active_learning",
    learning="",
    molecules="workflows.describing",
    predict="workflows.predicting",
    read="workflows.converting",
    relax="workflows.relaxing",
    report="workflows.reports",
    screen="workflows.predicting",
    search="workflows.searching",
    select="workflows.selecting",
    train="workflows.training",
    vasp_decks="workflows.decks",
    verify="workflows.verifying",
)


def __dir__() -> list[str]:
    return __all__
