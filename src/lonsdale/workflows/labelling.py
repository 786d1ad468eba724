"""`label`: structures with their energies."""

import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from os import PathLike
from pathlib import Path

from ase import Atoms

from lonsdale.errors import LonsdaleError
from lonsdale.io.files import refuse_to_lose, refuse_to_overwrite
from lonsdale.io.formats import suffix_of
from lonsdale.io.reading import Sources, as_list, read_each
from lonsdale.jobs.workers import Workers
from lonsdale.molecular.densities import LEVELS, require
from lonsdale.molecular.force_fields import FORCE_FIELDS
from lonsdale.molecular.library import Library
from lonsdale.workflows.batches import Batch, blaming, explaining
from lonsdale.workflows.energies import ENERGIES, Labeller
from lonsdale.workflows.first_principles import DftOptions, working_with
from lonsdale.workflows.targets import with_molecules
from lonsdale.workflows.words import words_in


def label(
    files: Sources,
    out: str | PathLike[str] | None = None,
    *,
    energy: str | Sequence[str],
    multipoles: str = "b3lyp",
    force_field: str = "w99",
    pw: str | None = None,
    pseudos: str | PathLike[str] | None = None,
    cutoff: float | None = None,
    k_spacing: float | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    overwrite: bool = False,
    progress: Callable[[int], None] = lambda _: None,
) -> list[Atoms]:
    """The structures as they are, with the energies asked for.

    Finished calculations are kept in a folder beside ``out``, so the same call resumes. If some
    structures fail, the others are written and a `BatchError` names the failures.
    """
    asked = set(map(str.lower, words_in(energy)))
    if not asked or asked - set(ENERGIES):
        raise LonsdaleError(
            f"--energy {','.join(sorted(asked - set(ENERGIES)))}: choose among {', '.join(ENERGIES)}"
        )
    files = as_list(files)
    if out is not None:
        refuse_to_lose(Path(out), *files)  # those that fail would be lost
    options = DftOptions(pw, pseudos, cutoff, k_spacing)
    with labelling(out, overwrite, asked, multipoles, force_field, options, workers, scheduler) as (
        labeller,
        pool,
    ):
        work = explaining(lambda atoms: labeller.labelled(atoms, asked))
        batch = Batch(pool.map(work, with_molecules(read_each(files)), blaming), progress)
        results = batch.write(out, keep=True)
    return batch.finish(results)


@contextmanager
def labelling(
    out: str | PathLike[str] | None,
    overwrite: bool,
    energies: set[str],
    multipoles: str,
    force_field: str,
    options: DftOptions,
    workers: int | None,
    scheduler: str | None = None,
) -> Iterator[tuple[Labeller, Workers]]:
    """Checks the options, and sets up what those energies need."""
    multipoles, force_field, needs_dft = (
        multipoles.lower(),
        force_field.lower(),
        bool(energies & {"dft", "dft+mbd"}),
    )
    for option, value, choices in (
        ("--multipoles", multipoles, LEVELS),
        ("--force-field", force_field, FORCE_FIELDS),
    ):
        if value not in choices:
            raise LonsdaleError(f"{option} {value}: choose among {', '.join(choices)}")
    options.refuse_unless(needs_dft, "a DFT energy")
    if energies & {"lattice", "ewald"}:
        require(multipoles)
    if out is not None:
        refuse_to_overwrite(Path(out), overwrite)
        if suffix_of(Path(out)) not in (".extxyz", ".xyz"):
            raise LonsdaleError(f"--out {out}: only extended XYZ holds the labels; end the name in .extxyz")
    with ExitStack() as stack:
        kept = Path(stack.enter_context(tempfile.TemporaryDirectory()) if out is None else f"{out}.kept")
        engine = options.engine(kept, workers, lambda: None) if needs_dft else None
        yield (
            Labeller(Library(multipoles, kept), force_field, engine),
            stack.enter_context(working_with(engine, workers, scheduler)),
        )
