"""In a batch, a bad structure is named and the rest are done."""

from collections.abc import Callable, Iterable, Iterator
from os import PathLike
from pathlib import Path
from typing import Generic, TypeVar

from ase import Atoms

from lonsdale.errors import BatchError, LonsdaleError
from lonsdale.io.writing import write

Item = TypeVar("Item")
Result = TypeVar("Result")


class Batch(Generic[Item]):
    """Iterates over the successes among some outcomes, and keeps the faults for the end."""

    def __init__(
        self, outcomes: Iterable[Item | LonsdaleError], progress: Callable[[int], None] = lambda _: None
    ) -> None:
        self._outcomes, self._progress = outcomes, progress
        self.faults: list[LonsdaleError] = []
        self.n_good = 0

    def __iter__(self) -> Iterator[Item]:
        for count, outcome in enumerate(self._outcomes, 1):
            self._progress(count)
            if isinstance(outcome, LonsdaleError):
                self.faults.append(outcome)
            else:
                self.n_good += 1
                yield outcome

    def write(self: "Batch[Atoms]", out: str | PathLike[str] | None, keep: bool = False) -> list[Atoms]:
        """To ``out``, if given and if there is anything to write. Returns them if told to ``keep`` them."""
        kept: list[Atoms] = []

        def passing() -> Iterator[Atoms]:
            for atoms in self:
                if keep:
                    kept.append(atoms)
                yield atoms

        if out is None:
            return list(self)
        write(Path(out), passing())
        return kept

    def finish(self, result: Result) -> Result:
        if self.faults:
            raise BatchError(self.faults, result)
        return result


def explaining(work: Callable[[Atoms], Result]) -> Callable[[Atoms | LonsdaleError], Result | LonsdaleError]:
    """``work``, returning in place of raising what is wrong with a structure, under its id."""

    def guarded(atoms: Atoms | LonsdaleError) -> Result | LonsdaleError:
        if isinstance(atoms, LonsdaleError):
            return atoms
        try:
            return work(atoms)
        except LonsdaleError as error:
            return blaming(atoms, error)

    return guarded


def blaming(atoms: Atoms | LonsdaleError, error: LonsdaleError) -> LonsdaleError:
    return atoms if isinstance(atoms, LonsdaleError) else LonsdaleError(f"{atoms.info['id']}: {error}")
