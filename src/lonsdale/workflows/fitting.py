"""`fit-potential`: from labelled frames to a NEP4 file."""

from collections.abc import Callable, Sequence
from importlib.util import find_spec
from os import PathLike
from pathlib import Path
from typing import NamedTuple

import numpy as np
from ase import Atoms

from lonsdale.crystal.cell import Crystal
from lonsdale.crystal.neighbours import pairs_within
from lonsdale.engines.frames import Errors, Frame, residuals, root_mean_squares
from lonsdale.engines.nep.engine import NepEngine
from lonsdale.engines.nep.model import MAX_CUTOFF, format_model
from lonsdale.errors import LonsdaleError
from lonsdale.io.files import refuse_to_overwrite, replacing
from lonsdale.io.reading import Sources
from lonsdale.workflows.converting import read

_FEWEST_FRAMES = 10


class Fit(NamedTuple):
    n_trained: int
    n_held_out: int
    errors: Errors  # on the held-out frames
    baseline: Errors  # of one energy for each element, and no force or stress, on the same frames


def fit_potential(
    files: Sources,
    out: str | PathLike[str],
    *,
    cutoff: float = 5.0,
    angular_cutoff: float = 4.0,
    neurons: int = 48,
    steps: int = 10_000,
    seed: int = 0,
    start: str | PathLike[str] | None = None,
    overwrite: bool = False,
    progress: Callable[[int], None] = lambda _: None,
) -> Fit:
    """Fit frames that have ``energy`` and ``forces``, and perhaps ``stress`` and a ``weight``.

    ``start`` is an earlier fit to go on from. One frame in ten is held out.
    ``progress`` is told each finished step.
    """
    if find_spec("torch") is None:
        raise LonsdaleError("fit-potential needs PyTorch: in Lonsdale's folder, run pip install '.[fit]'")
    from lonsdale.engines.nep.fitting.training import train

    if not 1.0 <= angular_cutoff <= cutoff <= MAX_CUTOFF:
        raise LonsdaleError(f"the cutoffs must rise from 1 Å: --angular-cutoff, --cutoff, {MAX_CUTOFF:g} Å")
    if min(neurons, steps) < 1 or seed < 0:
        raise LonsdaleError("--neurons and --steps must be positive, and --seed not negative")
    refuse_to_overwrite(Path(out), overwrite)
    earlier = None if start is None else NepEngine(Path(start)).model
    with replacing(Path(out)) as temporary:
        frames = [_frame(atoms) for atoms in read(files)]
        if len(frames) < _FEWEST_FRAMES:
            raise LonsdaleError(f"a fit needs at least {_FEWEST_FRAMES} frames, not {len(frames)}")
        shuffled = [frames[index] for index in np.random.default_rng(seed).permutation(len(frames))]
        held_out, trained = shuffled[: len(frames) // 10], shuffled[len(frames) // 10 :]
        references = _element_energies(trained)
        cutoffs = (cutoff, angular_cutoff)
        model = train(trained, references, cutoffs, neurons, steps, seed, progress, earlier)
        radial, angular = (_most_neighbours(frames, radius) for radius in cutoffs)
        temporary.write_text(format_model(model, (radial, angular)))
        errors = root_mean_squares(residuals(NepEngine(temporary), held_out))
    plain = [f._replace(energy=f.energy - sum(references[z] for z in f.crystal.numbers)) for f in held_out]
    return Fit(len(trained), len(held_out), errors, root_mean_squares(plain))


def _frame(atoms: Atoms) -> Frame:
    labels = {} if atoms.calc is None else atoms.calc.results
    for key in ("energy", "forces"):
        if key not in labels:
            raise LonsdaleError(f"{atoms.info['id']}: the frame has no {key}")
    crystal = Crystal.from_atoms(atoms)
    virial = None
    if "stress" in labels:
        virial = atoms.get_stress(voigt=False) * crystal.volume
    elif "virial" in atoms.info:  # GPUMD's key, of the opposite sign
        virial = -np.reshape(atoms.info["virial"], (3, 3))
    frame = Frame(crystal, labels["energy"], labels["forces"], virial, float(atoms.info.get("weight", 1)))
    if not all(np.isfinite(label).all() for label in frame[1:] if label is not None):
        raise LonsdaleError(f"{atoms.info['id']}: a label is not finite")
    return frame


def _element_energies(frames: Sequence[Frame]) -> dict[int, float]:
    shares = np.array([np.bincount(f.crystal.numbers, minlength=119) / len(f.forces) for f in frames])
    elements = np.flatnonzero(shares.any(axis=0))
    energies = np.array([frame.energy / len(frame.forces) for frame in frames])
    # Measured from the mean, so that elements which always occur together share it equally.
    fitted = np.linalg.lstsq(shares[:, elements], energies - energies.mean(), rcond=1e-8)[0]
    return dict(zip(elements.tolist(), (fitted + energies.mean()).tolist(), strict=True))


def _most_neighbours(frames: Sequence[Frame], radius: float) -> int:
    most = max(np.diff(pairs_within(frame.crystal, radius).starts).max() for frame in frames)
    return int(1.25 * most) + 1
