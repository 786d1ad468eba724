"""`select`: the structures that pass some filters, and the reason for each that does not."""

import math
from collections.abc import Callable, Iterator, Sequence
from os import PathLike
from pathlib import Path
from typing import NamedTuple

from ase import Atoms

from lonsdale.crystal.cell import Crystal
from lonsdale.crystal.duplicates import Met
from lonsdale.crystal.identity import geometric_identity
from lonsdale.errors import LonsdaleError
from lonsdale.io.faults import Flaw
from lonsdale.io.files import refuse_to_overwrite
from lonsdale.io.reading import Sources
from lonsdale.workflows import filters
from lonsdale.workflows.batches import Batch
from lonsdale.workflows.converting import labelled


class Selection(NamedTuple):
    n_read: int
    n_kept: int
    removed: dict[str, int]  # by each filter in turn, of what those before it left
    failing: dict[str, int]  # each filter, whatever the others say
    rejected: list[tuple[str, dict[str, str]]]  # each id, with its reason for each filter that it fails
    structures: list[Atoms]  # those kept, where they were not written to a file


def select(
    files: Sources,
    out: str | PathLike[str] | None = None,
    *,
    preset: str | None = None,
    elements: str | Sequence[str] | None = None,
    max_r_factor: str | float | None = None,
    max_temperature: float | None = None,
    max_z: float | None = None,
    z_prime: float | None = None,
    exclude: str | Sequence[str] = (),
    unique: bool = False,
    labels: str | PathLike[str] | None = None,
    check: bool = True,
    overwrite: bool = False,
    on_rejection: Callable[[str, dict[str, str]], None] | None = None,
    progress: Callable[[int], None] = lambda _: None,
) -> Selection:
    """The options are those of the command. ``on_rejection`` takes the place of ``rejected``.

    A flawed structure that no filter removes cannot be kept either: a `BatchError` names it.
    """
    if preset is not None and preset.lower() not in filters.PRESETS:
        raise LonsdaleError(f"--preset {preset}: choose among {', '.join(filters.PRESETS)}")
    for option, limit in {"max-temperature": max_temperature, "max-z": max_z, "z-prime": z_prime}.items():
        if limit is not None and not 0 < limit < math.inf:
            raise LonsdaleError(f"--{option} {limit}: it must be positive")
    chosen = filters.Filters(
        None if elements is None else filters.parse_elements(elements),
        None if max_r_factor is None else filters.parse_r_factor(max_r_factor),
        max_temperature,
        max_z,
        z_prime,
        filters.parse_exclusions(exclude),
    ).over(filters.PRESETS[preset.lower()] if preset else filters.Filters())
    if out is not None:
        refuse_to_overwrite(Path(out), overwrite)
    removed = dict.fromkeys(filters.names(chosen) + ["duplicate"] * unique, 0)
    failing, met = dict(removed), Met[str]()
    rejected: list[tuple[str, dict[str, str]]] = []

    def judged() -> Iterator[Atoms | LonsdaleError]:
        for count, item in enumerate(labelled(files, labels, check), 1):
            progress(count)
            try:
                reasons = (
                    {}
                    if isinstance(item, Flaw) and item.kind == "unreadable"
                    else filters.failures(item, chosen)
                )
                if (
                    unique
                    and not reasons
                    and isinstance(item, Atoms)
                    and (twin := met.first(geometric_identity(Crystal.from_atoms(item)), item.info["id"]))
                    is not None
                ):
                    reasons = {"duplicate": f"of {twin}"}
            except LonsdaleError as error:
                yield LonsdaleError(f"{item.info['id']}: {error}")
                continue
            if not reasons:
                yield item
                continue
            removed[next(iter(reasons))] += 1
            for name in reasons:
                failing[name] += 1
            if on_rejection is None:
                rejected.append((item.info["id"], reasons))
            else:
                on_rejection(item.info["id"], reasons)

    batch = Batch[Atoms](judged())
    structures = batch.write(out)
    n_read = batch.n_good + len(batch.faults) + sum(removed.values())
    return batch.finish(Selection(n_read, batch.n_good, removed, failing, rejected, structures))
