"""Learners, their evaluation, and model files. Models and their parts are scikit-learn estimators."""

from typing import TYPE_CHECKING

from lonsdale.lazy import exports

if TYPE_CHECKING:
    from lonsdale.learning.classics import Forest, Network, SupportVectors
    from lonsdale.learning.gaussian_process import GaussianProcess
    from lonsdale.learning.model import Model
    from lonsdale.learning.model_files import load_model
    from lonsdale.learning.reduction import LSI, PearsonSelection

__all__ = [
    "LSI",
    "Forest",
    "GaussianProcess",
    "Model",
    "Network",
    "PearsonSelection",
    "SupportVectors",
    "load_model",
]
__getattr__ = exports(
    __name__,
    Forest="classics",
    Network="classics",
    SupportVectors="classics",
    GaussianProcess="gaussian_process",
    Model="model",
    load_model="model_files",
    LSI="reduction",
    PearsonSelection="reduction",
)
