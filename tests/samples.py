"""Crystals and potentials that tests share."""

import os
import shutil
from pathlib import Path

import ase.io
import numpy as np
import pytest
from ase.build import bulk, make_supercell
from ase.spacegroup import crystal as from_wyckoff

from lonsdale.crystal.cell import Crystal
from lonsdale.engines.espresso.installation import find_installation
from lonsdale.engines.nep.model import NepModel, universal_zbl
from lonsdale.errors import LonsdaleError

SHARED = Path(__file__).parents[2] / "shared"


def shared(name):
    if not (SHARED / name).exists():
        pytest.skip(f"needs ../shared/{name}")
    return SHARED / name


def named_allotropes():
    return {a.info["name"]: a for a in ase.io.read(shared("data/carbon/named_allotropes.extxyz"), ":")}


def diamond(cubic=True):
    return bulk("C", "diamond", 3.567, cubic=cubic)


def lonsdaleite():
    return from_wyckoff(
        "C", [(1 / 3, 2 / 3, 0.0625)], spacegroup=194, cellpar=[2.51, 2.51, 4.17, 90, 90, 120]
    )


def graphite(c=6.71):
    sites = [(0, 0, 0.25), (1 / 3, 2 / 3, 0.25)]
    return from_wyckoff("CC", sites, spacegroup=194, cellpar=[2.464, 2.464, c, 90, 90, 120])


def perovskite():
    return from_wyckoff("SrTiO", [(0, 0, 0), (0.5, 0.5, 0.5), (0.5, 0.5, 0)], spacegroup=221, cellpar=3.905)


def stacked(letters, symbol="C", spacing=2.52, rises=(0, 0.75)):
    """Close-packed layers. With two rises they are a polytype of diamond."""
    height = spacing * np.sqrt(2 / 3) * len(letters)
    lattice = [[spacing, 0, 0], [-spacing / 2, spacing * np.sqrt(0.75), 0], [0, 0, height]]
    points = [
        ("ABC".index(letter) / 3, -"ABC".index(letter) / 3, (layer + rise) / len(letters))
        for layer, letter in enumerate(letters)
        for rise in rises
    ]
    return ase.Atoms(symbol * len(points), cell=lattice, scaled_positions=points, pbc=True)


def rattled(atoms, amount=0.05, seed=0):
    copy = atoms.copy()
    copy.rattle(amount, seed=seed)
    return copy


def disguised(atoms, seed):
    """The same crystal in a skewed, perhaps doubled or left-handed cell; turned, shifted and shuffled."""
    rng = np.random.default_rng(seed)
    result = make_supercell(atoms, np.diag([1, 1, rng.integers(1, 3)]))
    shear = (np.eye(3) + np.triu(rng.integers(-3, 4, (3, 3)), 1)) @ (
        np.eye(3) + np.tril(rng.integers(-1, 2, (3, 3)), -1)
    )
    result.set_cell((shear @ result.cell.array)[rng.permutation(3)])
    result.rotate(rng.uniform(0, 360), rng.normal(size=3), rotate_cell=True)
    result.positions += rng.normal(0, 5, 3) + rng.integers(-2, 3, (len(result), 3)) @ result.cell.array
    return result[rng.permutation(len(result))]


def arrays(atoms):
    return Crystal.from_atoms(atoms)


def random_model(numbers=(8, 22, 38), degree=4, channels=5, cutoffs=(5.5, 4.0), seed=0):
    """A NEP4 potential of random weights with every term, and a ZBL term that reaches the bonds."""
    rng, kinds, neurons = np.random.default_rng(seed), len(numbers), 21
    size = 7 + channels * (degree + 2)
    return NepModel(
        numbers=numbers,
        cutoffs=np.tile(cutoffs, (kinds, 1)),
        max_degree=degree,
        four_body=True,
        five_body=True,
        input_weights=rng.normal(0, 0.3, (kinds, neurons, size)),
        biases=rng.normal(0, 0.3, (kinds, neurons)),
        output_weights=rng.normal(0, 0.5, (kinds, neurons)),
        offset=1.5,
        radial=rng.normal(0, 0.3, (7, 9, kinds, kinds)),
        angular=rng.normal(0, 0.3, (channels, 6, kinds, kinds)),
        scales=rng.uniform(0.2, 1, size),
        zbl=universal_zbl(kinds, 1.1, 2.2),
    )


def cmcm_c24():
    sites = [(-0.67397, -0.34074, 0.56989), (0, -0.34751, 1.42327)]
    return from_wyckoff("CC", sites, spacegroup=63, cellpar=[7.641, 4.361, 4.459, 90, 90, 90])


def espresso():
    """Skips the test where Quantum ESPRESSO is not installed, unless it was named."""
    try:
        return find_installation()
    except LonsdaleError:
        if "LONSDALE_PW" in os.environ:
            raise
        pytest.skip("needs Quantum ESPRESSO")


def program(name):
    return shutil.which(name) or pytest.skip(f"needs {name}")
