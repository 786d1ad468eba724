"""The descriptors and learners by name, with the papers' settings."""

from collections.abc import Collection
from typing import Any

from lonsdale.descriptors.base import Descriptor
from lonsdale.descriptors.local import LocalEnvironments
from lonsdale.descriptors.sfcm import SFCM
from lonsdale.descriptors.statistics import VoronoiStatistics
from lonsdale.errors import LonsdaleError
from lonsdale.learning.classics import Forest, Network, SupportVectors
from lonsdale.learning.gaussian_process import GaussianProcess
from lonsdale.learning.learner import Learner

DESCRIPTORS = ("local", "voronoi", "sfc-m1", "sfc-m2", "sfc-m3")
# Each with the descriptor that it gets when none is named.
LEARNERS = {"gp": "local", "forest": "voronoi", "svr": "voronoi", "dnn": "voronoi", "mlp": "sfc-m3"}
# Table 1 of the SFC-M paper: k, layers, learning rate, batch size.
SFC_PRESETS = {
    "m1": (7, (72, 38, 468), 3.74e-4, 37),
    "m2": (10, (41, 62, 15), 7.11e-4, 52),
    "m3": (17, (79, 33, 90), 1.03e-5, 72),
}
# Section 2.3 of the carbon paper: trees, and features tried at a split.
_FOREST_PRESETS = {"young": (123, 8), "shear": (41, 10), "bulk": (101, 6)}


def known_name(name: str, choices: Collection[str], option: str) -> str:
    if (tidy := name.strip().lower().replace("_", "-")) not in choices:
        raise LonsdaleError(f"{option} {name}: choose among {', '.join(choices)}")
    return tidy


def descriptor_named(name: str) -> Descriptor:
    name = known_name(name, DESCRIPTORS, "--descriptor")
    return (
        LocalEnvironments()
        if name == "local"
        else VoronoiStatistics()
        if name == "voronoi"
        else SFCM(name[-2:])
    )


def sfc_preset(descriptor: Descriptor) -> tuple[int, tuple[int, ...], float, int]:
    variant: Any = getattr(descriptor, "variant", None)
    return SFC_PRESETS.get(variant, SFC_PRESETS["m2"])


def learner_named(name: str, descriptor: Descriptor, target: str, seed: int) -> Learner:
    if name == "gp":
        return GaussianProcess(descriptor.blocks, seed)
    if name == "mlp":
        return Network(*sfc_preset(descriptor)[1:], "logistic", seed)
    if name == "forest":
        presets = (preset for word, preset in _FOREST_PRESETS.items() if word in target.lower())
        is_the_paper_s = isinstance(descriptor, VoronoiStatistics)
        return Forest(*(next(presets, ()) if is_the_paper_s else ()), seed=seed)  # type: ignore[misc]
    return SupportVectors() if name == "svr" else Network(seed=seed)
