"""What goes into pw.x, and what comes out."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree

import numpy as np
from ase.units import Bohr, Hartree

from lonsdale.arrays import Floats
from lonsdale.crystal.cell import Crystal
from lonsdale.engines.espresso.pseudopotentials import Pseudopotential
from lonsdale.errors import LonsdaleError
from lonsdale.io.espresso import structure_cards

Keywords = Mapping[str, str | float | bool]
_NAMELISTS = {
    "CONTROL": ("calculation", "tprnfor", "tstress", "disk_io", "outdir", "pseudo_dir"),
    "SYSTEM": (),  # every other keyword
    "ELECTRONS": ("conv_thr", "mixing_beta", "electron_maxstep", "diago_full_acc", "diagonalization"),
}


class Request(NamedTuple):
    """One run of pw.x."""

    crystal: Crystal
    pseudopotentials: dict[int, Pseudopotential]
    keywords: Keywords
    points: Floats  # (3,) the divisions of a mesh through Γ, or (n, 3 or 4) wave vectors, then any weights

    def changed(self, **keywords: str | float | bool) -> "Request":
        return self._replace(keywords={**self.keywords, **keywords})

    def text(self) -> str:
        keywords = {"ibrav": 0, "nat": len(self.crystal.numbers), "ntyp": len(self.pseudopotentials)}
        lines: dict[str, list[str]] = {name: [] for name in _NAMELISTS}
        for key, value in {**keywords, "outdir": ".", "pseudo_dir": ".", **self.keywords}.items():
            name = next((name for name, keys in _NAMELISTS.items() if key in keys), "SYSTEM")
            fortran = f".{value}.".lower() if isinstance(value, bool) else repr(value)
            lines[name].append(f"  {key} = {fortran}\n")
        namelists = "".join(f"&{name}\n{''.join(entries)}/\n" for name, entries in lines.items())
        # Rounded, so that the last bits of another processor's arithmetic do not hide a kept result.
        rounded = Crystal.of(*(np.round(array, 9) + 0.0 for array in self.crystal))
        files = {number: pseudo.name for number, pseudo in self.pseudopotentials.items()}
        if self.points.ndim == 1:
            points = "automatic\n{:.0f} {:.0f} {:.0f} 0 0 0\n".format(*self.points)
        else:
            rows = ("{:.8f} {:.8f} {:.8f} {:g}\n".format(*point, 1) for point in self.points.round(8) + 0.0)
            points = f"crystal\n{len(self.points)}\n{''.join(rows)}"
        return f"{namelists}{structure_cards(rounded.to_atoms(), files)}K_POINTS {points}"


class Answer(NamedTuple):
    energy: float  # eV, the free energy whose derivatives the next two are
    forces: Floats  # (n, 3) eV/Å; empty unless asked for
    stress: Floats  # (3, 3) eV/Å³, tension positive; likewise
    points: Floats  # (k, 3) fractional wave vectors
    levels: Floats  # (k, n_bands) eV, ascending; with spin, those of both spins together
    filled: float  # how many of them the electrons would fill at each point
    fermi: float  # eV
    version: str
    dispersion: float = 0.0  # eV, the part of the energy that is MBD's

    @property
    def gap(self) -> float:
        """eV, among its own points."""
        return gap_of(self.levels, self.filled)


def gap_of(levels: Floats, filled: float) -> float:
    count = round(filled)
    if abs(filled - count) > 1e-6:
        return 0.0
    return max(0.0, float(levels[:, count].min() - levels[:, count - 1].max()))


def read_answer(folder: Path, request: Request) -> Answer:
    """From the XML file of a run, which must say that it did what was asked."""
    try:
        root = ElementTree.parse(folder / "pwscf.save/data-file-schema.xml").getroot()
    except (OSError, ElementTree.ParseError):
        raise LonsdaleError("pw.x ended without writing its results") from None

    def numbers(path: str) -> Floats:
        return np.array([(node.text or "").split() for node in root.iterfind(f"output/{path}")], float)

    creator = root.find("general_info/creator")
    version = "" if creator is None else creator.get("VERSION", "")
    _check_echo(root, folder, request, version)
    try:
        reciprocal, spins = numbers("basis_set/reciprocal_lattice/*"), request.keywords.get("nspin", 1)
        answer = Answer(
            numbers("total_energy/etot").item() * Hartree,
            numbers("forces").reshape(-1, 3) * Hartree / Bohr,
            -numbers("stress").reshape(-1, 3) * Hartree / Bohr**3,
            numbers("band_structure/ks_energies/k_point") @ np.linalg.inv(reciprocal),
            np.sort(numbers("band_structure/ks_energies/eigenvalues"), axis=1) * Hartree,
            numbers("band_structure/nelec").item() * float(spins) / 2,
            numbers("band_structure/fermi_energy").sum() * Hartree,
            version,
            _dispersion(folder),
        )
    except ValueError:
        raise LonsdaleError(f"the results of pw.x {version} are incomplete") from None
    lacks_derivatives = request.keywords.get("tstress") and not (answer.forces.size and answer.stress.size)
    if lacks_derivatives or not all(np.isfinite(part).all() for part in answer[:5]):
        raise LonsdaleError(f"the results of pw.x {version} are incomplete or not finite")
    return answer


def _dispersion(folder: Path) -> float:
    """eV, from the log. The XML file's term is not MBD's."""
    found = re.findall(
        r"Dispersion Correction += +(-?\d+\.\d+)", (folder / "pw.out").read_text(errors="replace")
    )
    return float(found[-1]) * Hartree / 2 if found else 0.0


def _check_echo(root: ElementTree.Element, folder: Path, request: Request, version: str) -> None:
    """Some versions accept an option, do nothing about it, and end without a complaint."""
    asked = request.keywords

    def echo(path: str) -> str:
        return root.findtext(path, "").strip().lower()

    is_hybrid = asked.get("input_dft") == "hse"
    honoured = {
        "calculation": echo("input/control_variables/calculation") == asked["calculation"],
        "ecutwfc": np.isclose(2 * float(echo("output/basis_set/ecutwfc") or 0), float(asked["ecutwfc"])),
        "nspin": (echo("output/magnetization/lsda") == "true") == (asked.get("nspin") == 2),
        "vdw_corr": "vdw_corr" not in asked or _dispersion(folder) < 0,
        "input_dft": not is_hybrid
        or (echo("output/dft/functional") == "hse" and echo("output/dft/hybrid/exx_fraction") != ""),
    }
    for keyword, is_honoured in honoured.items():
        if not is_honoured:
            raise LonsdaleError(f"pw.x {version} ignored {keyword} = {asked.get(keyword, 1)!r}")
    if not is_hybrid and (functional := echo("output/dft/functional")) != "pbe":
        raise LonsdaleError(f"the pseudopotentials are for {functional.upper()}, not PBE")
    if (
        asked["calculation"] == "scf"
        and echo("output/convergence_info/scf_conv/convergence_achieved") != "true"
    ):
        raise Unconverged


class Unconverged(LonsdaleError):
    def __init__(self) -> None:
        super().__init__("pw.x's self-consistent cycle did not converge")
