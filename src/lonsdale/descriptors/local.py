"""The default descriptor: the mean surroundings of an atom, in blocks that a learner weighs one by one."""

from collections.abc import Sequence
from functools import cache
from typing import Any, NamedTuple, Self

import numpy as np
from ase import Atoms
from ase.data import chemical_symbols
from scipy.linalg import lapack

from lonsdale.arrays import Floats, Ints, Singles
from lonsdale.crystal.bonds import Graph, bond_graph, parts_of
from lonsdale.crystal.cell import Crystal
from lonsdale.crystal.element_data import ELECTRONEGATIVITY, LAST, MELTING_POINT, PROPERTIES
from lonsdale.crystal.elements import IS_METAL, RADII
from lonsdale.descriptors import surroundings
from lonsdale.descriptors.base import Descriptor, crystal_of
from lonsdale.descriptors.springs import MOST_BONDS, spring_tensor
from lonsdale.descriptors.surroundings import CONTACT, CUTOFF, N_CONTACT_NODES, N_NODES, NODES, Sums
from lonsdale.errors import LonsdaleError
from lonsdale.molecular.force_fields import FORCE_FIELDS
from lonsdale.properties.moduli import voigt_and_reuss
from lonsdale.units import GPA

_MOST_SLOTS = 6  # with more elements than this, the rarer ones share slots by family
_USUAL_BONDS = np.full(LAST + 1, 4)
_USUAL_BONDS[[7, 8, 16, 34, 9, 17, 35, 53]] = 3, 2, 2, 2, 1, 1, 1, 1
_SCALED_PROPERTIES = PROPERTIES / PROPERTIES[1:].std(axis=0)
_FIT = FORCE_FIELDS["fit"].parameters
_COULOMB = 1389.35  # kJ/mol · Å / e²
_WEAK_BONDS = np.diag([10.0, 10, 10, 5, 5, 5])  # GPa, isotropic: what holds layers together
_FADE = 1.5  # Å before the cutoff, over which dispersion passes to its uniform tail


def _bells(centres: Floats, width: Floats | float, power: float = 0.0) -> Floats:
    """(N_NODES, n_centres) Gaussians, over r to a power."""
    return np.exp(-0.5 * ((NODES[:, None] - centres) / width) ** 2) / np.maximum(NODES, 0.5)[:, None] ** power


def _fading(end: float, width: float) -> Floats:
    return 0.5 + 0.5 * np.cos(np.pi * np.clip((NODES[:, None] - end) / width + 1, 0, 1))


_BASES = {
    "contacts": (surroundings.BETWEEN, _bells(np.arange(1.6, 5.3, 0.4), 0.3, 2)),
    "packing": (surroundings.BETWEEN, _bells(np.arange(4.0, 8.5, 1.0), 0.7, 3) * _fading(CUTOFF, 1.0)),
    "shape": (surroundings.WITHIN, _bells(np.arange(2.2, 5.5, 0.4), 0.35, 2)),
    "bonds": (surroundings.BONDS, _bells(np.r_[0.95:1.7:0.09, 1.9, 2.3], 0.09 + 0.15 * (np.arange(11) > 8))),
    "angles": (surroundings.ANGLES, _bells(np.arange(1.5, 3.1, 0.17), 0.15)),
    "torsions": (surroundings.TORSIONS, _bells(np.arange(1.9, 4.3, 0.27), 0.25)),
}
_DIRECTION_BASIS = (_bells(np.array([1.8, 2.4, 3.0, 3.6]), 0.4, 2) * _fading(CONTACT, 0.5))[:N_CONTACT_NODES]
_SPECTRUM_BASIS = (_bells(np.linspace(1.1, 4.0, 8), 0.3, 1) * _fading(CONTACT, 1.0))[:N_CONTACT_NODES].astype(
    np.float32
)
_SPECTRUM_PAIRS = np.tril_indices(_SPECTRUM_BASIS.shape[1])


class _Kinds(NamedTuple):
    """Each slot of elements has two kinds of atom: those with their usual bonds, and those with fewer.

    Of hydrogen, they are that on carbon and the rest.
    """

    slots: Ints  # (LAST + 1,) by atomic number; −1 for an element that was not met
    pairs: tuple[Ints, Ints]  # each pair of kinds, once
    repulsion: Floats  # (n_kinds, n_kinds, N_NODES) kJ/mol
    dispersion: Floats  # likewise
    roots: Floats  # (n_kinds,) of C₆


@cache
def _kinds(elements: tuple[int, ...]) -> _Kinds:
    def family(number: int) -> int:
        """The element that stands for it."""
        if len(elements) <= _MOST_SLOTS or number in (1, 6, 7, 8):
            return number
        return 26 if IS_METAL[number] else 17 if _USUAL_BONDS[number] == 1 else 16

    families, slots = sorted(set(map(family, elements))), np.full(LAST + 1, -1)
    slots[list(elements)] = [families.index(family(number)) for number in elements]
    symbols = [chemical_symbols[z] for z in families for _ in range(2)]
    rows = [
        _FIT["H on C"] if s == "H" and i % 2 == 0 else _FIT.get(s, _FIT["S"]) for i, s in enumerate(symbols)
    ]
    a, b, c = np.array(rows).T[..., None]
    radii = np.maximum(NODES, 1.2)
    repulsion = np.sqrt(a * a[:, None]) * np.exp(-(b + b[:, None]) / 2 * radii) / 2
    dispersion = -np.sqrt(c * c[:, None]) / radii**6 / 2 * _fading(CUTOFF, _FADE).T
    return _Kinds(slots, np.triu_indices(len(rows)), repulsion, dispersion, np.sqrt(c[:, 0]))


class LocalEnvironments(Descriptor):
    """Its columns depend on the ``elements`` (atomic numbers). Unless they are given, `fit` finds them."""

    def __init__(self, elements: Sequence[int] | None = None) -> None:
        self.elements = elements

    def fit(self, structures: Sequence[Atoms], y: object = None) -> Self:
        given = self.elements or np.concatenate([atoms.numbers for atoms in structures])
        self.elements_ = [number for number in np.unique(given).tolist() if 0 < number <= LAST]
        return self

    def describe(self, atoms: Atoms) -> Singles:
        return np.concatenate([*self._blocks(crystal_of(atoms)).values()], axis=None, dtype=np.float32)

    def get_feature_names_out(self, input_features: object = None) -> Any:
        return np.array(
            [f"{name}_{i + 1}" for name, size in self._sizes().items() for i in range(size)], object
        )

    @property
    def blocks(self) -> Ints:
        sizes = list(self._sizes().values())
        return np.arange(len(sizes)).repeat(sizes)

    def _sizes(self) -> dict[str, int]:
        sample = Crystal.of(4 * np.eye(3), np.zeros(3), self.elements_[:1])
        return {name: np.size(block) for name, block in self._blocks(sample).items()}

    def _blocks(self, crystal: Crystal) -> dict[str, Any]:
        scheme, numbers, n_atoms = _kinds(tuple(self.elements_)), crystal.numbers, len(crystal.numbers)
        if (slots := scheme.slots[numbers]).min() < 0:
            raise LonsdaleError(
                f"the descriptor was fitted without {chemical_symbols[numbers[slots.argmin()]]}"
            )
        graph, n_kinds = bond_graph(crystal), len(scheme.roots)
        bonds = graph.starts[1:] - graph.starts[:-1]
        owners = np.arange(n_atoms).repeat(bonds)
        is_on_carbon = np.bincount(owners, numbers[graph.others] == 6, n_atoms) > 0
        is_second = np.where(numbers == 1, ~is_on_carbon, bonds < _USUAL_BONDS[numbers])
        kinds = 2 * slots + is_second
        # Charge flows along each bond toward the more electronegative atom, the more so in a multiple bond.
        pull = ELECTRONEGATIVITY[numbers] * (1 + 0.06 * (is_second & (numbers > 1)))
        charges = np.bincount(owners, 0.3 * (pull[graph.others] - pull[owners]), n_atoms).astype(float)
        sums = Sums(
            np.zeros((5, n_kinds, n_kinds, N_NODES)),
            np.zeros((n_kinds, n_kinds, N_CONTACT_NODES, surroundings.N_ORDERS)),
            np.zeros(n_atoms),
            np.zeros((surroundings.MAX_DEGREE + 1, *[_SPECTRUM_BASIS.shape[1]] * 2)),
            np.zeros((len(owners), 3)),
        )
        parts = parts_of(graph)
        records = tuple(graph), tuple(parts), tuple(sums)
        if not surroundings.survey(*crystal[:2], kinds, charges, _SPECTRUM_BASIS, records):
            raise LonsdaleError("the cell is flat or impossibly dense")

        volume, shares = crystal.volume / n_atoms, np.bincount(kinds, minlength=n_kinds) / n_atoms
        between, histograms = sums.histograms[surroundings.BETWEEN], sums.histograms[:, *scheme.pairs]
        repulsion, dispersion = (
            np.vecdot(between, table) / n_atoms for table in (scheme.repulsion, scheme.dispersion)
        )
        tail = -2 * np.pi / 3 * (shares @ scheme.roots) ** 2 / volume / (CUTOFF - _FADE / 2) ** 3
        energies = np.array(
            [repulsion.sum(), dispersion.sum() + tail, _COULOMB / 2 * charges @ sums.potentials / n_atoms]
        )
        # How the electrostatic energy answers to more flow along each kind of bond.
        flows = np.bincount(
            kinds[owners] * n_kinds + kinds[graph.others], sums.potentials[owners], n_kinds**2
        )
        polarity = flows.reshape(n_kinds, n_kinds) / n_atoms
        elements = np.array(self.elements_)
        fractions, properties = (
            np.bincount(numbers, minlength=LAST + 1)[elements] / n_atoms,
            _SCALED_PROPERTIES[elements],
        )
        mean = fractions @ properties
        return {
            "elements": fractions,
            "element_means": mean,
            "element_spreads": fractions @ abs(properties - mean),
            "kinds": shares,
            "number_density": 1 / volume,
            "filling": fractions @ RADII[elements] ** 3 / volume,
            "cohesion": fractions @ MELTING_POINT[elements] / volume,
            "lattice_energy": energies.sum(),
            "energy_terms": energies,
            "repulsion": repulsion[scheme.pairs],
            "dispersion": dispersion[scheme.pairs],
            "polarity": (polarity - polarity.T)[scheme.pairs],
            **{name: histograms[which] @ basis / n_atoms for name, (which, basis) in _BASES.items()},
            "contact_directions": _DIRECTION_BASIS.T @ sums.directions / n_atoms,
            "spectrum": sums.spectrum[:, *_SPECTRUM_PAIRS] / n_atoms,
            "texture": _texture(sums.bonds, parts.dimensions[parts.labels]),
            **_spring_moduli(
                crystal, graph, sums.bonds, bool(parts.dimensions.any() and bonds.max() <= MOST_BONDS)
            ),
        }


def _spring_moduli(crystal: Crystal, graph: Graph, bonds: Floats, is_covalent_solid: bool) -> dict[str, Any]:
    """GPa. Zeros for molecules and for close-packed solids."""
    hill, bounds = np.zeros(3), np.zeros(4)
    if is_covalent_solid:
        tensor = spring_tensor(*graph, bonds, RADII[crystal.numbers]) / crystal.volume / GPA + _WEAK_BONDS
        voigt, reuss = voigt_and_reuss(tensor)
        bounds = np.array([*voigt[:2], *reuss[:2]])
        hill = np.array(voigt.mean_with(reuss))
    return {
        "spring_bulk": hill[0],
        "spring_shear": hill[1],
        "spring_youngs": hill[2],
        "spring_bounds": bounds,
    }


def _texture(bonds: Floats, dimensions: Ints) -> Floats:
    """How evenly the bonds point, which no mean over atoms can see; and in how many dimensions they join."""
    units = bonds / np.sqrt(np.vecdot(bonds, bonds))[:, None]
    dyads = (units[:, :, None] * units[:, None]).reshape(-1, 9)
    second, fourth = dyads.sum(axis=0).reshape(3, 3), dyads.T @ dyads
    spectra = np.concatenate([lapack.dsyev(second, 0)[0], lapack.dsyev(fourth, 0)[0][3:]]) / max(
        len(bonds), 1
    )
    return np.append(spectra, dimensions.sum() / len(dimensions) / 10)
