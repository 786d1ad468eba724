"""Where pw.x and its pseudopotentials are."""

import os
import shlex
import shutil
from os import PathLike
from pathlib import Path
from typing import NamedTuple

from lonsdale.errors import LonsdaleError

HOME = "~/.lonsdale/qe"
INSTALL = f"micromamba create -y -p {HOME} -c conda-forge qe=7.5 sssp libopenblas"
_SSSP = "share/sssp/efficiency"  # in a conda environment


class Installation(NamedTuple):
    command: list[str]  # pw.x, perhaps after a launcher and before its own options
    pseudopotentials: Path
    generator: str | None  # ld1.x

    @property
    def is_launched(self) -> bool:
        """A launcher such as mpirun brings its own cores."""
        return not Path(self.command[0]).name.startswith("pw.") and len(self.command) > 1


def find_installation(pw: str | None = None, pseudos: str | PathLike[str] | None = None) -> Installation:
    """What is given; else what the environment names; else the documented install; else the PATH."""
    search = os.pathsep.join([str(Path(HOME).expanduser() / "bin"), *os.get_exec_path()])
    given = pw or os.environ.get("LONSDALE_PW") or "pw.x"
    try:
        words = (
            [given] if Path(given).is_file() else [os.path.expanduser(word) for word in shlex.split(given)]
        )
    except ValueError as error:
        raise LonsdaleError(f"--pw {given}: {error}") from None
    program = next((index for index, word in enumerate(words) if Path(word).name.startswith("pw.")), 0)
    # A launcher must be of the MPI that pw.x was built with, so it is looked for beside pw.x first.
    for index in program, 0:
        if not words or (found := shutil.which(words[index], path=search)) is None:
            raise LonsdaleError(
                f"cannot find {words[index] if words else 'pw.x'}. Give Quantum ESPRESSO's pw.x with --pw, "
                f"or install it with: {INSTALL}"
            )
        words[index] = os.path.abspath(found)
        search = os.pathsep.join([str(Path(words[index]).parent), search])

    if (named := pseudos or os.environ.get("ESPRESSO_PSEUDO")) is not None:
        folders = [Path(named).expanduser()]
    else:
        folders = [Path(words[program]).resolve().parents[1] / _SSSP, Path(HOME).expanduser() / _SSSP]
    if (folder := next((folder for folder in folders if folder.is_dir()), None)) is None:
        raise LonsdaleError(
            f"there are no pseudopotentials in {folders[0]}. Give their folder with --pseudos, "
            f"or install SSSP with: {INSTALL}"
        )
    return Installation(words, folder.resolve(), shutil.which("ld1.x", path=search))
