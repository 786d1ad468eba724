"""Tell a crystal from a hole of a fitted potential, without the potential's training data."""

import numpy as np
from ase.data import chemical_symbols

from lonsdale.crystal.cell import Crystal
from lonsdale.crystal.elements import IS_METAL, RADII
from lonsdale.crystal.neighbours import pairs_within
from lonsdale.engines.engine import Engine, evaluate_crystals
from lonsdale.properties.moduli import Moduli
from lonsdale.units import GPA

_OCTET_ENDS = 1500.0  # GPa, above which carbon may take six neighbours
_OCTET_SLACK = 0.25  # Å beyond the covalent radii
_VOLUMES = np.array([1.0, 0.99, 0.95, 0.9, 0.85])  # of the relaxed volume


def impossible_geometry(crystal: Crystal, pressure: float) -> str | None:
    """Why no real crystal looks like this at ``pressure`` GPa, if none does."""
    pressure = max(pressure, 0.0)
    radii = RADII[crystal.numbers]
    pairs = pairs_within(crystal, 2 * radii.max() + _OCTET_SLACK)
    centres = pairs.centres
    first, second = crystal.numbers[centres], crystal.numbers[pairs.others]
    contact = RADII[first] + RADII[second]
    # Covalent bonds shorten as diamond's do. Metal atoms are far softer.
    covalent_scale = (1 + pressure / 110) ** (-1 / 12)
    shares = np.where(
        IS_METAL[first] | IS_METAL[second], 0.6 * (1 + pressure / 10) ** -0.12, 0.7 * covalent_scale
    )
    if (ratios := pairs.distances / (shares * contact)).min(initial=1.0) < 1.0:
        worst = ratios.argmin()
        symbols = f"{chemical_symbols[first[worst]]} and {chemical_symbols[second[worst]]}"
        return f"{symbols} are only {pairs.distances[worst]:.2f} angstrom apart"
    # Carbon to fluorine have four valence orbitals to share with one another.
    among = (np.minimum(first, second) >= 6) & (np.maximum(first, second) <= 9)
    bonds = np.bincount(centres[among & (pairs.distances < (contact + _OCTET_SLACK) * covalent_scale)])
    if pressure < _OCTET_ENDS and bonds.max(initial=0) > 4:
        return (
            f"an atom of {chemical_symbols[crystal.numbers[bonds.argmax()]]} has {bonds.max()} covalent bonds"
        )
    return None


def impossible_compression(engine: Engine, crystal: Crystal, pressure: float) -> str | None:
    """Why no real crystal, relaxed at ``pressure`` GPa, responds so to a uniform squeeze."""
    squeezed = [crystal.strained(np.eye(3) * (volume ** (1 / 3) - 1)) for volume in _VOLUMES]
    energies, _, virials = evaluate_crystals(engine, squeezed)
    if not np.isfinite(energies).all():
        return "it cannot be evaluated when compressed"
    pressures = -np.trace(virials, axis1=1, axis2=2) / (3 * crystal.volume * _VOLUMES) / GPA
    # Diamond and osmium have 450 GPa, and a modulus gains about four times the pressure.
    modulus = (pressures[1] - pressures[0]) / -np.log(_VOLUMES[1])
    if modulus > 600 + 5 * max(pressure, 0.0):
        return f"its clamped bulk modulus is {modulus:.0f} GPa"
    if (falls := np.diff(pressures) <= 0).any():
        return f"its pressure falls when it is compressed to {_VOLUMES[1 + falls.argmax()]:.0%} of its volume"
    return None


def impossible_moduli(moduli: Moduli) -> str | None:
    """Open frameworks may have a negative Poisson's ratio, but no known stiff solid has."""
    if moduli.shear > max(100.0, 1.6 * moduli.bulk):
        return f"its shear modulus is {moduli.shear:.0f} GPa and its bulk modulus only {moduli.bulk:.0f} GPa"
    return None
