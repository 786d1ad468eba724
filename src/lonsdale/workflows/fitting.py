"""`fit-potential`: from labelled frames to a NEP4 file."""

import hashlib
import logging
from collections.abc import Callable
from importlib.util import find_spec
from itertools import compress
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from ase import Atoms
from ase.data import chemical_symbols

from lonsdale.engines.frames import (
    Errors,
    Frame,
    element_energies,
    guesses_for,
    less_elements,
    residuals,
    root_mean_squares,
)
from lonsdale.engines.nep.engine import NepEngine
from lonsdale.engines.nep.fitting.splitting import hold_out, structures_of
from lonsdale.engines.nep.model import MAX_CUTOFF, NepModel, format_model
from lonsdale.errors import LonsdaleError
from lonsdale.io.files import refuse_to_lose, refuse_to_overwrite, replacing, write_text
from lonsdale.io.reading import Sources, as_list
from lonsdale.reporting.potential_page import potential_page
from lonsdale.workflows.converting import read
from lonsdale.workflows.label_checks import FEWEST_FRAMES, frames_of, named, refuse_contradictions

if TYPE_CHECKING:
    from lonsdale.engines.nep.fitting.network import Shape
    from lonsdale.engines.nep.fitting.training import Plan

_SIZES = {"channels": (1, 9), "degree": (2, 8), "neurons": (1, 119)}  # GPUMD's readers take no more
_LOG = logging.getLogger("lonsdale")


class Fit(NamedTuple):
    n_trained: int
    n_held_out: int
    errors: Errors  # on the held-out frames
    baseline: Errors  # of one energy for each element, and no force or stress, on the same frames
    by_structure: bool  # false if the frames hold too few structures, so that each one's last were held out


def require_torch(command: str) -> None:
    if find_spec("torch") is None:
        raise LonsdaleError(f"{command} needs PyTorch: in Lonsdale's folder, run pip install '.[fit]'")


def fit_potential(
    files: Sources,
    out: str | PathLike[str],
    *,
    test: Sources | None = None,
    group: str | None = None,
    radial_cutoff: float | None = None,
    angular_cutoff: float | None = None,
    channels: int | None = None,
    degree: int | None = None,
    neurons: int | None = None,
    steps: int = 10_000,
    seed: int = 0,
    start: str | PathLike[str] | None = None,
    check: bool = True,
    overwrite: bool = False,
    progress: Callable[[int], None] = lambda _: None,
) -> Fit:
    """Fit frames that have ``energy`` and ``forces``, and perhaps ``stress``.

    The options are those of the command. Parity plots go to ``out`` + ``.html``. A call that was
    interrupted resumes. ``progress`` is told each finished step.
    """
    require_torch("fit-potential")
    from lonsdale.engines.nep.fitting.training import Plan, train

    earlier = None if start is None else NepEngine(Path(start)).model
    shape = _shape(earlier, radial_cutoff, angular_cutoff, channels, degree, neurons)
    if steps < 1 or seed < 0:
        raise LonsdaleError("--steps must be positive, and --seed not negative")
    if test is not None and group is not None:
        raise LonsdaleError("give --test or --group, not both")
    out, files, tests = Path(out), as_list(files), [] if test is None else as_list(test)
    refuse_to_lose(out, *files, *tests)
    for path in out, Path(f"{out}.html"):
        refuse_to_overwrite(path, overwrite)
    plan = Plan(shape, steps, seed, earlier)
    with replacing(out) as temporary:
        structures = read(files)
        if (n_given := len(structures)) < FEWEST_FRAMES:
            raise LonsdaleError(f"a fit needs at least {FEWEST_FRAMES} frames, not {n_given}")
        structures += read(tests) if tests else []
        frames = frames_of(structures)
        if check:
            refuse_contradictions(structures, frames, plan)
        if tests:
            held, by_structure = np.arange(len(frames)) >= n_given, True
        else:
            keys = structures_of([f.crystal for f in frames]) if group is None else _values(structures, group)
            held, by_structure = hold_out(frames, keys, seed)
        trained, held_out = list(compress(frames, ~held)), list(compress(frames, held))
        references = element_energies(trained)
        if unseen := {z for frame in held_out for z in frame.crystal.numbers} - set(references):
            raise LonsdaleError(f"--test has {chemical_symbols[min(unseen)]}, and no frame to train on does")
        checkpoint = Path(f"{out}.{digest_of(trained, plan)}.checkpoint.npz")
        model = train(trained, references, plan, progress, checkpoint)
        temporary.write_text(format_model(model, [frame.crystal for frame in frames]))
        engine, plain = NepEngine(temporary), less_elements(held_out, references)
        fit = Fit(
            len(trained),
            len(held_out),
            root_mean_squares(residuals(engine, held_out)),
            root_mean_squares(plain),
            by_structure,
        )
        settings = shape._asdict() | {
            "steps": steps,
            "seed": seed,
            "start": "none" if start is None else Path(start).name,
            "elements": ", ".join(chemical_symbols[number] for number in references),
            "frames trained on": len(trained),
        }
        guesses = less_elements(guesses_for(engine, held_out), references)
        rows = {"potential": fit.errors, "element means": fit.baseline}
        write_text(Path(f"{out}.html"), potential_page(plain, guesses, rows, settings))
    checkpoint.unlink(missing_ok=True)
    _warn_of_misfits(structures, residuals(engine, frames), fit)
    return fit


def _shape(earlier: NepModel | None, *options: Any) -> "Shape":
    """What is not given is as in the earlier fit, or else the default."""
    from lonsdale.engines.nep.fitting.network import Shape

    cutoffs, *usual = Shape() if earlier is None else Shape.of(earlier)
    radial, angular, *sizes = (
        own if given is None else given for given, own in zip(options, [*cutoffs, *usual], strict=True)
    )
    angular = min(angular, radial) if options[1] is None else angular
    if not 1.0 <= angular <= radial <= MAX_CUTOFF:
        raise LonsdaleError(
            f"the cutoffs must rise from 1 Å: --angular-cutoff, --radial-cutoff, {MAX_CUTOFF:g} Å"
        )
    for (name, (low, high)), size in zip(_SIZES.items(), sizes, strict=True):
        if not low <= size <= high:
            raise LonsdaleError(f"--{name} {size}: give a number from {low} to {high}")
    return Shape((radial, angular), *map(int, sizes))


def _values(structures: list[Atoms], key: str) -> list[str]:
    if any(lacking := [key not in atoms.info for atoms in structures]):
        raise LonsdaleError(named(structures, lacking, f"the frame has no {key}, which --group names"))
    return [str(atoms.info[key]) for atoms in structures]


def _warn_of_misfits(structures: list[Atoms], misses: list[Frame], fit: Fit) -> None:
    errors = np.array([abs(frame.energy) / len(frame.forces) * bool(frame.energy_weight) for frame in misses])
    if (is_far := errors > max(1.0, 20 * float(np.median(errors)))).any():
        _LOG.warning(
            named(structures, is_far, "the fit misses the energy by over 1 eV/atom; check the label")
        )
    if fit.errors.force_eV_A > fit.baseline.force_eV_A > 0.05 or fit.errors[0] > fit.baseline[0] > 0:
        _LOG.warning(
            "On the held-out frames this potential does worse than a constant. It needs more --steps "
            "or frames, or the labels disagree: forces must be minus the gradient, in eV/Å"
        )


def digest_of(frames: list[Frame], plan: "Plan | None" = None) -> str:
    """Work that is resumed must be of the same frames, and a checkpoint of the same plan."""
    digest, earlier = hashlib.sha256(repr(plan and plan[:-1]).encode()), plan.earlier if plan else None
    for values in (earlier and earlier.input_weights,), *((*f.crystal, *f[1:]) for f in frames):
        digest.update(b"".join(np.asarray(value, float).tobytes() for value in values))
    return digest.hexdigest()[:8]
