"""The carbon paper's Cmcm-C24, from its Wyckoff positions to its elastic constants, phonons and gaps.

    python examples/cmcm_c24.py FOLDER [--no-dft]

With Quantum ESPRESSO it takes about 35 minutes of one core, and resumes if it is stopped.
"""

import argparse
from pathlib import Path

from ase.build import bulk
from ase.spacegroup import crystal

import lonsdale

# Tong et al., Front. Phys. 15, 63501 (2020), section 3.
CMCM_C24 = crystal(
    "CC",
    [(-0.67397, -0.34074, 0.56989), (0, -0.34751, 1.42327)],  # 16h and 8f
    spacegroup=63,
    cellpar=[7.641, 4.361, 4.459, 90, 90, 90],
    info={"id": "Cmcm-C24"},
)
PAPER = {
    "c11_GPa": 928,
    "c22_GPa": 1039,
    "c33_GPa": 738,
    "c44_GPa": 397,
    "c55_GPa": 314,
    "c66_GPa": 444,
    "c12_GPa": 98,
    "c13_GPa": 142,
    "c23_GPa": 125,
    "above_reference_eV_atom": 0.32,
    "hardness_GPa": 82,
    "gap_pbe_eV": 2.23,
    "gap_hse06_eV": 3.32,
    "gap_is_direct": True,
    "dynamically_stable": True,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--no-dft", action="store_true", help="the fitted potential alone, in seconds")
    parser.add_argument("--workers", type=int)
    args = parser.parse_args()
    common = {"reference": bulk("C"), "workers": args.workers}
    found = {"potential": lonsdale.verify(CMCM_C24, args.folder / "potential", phonons=True, **common)}
    if not args.no_dft:
        found["DFT"] = lonsdale.verify(CMCM_C24, args.folder / "dft", dft=True, bands="pbe,hse06", **common)
    print(f"{'':24}{'paper':>10}" + "".join(f"{name:>10}" for name in found))
    for key, published in PAPER.items():
        print(
            f"{key:24}{published!s:>10}" + "".join(f"{r.row.get(key, '')!s:>10}" for (r,) in found.values())
        )


if __name__ == "__main__":
    main()
