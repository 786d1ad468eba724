"""Compare the search methods on carbon at equal time on one worker, or count what the default finds.

    python benchmarks/methods.py SECONDS SEEDS [METHOD ...] [--maximize youngs]

Targets: in 60 s, 200 distinct sp³ nets within 0.4 eV/atom of diamond. In 120 s with --maximize youngs,
four seeds of five find all seven of `CLASSICS`.
"""

import argparse
import tempfile
from collections import Counter

import numpy as np
from ase import Atoms
from ase.build import bulk
from ase.neighborlist import neighbor_list

import lonsdale

CLASSICS = ("diamond", "lonsdaleite", "bct-C4", "Z-carbon", "M-carbon", "F-carbon", "Cmcm-C24")
_SHELLS = 7
_LINE = "{:.0f} candidates, {:.0f} results, {:.0f} low sp3 nets, {:.0f} above 900 GPa, {:.1f} classics"


def coordination_sequences(atoms: Atoms) -> frozenset[tuple[int, ...]] | None:
    """From ASE's neighbours, not from Lonsdale's own hash. None unless all atoms are sp³."""
    centres, others, shifts = neighbor_list("ijS", atoms, 1.85)
    if (np.bincount(centres, minlength=len(atoms)) != 4).any():
        return None
    steps = (others - centres + (shifts @ [1 << 20, 1 << 30, 1 << 40])).reshape(-1, 4).tolist()
    sequences = set()
    for atom in range(len(atoms)):
        before, shell, sizes = set(), {atom}, []
        for _ in range(_SHELLS):
            before, shell = shell, {a + step for a in shell for step in steps[a & 0xFFFFF]} - shell - before
            sizes.append(len(shell))
        sequences.add(tuple(sizes))
    return frozenset(sequences)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("seconds", type=float)
    parser.add_argument("seeds", type=int)
    parser.add_argument("methods", nargs="*", default=["adaptive", "random", "swarm"])
    parser.add_argument("--maximize", default=())
    args = parser.parse_args()
    diamond = lonsdale.relax(bulk("C"))[0].info["enthalpy_eV_atom"]
    for method in args.methods:
        figures, names = [], Counter[str]()
        for seed in range(100, 100 + args.seeds):
            with tempfile.TemporaryDirectory() as folder:
                run = lonsdale.search(
                    "C",
                    folder,
                    maximize=args.maximize,
                    method=method,
                    seconds=args.seconds,
                    seed=seed,
                    workers=1,
                )
            low = (atoms for atoms in run.structures if atoms.info["enthalpy_eV_atom"] < diamond + 0.4)
            nets = set(map(coordination_sequences, low)) - {None}
            stiff = sum(atoms.info["youngs_modulus_GPa"] > 900 for atoms in run.structures)
            found = {atoms.info["known_as"] for atoms in run.structures} & set(CLASSICS)
            figures.append((run.summary["candidates"], len(run.structures), len(nets), stiff, len(found)))
            names.update([*found, *["all seven"] * (len(found) == len(CLASSICS))])
        print(
            method,
            _LINE.format(*np.mean(figures, axis=0)),
        )
        print(
            "  seeds that found",
            ", ".join(f"{name} {count}" for name, count in names.most_common()),
            flush=True,
        )


if __name__ == "__main__":
    main()
