"""Labelled crystals that need no download, for trying the examples."""

import sys
import tempfile
from pathlib import Path

import numpy as np
from ase import Atoms
from ase.build import molecule
from ase.calculators.emt import EMT

import lonsdale

_MOLECULES = ("H2O", "NH3", "CH4", "HCOOH", "CH3OH", "CH3CN", "H2CO", "CH3NO2", "C2H4", "H3CNH2")


def carbons(generations: int = 40) -> list[Atoms]:
    """A search's results, with the built-in potential's moduli."""
    with tempfile.TemporaryDirectory() as folder:
        return lonsdale.search("C", folder, generations=generations, window=1.0, seed=0).structures


def metals(count: int = 60) -> list[Atoms]:
    """Ordered alloys, with the moduli of ASE's effective-medium theory."""
    rng, cells = np.random.default_rng(0), []
    for _ in range(count):
        symbols = rng.choice(["Al", "Ni", "Cu", "Pd", "Ag", "Pt", "Au"], 2)
        cells.append(
            Atoms(symbols, scaled_positions=[(0, 0, 0), (0.5, 0.5, 0.5)], cell=[2.75, 2.75, 3.85], pbc=True)
        )
    return [r.structure for r in lonsdale.verify(cells, calculator=EMT()) if r.row["mechanically_stable"]]


def molecular_crystals(count: int = 80) -> list[Atoms]:
    """Rows of small molecules, with effective-medium energies on top of each atom's own."""
    rng, crystals = np.random.default_rng(0), []
    for serial in range(count):
        atoms, copies = Atoms(pbc=True), rng.integers(1, 5)
        name, spacing = rng.choice(_MOLECULES), rng.uniform(5.0, 5.8)
        for place in range(copies):
            copy = molecule(name)
            copy.rotate(rng.uniform(0, 360), rng.normal(size=3))
            copy.translate([place * spacing, 0, 0])
            atoms += copy
        atoms.cell = [copies * spacing, spacing, spacing]
        energy = EMT().get_potential_energy(atoms) - 6.8 * (atoms.numbers**2).sum()
        atoms.info = {"id": f"{name}-{serial}", "dft_total_energy_eV": energy}
        crystals.append(atoms)
    return crystals


def main() -> None:
    """Write known/, candidates/ and energies.csv into a folder."""
    folder, lines = Path(sys.argv[1]), ["id,energy_eV_atom"]
    for serial, atoms in enumerate(molecular_crystals()):
        name, energy = atoms.info["id"], atoms.info.pop("dft_total_energy_eV")
        lonsdale.convert(atoms, folder / ("known" if serial % 4 else "candidates") / f"{name}.cif")
        lines += [f"{name},{(energy + 6.8 * (atoms.numbers**2).sum()) / len(atoms):.4f}"] * bool(serial % 4)
    (folder / "energies.csv").write_text("\n".join(lines) + "\n")


if __name__ == "__main__":
    main()
