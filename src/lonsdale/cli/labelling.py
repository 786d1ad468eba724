"""The commands that compute energies for a batch."""

import math
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

import lonsdale
from lonsdale.cli import options
from lonsdale.cli.messages import format_table, progress_bar, resumable, say
from lonsdale.cli.options import given

if TYPE_CHECKING:
    from lonsdale.workflows.funnelling import Funnel


def label(
    files: options.Files,
    out: options.OutFile,
    energy: Annotated[str, Option(help="Any of lattice, ewald, mbd, dft and dft+mbd, with commas between.")],
    multipoles: options.Multipoles = "b3lyp",
    force_field: options.ForceField = "w99",
    pw: options.Pw = None,
    pseudos: options.Pseudos = None,
    cutoff: options.Cutoff = None,
    k_spacing: options.KSpacing = None,
    workers: options.WorkerCount = None,
    scheduler: options.Scheduler = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Compute the energies of structures as they are.

    Example: lonsdale label cifs/ --energy lattice,ewald,mbd --out labelled.extxyz
    """
    chosen = given(locals())
    with resumable(), progress_bar("Labelling") as show:
        labelled = lonsdale.label(**chosen, progress=lambda done: show(None, f"{done} structures"))
    say(f"Wrote {len(labelled)} labelled to {out}")


def funnel(
    files: options.Files,
    out: options.OutFile,
    model: Annotated[Path, Option(help="From `lonsdale train`. Its lowest predictions go on.")],
    target: Annotated[str | None, Option(help="The one to rank by, if the model has several.")] = None,
    top: Annotated[str, Option(help="The share, or count, that each stage passes on.")] = "15%",
    last: Annotated[str, Option(help="The last stage: lattice or dft.")] = "dft",
    truth: Annotated[str | None, Option(help="A key of known energies, to measure recall against.")] = None,
    multipoles: options.Multipoles = "b3lyp",
    force_field: options.ForceField = "w99",
    pw: options.Pw = None,
    pseudos: options.Pseudos = None,
    cutoff: options.Cutoff = None,
    k_spacing: options.KSpacing = None,
    workers: options.WorkerCount = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Rank packings by a model, the best by lattice energy, and the best of those by DFT.

    Example: lonsdale funnel packings.extxyz --model energy.model --out best.extxyz
    """
    chosen = given(locals())
    try:
        with resumable(), progress_bar("Ranking") as show:
            result = lonsdale.funnel(**chosen, progress=show)
    except lonsdale.BatchError as error:
        _summarize(error.result, out)
        raise
    _summarize(result, out)


def _summarize(result: "Funnel", out: Path) -> None:
    rows = [
        [*stage[:3], "-" if math.isnan(stage.recall) else f"{stage.recall:.2f}"] for stage in result.stages
    ]
    print(format_table([["stage", "ranked", "kept", "recall"], *rows]))
    if result.structures:
        say(f"Wrote the {len(result.structures)} of the last stage, best first, to {out}")
