"""Structures as vectors of numbers. The descriptors are scikit-learn transformers of lists of `Atoms`."""

from typing import TYPE_CHECKING

from lonsdale.lazy import exports

if TYPE_CHECKING:
    from lonsdale.descriptors.local import LocalEnvironments
    from lonsdale.descriptors.morton import morton_decode, morton_encode
    from lonsdale.descriptors.sfcm import SFCM
    from lonsdale.descriptors.statistics import VoronoiStatistics

__all__ = ["SFCM", "LocalEnvironments", "VoronoiStatistics", "morton_decode", "morton_encode"]
__getattr__ = exports(
    __name__,
    LocalEnvironments="local",
    SFCM="sfcm",
    VoronoiStatistics="statistics",
    morton_decode="morton",
    morton_encode="morton",
)
