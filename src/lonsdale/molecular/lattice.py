"""The lattice energy of rigid molecules: exp-6 and distributed multipoles."""

from typing import NamedTuple

from lonsdale.arrays import Floats, Ints
from lonsdale.crystal.cell import Crystal
from lonsdale.molecular.ewald import ewald_energies
from lonsdale.molecular.force_fields import repulsion_dispersion
from lonsdale.molecular.higher_ranks import higher_energies
from lonsdale.units import KJ_MOL


class Terms(NamedTuple):
    """kJ/mol per molecule."""

    repulsion_dispersion: float
    electrostatic: Floats  # (5, 5) between molecules, by the lower rank of two sites and the higher
    charges_within: float  # the charge–charge energy inside the molecules

    @property
    def lattice(self) -> float:
        return self.repulsion_dispersion + float(self.electrostatic.sum())

    @property
    def ewald(self) -> float:
        """The Ewald-summed charge–charge energy, as DMACRYS gives it: with the pairs inside molecules."""
        return float(self.electrostatic[0, 0]) + self.charges_within


def lattice_terms(sites: Crystal, molecules: Ints, multipoles: Floats, parameters: Floats) -> Terms:
    """``molecules`` numbers each site's molecule from zero. The multipoles are about the sites."""
    count, between = int(molecules.max()) + 1, higher_energies(sites, molecules, multipoles)
    between[[0, 0, 1], [0, 1, 1]], within = ewald_energies(sites, molecules, multipoles)
    return Terms(
        repulsion_dispersion(sites, molecules, parameters) / count,
        between / KJ_MOL / count,
        within / KJ_MOL / count,
    )
