"""`funnel`: a model, then the lattice energy, then DFT, each on the best of the stage before."""

import math
from collections.abc import Callable
from os import PathLike
from pathlib import Path
from typing import NamedTuple

import numpy as np
from ase import Atoms

from lonsdale.crystal.elements import fractions_of
from lonsdale.errors import BatchError, LonsdaleError
from lonsdale.io.files import refuse_to_lose
from lonsdale.io.reading import Sources, as_list
from lonsdale.io.writing import write
from lonsdale.learning.evaluation import RECALLED
from lonsdale.workflows.batches import Batch, explaining
from lonsdale.workflows.first_principles import DftOptions
from lonsdale.workflows.labelling import labelling
from lonsdale.workflows.predicting import ModelSource, count_in, screen
from lonsdale.workflows.targets import number_of

# What each stage after the model computes, and how it ranks polymorphs with different numbers of molecules.
_STAGES: dict[str, tuple[str, Callable[[Atoms], float]]] = {
    "lattice": ("lattice", lambda atoms: atoms.info["lattice_energy_kJ_mol"]),
    "dft": ("dft+mbd", lambda atoms: atoms.info["dft_mbd_energy_eV"] / len(atoms)),
}


class Stage(NamedTuple):
    name: str
    ranked: int
    kept: int
    recall: float  # of the best, the share that it kept; NaN where nothing says which are best


class Funnel(NamedTuple):
    structures: list[Atoms]  # those that reached the last stage, best first
    stages: list[Stage]


def funnel(
    files: Sources,
    out: str | PathLike[str] | None = None,
    *,
    model: ModelSource,
    target: str | None = None,
    top: str | int = "15%",
    last: str = "dft",
    truth: str | None = None,
    multipoles: str = "b3lyp",
    force_field: str = "w99",
    pw: str | None = None,
    pseudos: str | PathLike[str] | None = None,
    cutoff: float | None = None,
    k_spacing: float | None = None,
    workers: int | None = None,
    overwrite: bool = False,
    progress: Callable[[float | None, str], None] = lambda share, stage: None,
) -> Funnel:
    """The lowest packings of one composition. Each stage passes on its ``top``.

    With a ``truth``, a key that every structure has, a stage's recall is of the truly lowest 15 %
    of those that it ranked. Without, it is of the lowest 15 % by the last stage, among those
    that got there.
    """
    if last.lower() not in _STAGES:
        raise LonsdaleError(f"--last {last}: choose among {', '.join(_STAGES)}")
    names, faults = list(_STAGES)[: list(_STAGES).index(last.lower()) + 1], list[LonsdaleError]()
    count_in(top, 1)
    files = as_list(files)
    if out is not None:
        refuse_to_lose(Path(out), *files, model)
    options, energies = DftOptions(pw, pseudos, cutoff, k_spacing), {_STAGES[name][0] for name in names}
    with labelling(out, overwrite, energies, multipoles, force_field, options, workers) as (labeller, pool):
        try:
            ranked = screen(files, model=model, top="100%", target=target, lowest=True, workers=workers)
        except BatchError as error:
            ranked, faults = error.result, list(error.faults)
        if len({fractions_of(atoms.numbers).tobytes() for atoms in ranked}) > 1:
            raise LonsdaleError("the structures differ in composition, so their energies do not compare")
        for serial, atoms in enumerate(ranked):
            atoms.info["model_rank"] = serial + 1
        known = Batch(map(explaining(lambda atoms: number_of(atoms, truth)), ranked) if truth else ())
        truths = dict(enumerate(known, 1))
        if known.faults:
            raise LonsdaleError(f"--truth: {known.faults[0]}")
        rankings = {"model": ranked}
        for name in names:
            (energy, cost), chosen = _STAGES[name], ranked[: count_in(top, len(ranked))]
            work = explaining(lambda atoms, energy=energy: labeller.labelled(atoms, {energy}))  # type: ignore[misc]
            batch = Batch(pool.map(work, chosen), lambda done, n=name, c=chosen: progress(done / len(c), n))  # type: ignore[misc]
            ranked = rankings[name] = sorted(batch, key=cost)
            faults += batch.faults
    for rank, atoms in enumerate(ranked, 1):
        atoms.info["rank"] = rank
    if out is not None:
        write(Path(out), ranked)
    orders = {name: [atoms.info["model_rank"] for atoms in ranking] for name, ranking in rankings.items()}
    result = Funnel(
        ranked, [_stage(name, order, top, truths, orders[names[-1]]) for name, order in orders.items()]
    )
    if faults:
        raise BatchError(faults, result)
    return result


def _stage(name: str, order: list[int], top: str | int, truths: dict[int, float], final: list[int]) -> Stage:
    kept = len(order) if order is final else count_in(top, len(order))
    if truths:
        best = sorted(order, key=truths.__getitem__)[: math.ceil(RECALLED * len(order))]
        passed = order[: len(best) if order is final else kept]  # the last stage keeps all, and only ranks
    else:
        best = final[: math.ceil(RECALLED * len(final))] if order is not final else []
        passed = [rank for rank in order if rank in final][: len(best)]
    return Stage(name, len(order), kept, float(np.isin(best, passed).mean()) if best else math.nan)
