"""PBE as an engine, with the settings that converge it."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace

import numpy as np

from lonsdale.arrays import Floats, Ints
from lonsdale.crystal.cell import Crystal
from lonsdale.crystal.elements import MAGNETIC
from lonsdale.crystal.zone import mesh_size
from lonsdale.engines.engine import Evaluations, Precision
from lonsdale.engines.espresso.documents import Request
from lonsdale.engines.espresso.pseudopotentials import Pseudopotential, can_generate, from_folder, generated
from lonsdale.engines.espresso.runner import Runner
from lonsdale.errors import LonsdaleError

MAX_ATOMS = 1000
_SPACING, _METAL_SPACING = 0.28, 0.15  # 1/Å between wave vectors


@dataclass
class EspressoEngine:
    """A calculation that fails raises `LonsdaleError`."""

    runner: Runner
    cutoff: float | None = None  # Ry, for wave functions, in place of the pseudopotentials' own
    spacing: float | None = None  # 1/Å, likewise
    is_metal: bool = False
    mesh: Ints | None = None  # (3,) the same for every geometry, in place of a spacing

    precision = Precision(
        noise=1e-3, force=3e-3, stress=0.03, max_steps=120, strain=0.007, displacement=0.015
    )

    def require(self, numbers: Sequence[int]) -> None:
        self.pseudopotentials(numbers)

    def pseudopotentials(self, numbers: Sequence[int]) -> dict[int, Pseudopotential]:
        return {z: from_folder(self.runner.installation.pseudopotentials, z) for z in sorted(set(numbers))}

    def norm_conserving(self, crystal: Crystal) -> dict[int, Pseudopotential] | None:
        """The user's where they are so, and ld1.x's for the rest; None if some element can have neither."""
        given, generator = self.pseudopotentials(crystal.numbers.tolist()), self.runner.installation.generator
        others = [number for number, pseudo in given.items() if not pseudo.is_norm_conserving]
        if others and (generator is None or not all(map(can_generate, others))):
            return None
        return given | {number: generated(generator, number) for number in others}

    def request_with_mbd(self, crystal: Crystal) -> Request:
        """For the energy alone."""
        if (pseudopotentials := self.norm_conserving(crystal)) is None:
            raise LonsdaleError(
                "pw.x needs norm-conserving pseudopotentials for MBD. Give them with --pseudos; "
                "those of H, B, C, N, O and Si are made by an ld1.x beside pw.x"
            )
        return self.request(crystal, pseudopotentials).changed(vdw_corr="mbd", tprnfor=False, tstress=False)

    def fitted_to(self, crystal: Crystal, rotations: Floats | None = None) -> "EspressoEngine":
        """With one mesh, fine enough for a metal if it is one, so that energies vary smoothly with strain."""

        def with_mesh(is_metal: bool) -> EspressoEngine:
            engine = replace(self, is_metal=is_metal)
            return replace(engine, mesh=mesh_size(crystal.lattice, engine._spacing, rotations))

        engine = with_mesh(False)
        return engine if self.runner.run(engine.request(crystal)).gap > 0 else with_mesh(True)

    def for_other_cells(self) -> "EspressoEngine":
        return replace(self, mesh=None)

    @property
    def _spacing(self) -> float:
        return self.spacing or (_METAL_SPACING if self.is_metal else _SPACING)

    def request(
        self, crystal: Crystal, pseudopotentials: dict[int, Pseudopotential] | None = None
    ) -> Request:
        """A self-consistent calculation with forces and stress."""
        if len(crystal.numbers) > MAX_ATOMS:
            raise LonsdaleError(f"it has {len(crystal.numbers)} atoms, and DFT takes at most {MAX_ATOMS}")
        pseudopotentials = pseudopotentials or self.pseudopotentials(crystal.numbers.tolist())
        wave, density = np.max([pseudo.cutoffs for pseudo in pseudopotentials.values()], axis=0).tolist()
        scale = (self.cutoff or wave) / wave
        keywords: dict[str, str | float | bool] = {
            "calculation": "scf",
            "tprnfor": True,
            "tstress": True,
            "disk_io": "nowf",
            "ecutwfc": round(scale * wave, 2),
            "ecutrho": round(max(scale * density, 4 * scale * wave), 2),
            "occupations": "smearing",
            "smearing": "cold" if self.is_metal else "gaussian",
            "degauss": 0.02 if self.is_metal else 0.01,
            "conv_thr": float(f"{1e-9 * len(crystal.numbers):.1e}"),
        }
        for kind, number in enumerate(pseudopotentials, 1):
            if number in MAGNETIC:
                keywords |= {"nspin": 2, f"starting_magnetization({kind})": 0.4, "mixing_beta": 0.4}
        mesh = mesh_size(crystal.lattice, self._spacing) if self.mesh is None else self.mesh
        return Request(crystal, pseudopotentials, keywords, mesh.astype(float))

    def evaluate(self, lattices: Floats, fractional: Floats, numbers: Ints) -> Evaluations:
        crystals = [Crystal(*geometry, numbers) for geometry in zip(lattices, fractional, strict=True)]
        pool = ThreadPoolExecutor(self.runner.slots)
        try:
            answers = list(pool.map(self.runner.run, map(self.request, crystals)))
        finally:
            pool.shutdown(wait=False, cancel_futures=True)  # waiting would hold up Ctrl-C
        return Evaluations(
            np.array([answer.energy for answer in answers]),
            np.array([-answer.forces for answer in answers]),
            np.array([answer.stress for answer in answers]) * abs(np.linalg.det(lattices))[:, None, None],
        )
