"""Everything that `verify` finds out about one structure."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from ase import Atoms

from lonsdale.arrays import Floats, Ints
from lonsdale.crystal.cell import Crystal
from lonsdale.crystal.elements import IS_METAL
from lonsdale.crystal.identity import identify
from lonsdale.crystal.known import Catalogue
from lonsdale.crystal.supercells import supercell_of
from lonsdale.engines.engine import Engine
from lonsdale.engines.espresso.engine import EspressoEngine
from lonsdale.errors import LonsdaleError
from lonsdale.optimizer.symmetric import Minimum, relax_symmetrically
from lonsdale.properties.bands import Bands, ElectronicStructure
from lonsdale.properties.directional import rotated, youngs_range
from lonsdale.properties.hardness import hardness
from lonsdale.properties.harmonic import SOFTEST_MODE, SOFTEST_STRAIN, harmonic_response
from lonsdale.properties.holes import impossible_geometry
from lonsdale.properties.moduli import debye_temperature, hill_moduli, universal_anisotropy, voigt_and_reuss
from lonsdale.properties.phonons import Phonons, phonons_of
from lonsdale.properties.references import References
from lonsdale.reporting.verify_page import TENSOR
from lonsdale.workflows.run_folder import RESULT_COLUMNS

_LAST_OBLIQUE = 15  # the space groups up to this have several standard settings
LEVELS = ("pbe", "hse06")
_TENSOR = {TENSOR[i][j]: (i, j) for i in range(6) for j in range(i, 6)}
_ELASTIC = """poisson_ratio mechanically_stable anisotropy youngs_min_GPa youngs_max_GPa debye_temperature_K
    bulk_voigt_GPa bulk_reuss_GPa shear_voigt_GPa shear_reuss_GPa
    hardness_chen_GPa hardness_teter_GPa""".split()
_PHONONS = """lowest_frequency_THz dynamically_stable lowest_frequency_at highest_frequency_THz
    supercell_atoms supercell_change_THz""".split()


class Questions(NamedTuple):
    engine: Engine
    pressure: float  # GPa
    phonons: bool
    supercell: Ints | None  # (3,) repeats of the conventional cell
    bands: tuple[str, ...]  # of `LEVELS`, in their order
    dft: EspressoEngine | None  # for the bands
    references: References | None

    @property
    def columns(self) -> list[str]:
        gaps = [name for level in self.bands for name in (f"gap_{level}_eV", f"direct_gap_{level}_eV")]
        return [
            *RESULT_COLUMNS,
            *["above_reference_eV_atom"] * (self.references is not None),
            *_TENSOR,
            *_ELASTIC,
            *_PHONONS * self.phonons,
            *gaps,
            *["gap_is_direct", "valence_edge_at", "conduction_edge_at"] * bool(gaps),
            *["pressure_GPa", "input_space_group", "net_changed", "note", "error"],
        ]


@dataclass
class Verified:
    """What could not be found, or was not asked for, is left out."""

    row: dict[str, Any]  # of results.csv
    structure: Atoms | None = None  # relaxed, in the conventional cell, turned to the axes of the input
    elastic: Floats | None = None  # (6, 6) GPa, in those axes
    phonons: Phonons | None = None
    bands: dict[str, Bands] = field(default_factory=dict)

    def remark(self, column: str, text: str) -> None:
        self.row[column] = "; ".join(filter(None, [self.row.get(column), text]))


def examine_fully(atoms: Atoms, questions: Questions) -> Verified:
    """A stage that fails puts its cause in the row's ``error``, and the other stages are still done."""
    given = Crystal.from_atoms(atoms)
    result = Verified({"id": atoms.info["id"], "pressure_GPa": questions.pressure})
    stated = atoms.info.get("pressure_GPa")
    if isinstance(stated, int | float | np.number) and stated != questions.pressure:
        result.remark("note", f"its file says {stated:g} GPa, and --pressure is {questions.pressure:g}")
    if atoms.constraints:
        result.remark("note", "its fixed atoms were set free")
    try:
        minimum = relax_symmetrically(questions.engine, given, questions.pressure)
        _add_structure(result, minimum, given, questions.pressure)
    except LonsdaleError as error:
        result.remark("error", str(error))
        return result
    for stage in _add_elasticity, _add_reference, _add_phonons, _add_bands:
        try:
            stage(result, minimum, questions)
        except LonsdaleError as error:
            result.remark("error", str(error))
    return result


def _add_structure(result: Verified, minimum: Minimum, given: Crystal, pressure: float) -> None:
    crystal = minimum.crystal
    conventional = supercell_of(crystal, minimum.conventional)
    result.structure = conventional._replace(lattice=conventional.lattice @ minimum.rotation).to_atoms()
    identity = identify(crystal, minimum.symmetry.leaders)
    # A metal's contacts lie near the limit of a bond, and a change of scale alone would move them across it.
    scale = (crystal.density / given.density) ** (-1 / 3) if IS_METAL[crystal.numbers].any() else 1.0
    net_changed = all(
        identify(given._replace(lattice=given.lattice * s)).family != identity.family for s in {1.0, scale}
    )
    result.row |= {
        "formula": conventional.formula,
        "n_atoms": len(conventional.numbers),
        "space_group": minimum.space_group,
        "density_g_cm3": round(crystal.density, 4),
        "enthalpy_eV_atom": round(minimum.enthalpy, 5),
        "known_as": Catalogue().known_as(identity),
        "input_space_group": minimum.given_space_group,
        "net_changed": net_changed,
    }
    if net_changed:
        result.remark("note", "its net changed on relaxing, so the results are those of another structure")
    if not isinstance(minimum.engine, EspressoEngine) and (fault := impossible_geometry(crystal, pressure)):
        result.remark("note", f"it may be a hole of the potential: {fault}")


def _add_elasticity(result: Verified, minimum: Minimum, questions: Questions) -> None:
    if (response := harmonic_response(minimum.engine, minimum.crystal, minimum.symmetry)) is None:
        raise LonsdaleError("it could not be evaluated when strained")
    elastic = result.elastic = rotated(response.elastic, minimum.rotation)
    result.row |= {name: round(float(elastic[place]), 2) + 0.0 for name, place in _TENSOR.items()}
    result.row["mechanically_stable"] = response.is_stable
    if minimum.space_group > _LAST_OBLIQUE and abs(elastic - response.elastic).max() > 0.02 * elastic.max():
        result.remark("note", "its constants are in the input's axes, which are not the standard ones")
    if not response.is_stable:
        is_slack = (
            np.linalg.eigvalsh(elastic)[0] > -SOFTEST_STRAIN
            and response.stiffnesses.min(initial=0) >= SOFTEST_MODE
        )
        cause = "not bound in all three dimensions" if is_slack else "a saddle"
        result.remark("note", f"it is {cause}, so it has no moduli and no hardness")
        return
    result.row["hardness_GPa"] = round(hardness(minimum.crystal), 1)
    if IS_METAL[minimum.crystal.numbers].all():
        result.remark("note", "the models of hardness are of covalent and ionic solids, and overrate a metal")
    moduli, (least, greatest) = hill_moduli(elastic), youngs_range(elastic)
    values = {
        "bulk_modulus_GPa": moduli.bulk,
        "shear_modulus_GPa": moduli.shear,
        "youngs_modulus_GPa": moduli.youngs,
        "youngs_min_GPa": least,
        "youngs_max_GPa": greatest,
        "debye_temperature_K": debye_temperature(moduli, minimum.crystal),
        "hardness_chen_GPa": moduli.chen_hardness,
        "hardness_teter_GPa": moduli.teter_hardness,
    }
    for name, bound in zip(("voigt", "reuss"), voigt_and_reuss(elastic), strict=True):
        values |= {f"bulk_{name}_GPa": bound.bulk, f"shear_{name}_GPa": bound.shear}
    ratios = {"poisson_ratio": moduli.poisson_ratio, "anisotropy": universal_anisotropy(elastic)}
    result.row |= {name: round(value, 2) for name, value in values.items()}
    result.row |= {name: round(value, 4) for name, value in ratios.items()}


def _add_reference(result: Verified, minimum: Minimum, questions: Questions) -> None:
    if questions.references is None:
        return
    if (lowest := questions.references.enthalpy_of(minimum.crystal.numbers)) is None:
        raise LonsdaleError("no mixture of the structures in --reference has its composition")
    result.row["above_reference_eV_atom"] = round(minimum.enthalpy - lowest, 5) + 0.0


def _add_phonons(result: Verified, minimum: Minimum, questions: Questions) -> None:
    if not questions.phonons:
        return
    engine = (
        minimum.engine.for_other_cells() if isinstance(minimum.engine, EspressoEngine) else minimum.engine
    )
    is_stable = result.row.get("mechanically_stable", False)
    found = result.phonons = phonons_of(
        engine, minimum.crystal, minimum.symmetry, minimum.conventional, is_stable, questions.supercell
    )
    result.row |= {
        "lowest_frequency_THz": round(found.lowest, 3) + 0.0,
        "dynamically_stable": found.is_stable,
        "lowest_frequency_at": _point(found.lowest_at),
        "highest_frequency_THz": round(found.highest, 3),
    }
    if found.supercell_atoms:
        result.row["supercell_atoms"] = found.supercell_atoms
    if found.change is not None:
        result.row["supercell_change_THz"] = round(found.change, 3)
    if questions.supercell is not None:
        result.remark(
            "note", "its phonons are of the --supercell given, and a small one can hide an instability"
        )
    elif not found.is_converged:
        result.remark("note", "its phonons are not shown to be converged; a larger --supercell would tell")


def _add_bands(result: Verified, minimum: Minimum, questions: Questions) -> None:
    if not questions.bands:
        return
    assert questions.dft is not None
    crystal, rotations, engine = minimum.crystal, minimum.symmetry.rotations, minimum.engine
    if not isinstance(engine, EspressoEngine):
        engine = questions.dft.fitted_to(crystal, rotations)
    structure = ElectronicStructure(engine, crystal, rotations)
    for level in questions.bands:
        bands = result.bands[level] = structure.pbe() if level == "pbe" else structure.hse06()
        result.row[f"gap_{level}_eV"] = round(bands.gap, 3)
        if bands.direct_gap is not None:
            result.row[f"direct_gap_{level}_eV"] = round(bands.direct_gap, 3)
    if bands.edges is not None:
        valence, conduction = map(_point, bands.edges)
        result.row |= {
            "gap_is_direct": bands.is_direct,
            "valence_edge_at": valence,
            "conduction_edge_at": conduction,
        }


def _point(point: Floats) -> str:
    return "({:g} {:g} {:g})".format(*(point.round(3) + 0.0))
