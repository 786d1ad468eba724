"""The energies that `label` gives one structure."""

import logging
from dataclasses import dataclass
from typing import Any

import numpy as np
from ase import Atoms
from ase.calculators.singlepoint import SinglePointCalculator
from ase.stress import full_3x3_to_voigt_6_stress

from lonsdale.arrays import Floats
from lonsdale.crystal.cell import Crystal
from lonsdale.crystal.elements import IS_METAL
from lonsdale.engines.espresso.engine import EspressoEngine
from lonsdale.errors import LonsdaleError
from lonsdale.molecular.densities import LEVELS
from lonsdale.molecular.force_fields import FORCE_FIELDS, parameters_of
from lonsdale.molecular.hirshfeld import hirshfeld_ratios, typical_ratios
from lonsdale.molecular.lattice import lattice_terms
from lonsdale.molecular.library import Library
from lonsdale.molecular.mbd import mbd_energy
from lonsdale.molecular.multipoles import moved
from lonsdale.molecular.rigid import packing_of
from lonsdale.units import BOHR

ENERGIES = ("lattice", "ewald", "mbd", "dft", "dft+mbd")
# Labels of another level of theory, which would pass for DFT's.
_OUTDATED = ("virial", "energy", "free_energy", "stress", "force", "forces")
_UNBOUND = "%s is not bound (%+.0f kJ/mol): its molecules are too close, or a hydrogen is misplaced"


def _set_aside(info: dict[str, Any], found: dict[str, Any]) -> None:
    """Energies from another model keep their values, under names that the new keys do not describe."""
    if any(info.get(key) != found[key] for key in ("force_field", "multipoles")):
        is_ours = "multipoles" in info
        for key in "lattice_energy_kJ_mol", "ewald_energy_kJ_mol":
            if key in info and (is_ours or key in found):
                info[f"earlier_{key}"] = info.pop(key)


@dataclass
class Labeller:
    library: Library
    force_field: str
    engine: EspressoEngine | None

    def labelled(self, atoms: Atoms, energies: set[str]) -> Atoms:
        """A copy. The cheap energies come first, since they find most of what can be wrong."""
        if not atoms.pbc.all() and energies != {"mbd"}:
            raise LonsdaleError("it has no cell, and only mbd takes a molecule")
        result, crystal = atoms.copy(), Crystal.in_vacuum(atoms)
        result.calc = atoms.calc
        if energies & {"lattice", "ewald"}:
            found = self._lattice(crystal, energies)
            _set_aside(result.info, found)
            result.info |= found
            if found.get("lattice_energy_kJ_mol", 0) > 0:
                logging.getLogger("lonsdale").warning(
                    _UNBOUND, atoms.info["id"], found["lattice_energy_kJ_mol"]
                )
        if "mbd" in energies:
            result.info |= self._mbd(atoms, crystal)
        if "dft" in energies:
            self._add_dft(result, crystal)
        if "dft+mbd" in energies:
            assert self.engine is not None
            answer = self.engine.runner.run(self.engine.request_with_mbd(crystal))
            result.info |= {"dft_mbd_energy_eV": answer.energy, "dft_mbd_term_eV": answer.dispersion}
        return result

    def _lattice(self, crystal: Crystal, energies: set[str]) -> dict[str, Any]:
        packing = packing_of(crystal).normalised()
        parameters = (
            parameters_of(packing.types, self.force_field)
            if "lattice" in energies
            else np.zeros((len(packing.types), 3))
        )
        multipoles = np.empty((len(packing.types), 25))
        for atoms, molecule in packing.molecules:
            multipoles[atoms] = self.library.density(molecule).multipoles
        steps = packing.toward_hosts(FORCE_FIELDS[self.force_field].foreshortening)
        terms = lattice_terms(
            packing.crystal.displaced(steps), packing.labels, moved(multipoles, steps / BOHR), parameters
        )
        values = {
            f"{name}_energy_kJ_mol": round(getattr(terms, name), 4)
            for name in ("lattice", "ewald")
            if name in energies
        }
        return values | {
            "n_molecules": len(packing.charges),
            "force_field": self.force_field.upper(),
            "multipoles": LEVELS[self.library.level],
        }

    def _mbd(self, atoms: Atoms, crystal: Crystal) -> dict[str, Any]:
        columns = {name.lower(): column for name, column in atoms.arrays.items()}
        if (ratios := columns.get("hirshfeld_ratio")) is not None:
            if (
                ratios.dtype.kind not in "fi"
                or ratios.ndim != 1
                or not ((ratios > 0.01) & (ratios < 3)).all()
            ):
                raise LonsdaleError("its hirshfeld_ratio column must hold one number an atom, from 0.01 to 3")
            source = "given"
        else:
            crystal, ratios = self._ratios(crystal)
            source = LEVELS["b3lyp"] if self.library.level == "b3lyp" else "typical of each atom type"
        return {
            "mbd_energy_eV": round(mbd_energy(crystal, ratios.astype(float), bool(atoms.pbc.all())), 7),
            "hirshfeld_ratios": source,
        }

    def _ratios(self, crystal: Crystal) -> tuple[Crystal, Floats]:
        """And the geometry that they belong to, in which X-ray bonds to hydrogen have been lengthened."""
        packing = packing_of(crystal)
        standard = packing.normalised()
        crystal = (standard if packing.is_from_x_rays else packing).crystal
        if self.library.level != "b3lyp":
            return crystal, typical_ratios(packing.types)
        # The densities are those that the lattice energy uses.
        densities = [(atoms, self.library.density(molecule)) for atoms, molecule in standard.molecules]
        return crystal, hirshfeld_ratios(standard.crystal, densities)

    def _add_dft(self, result: Atoms, crystal: Crystal) -> None:
        assert self.engine is not None
        # Disordered carbon and its like are converged on the usual mesh, gap or no gap.
        engine = self.engine.fitted_to(crystal) if IS_METAL[crystal.numbers].any() else self.engine
        answer = engine.runner.run(engine.request(crystal))
        for values in result.info, result.arrays:
            for key in [key for key in values if key.lower() in _OUTDATED]:
                del values[key]
        result.info["dft_energy_eV"] = answer.energy
        stress = full_3x3_to_voigt_6_stress(answer.stress)
        result.calc = SinglePointCalculator(result, energy=answer.energy, forces=answer.forces, stress=stress)
