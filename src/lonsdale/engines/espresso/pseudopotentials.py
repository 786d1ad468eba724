"""Which pseudopotential serves an element, and the cutoffs that converge it."""

import hashlib
import os
import re
import subprocess
import tempfile
from functools import cache
from pathlib import Path
from typing import NamedTuple

from ase.data import chemical_symbols

from lonsdale.engines.espresso.installation import INSTALL
from lonsdale.errors import LonsdaleError

# Ry, for wave functions and for the density.
_USUAL, _NORM_CONSERVING = (60.0, 480.0), (80.0, 320.0)
# The files of SSSP efficiency (Prandini et al., npj Comput. Mater. 4, 72 (2018)) that need less or more.
_CUTOFFS = {
    "C.pbe-n-kjpaw_psl.1.0.0.UPF": (45.0, 270.0),
    "b_pbe_v1.4.uspp.F.UPF": (45.0, 360.0),
    "Mg.pbe-n-kjpaw_psl.0.3.0.UPF": (40.0, 320.0),
    "Al.pbe-n-kjpaw_psl.1.0.0.UPF": (40.0, 320.0),
    "Si.pbe-n-rrkjus_psl.1.0.0.UPF": (40.0, 320.0),
    "P.pbe-n-rrkjus_psl.1.0.0.UPF": (40.0, 320.0),
    "mn_pbe_v1.5.uspp.F.UPF": (65.0, 780.0),
    "Fe.pbe-spn-kjpaw_psl.0.2.1.UPF": (90.0, 1080.0),
    "Ga.pbe-dn-kjpaw_psl.1.0.0.UPF": (70.0, 560.0),
    "Po.pbe-dn-rrkjus_psl.1.0.0.UPF": (75.0, 600.0),
    "Rn.pbe-dn-kjpaw_psl.1.0.0.UPF": (120.0, 960.0),
}
# For ld1.x: the core, the valence shell, its s and p electrons, the radius in bohr and the cutoff in Ry.
_RECIPES = {
    1: ("", 1, (1,), 0.80, 80.0),
    5: ("[He]", 2, (2, 1), 1.45, 60.0),
    6: ("[He]", 2, (2, 2), 1.30, 60.0),
    7: ("[He]", 2, (2, 3), 1.25, 80.0),
    8: ("[He]", 2, (2, 4), 1.25, 80.0),
    14: ("[Ne]", 3, (2, 2), 1.80, 40.0),
}


class Pseudopotential(NamedTuple):
    name: str  # of its file
    content: bytes
    digest: str  # changes when the physics may
    cutoffs: tuple[float, float]  # Ry, for wave functions and for the density
    is_norm_conserving: bool


@cache
def from_folder(folder: Path, number: int) -> Pseudopotential:
    symbol = chemical_symbols[number]
    pattern = re.compile(rf"{symbol}([._-].*)?\.upf", re.IGNORECASE)
    try:
        paths = sorted(path for path in folder.iterdir() if pattern.fullmatch(path.name))
        content = paths[0].read_bytes() if paths else b""
    except OSError as error:
        raise LonsdaleError(f"cannot read {error.filename}: {error.strerror}") from None
    if not paths:
        raise LonsdaleError(
            f"{folder} has no pseudopotential for {symbol}. Give a folder that has one with --pseudos; "
            f"SSSP, which goes up to radon, installs with: {INSTALL}"
        )
    if len(paths) > 1:
        names = ", ".join(path.name for path in paths)
        raise LonsdaleError(
            f"{folder} has several pseudopotentials for {symbol}, and may have only one: {names}"
        )
    is_norm_conserving = bool(re.search(rb'pseudo_type="(NC|SL)"|\n +NC +Norm', content))
    hints = (re.search(rb'%s_cutoff=" *([\d.]+([Ee][-+]?\d+)?)' % kind, content) for kind in (b"wfc", b"rho"))
    wave, density = (
        max(least, round(float(hint[1]), 0) if hint else 0.0)
        for least, hint in zip(_NORM_CONSERVING if is_norm_conserving else _USUAL, hints, strict=True)
    )
    cutoffs = _CUTOFFS.get(paths[0].name, (wave, density))
    name = re.sub(r"[^\w.-]", "_", paths[0].name, flags=re.ASCII)
    return Pseudopotential(name, content, hashlib.sha256(content).hexdigest(), cutoffs, is_norm_conserving)


def can_generate(number: int) -> bool:
    return number in _RECIPES


@cache
def generated(generator: str, number: int) -> Pseudopotential:
    """A Troullier–Martins PBE pseudopotential from ld1.x. SSSP has no norm-conserving one of these."""
    core, shell, electrons, radius, cutoff = _RECIPES[number]
    symbol, channels = chemical_symbols[number], list(enumerate(electrons))
    configuration = " ".join([core, *(f"{shell}{'sp'[l]}{count}" for l, count in channels)])  # noqa: E741
    name = f"{symbol}.pbe-tm.upf"
    recipe = (
        f"&input title='{symbol}', zed={number}, rel=1, config='{configuration}', iswitch=3, dft='PBE' /\n"
        f"&inputp pseudotype=1, file_pseudopw='{name}', lloc={len(channels) - 1}, tm=.true. /\n"
        f"{len(channels)}\n"
    ) + "".join(f"{shell}{'SP'[l]} {l + 1} {l} {count} 0 {radius} {radius}\n" for l, count in channels)  # noqa: E741
    with tempfile.TemporaryDirectory() as folder:
        environment = os.environ | {"OMP_NUM_THREADS": "1"}  # on a busy machine its threads spin for minutes
        subprocess.run(
            [generator],
            input=recipe,
            text=True,
            cwd=folder,
            env=environment,
            capture_output=True,
            check=False,
        )
        if not Path(folder, name).is_file():
            raise LonsdaleError(f"{generator} made no pseudopotential for {symbol}")
        content = Path(folder, name).read_bytes()
    # The file holds the date, so it is known by its recipe.
    return Pseudopotential(
        name, content, hashlib.sha256(recipe.encode()).hexdigest(), (cutoff, 4 * cutoff), True
    )
