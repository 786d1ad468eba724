"""Time `lonsdale train` on a large set, as a whole process.

    python benchmarks/training.py cposs.extxyz.gz relative_lattice_energy_kJ_mol

Target: minutes, and under 4 GB, for the 15,760 crystals of CPOSS.
"""

import re
import sys
import tempfile
from pathlib import Path

from processes import run_lonsdale


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        usage = run_lonsdale(f"train {sys.argv[1]} --target {sys.argv[2]} --out {folder}/model")
        table = re.findall(r"<tr>(<td>.*?)</tr>", Path(folder, "model.html").read_text())
        print(*(re.sub(r"</?td>", " ", row) for row in table), sep="\n")
        print(f"{usage['wall']:.0f} s, {usage['cpu']:.0f} s of CPU, {usage['MB']:.0f} MB")


if __name__ == "__main__":
    main()
