"""What the search loop asks of a method, and the plainest one."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from lonsdale.arrays import Flags, Floats
from lonsdale.crystal.cell import Crystal
from lonsdale.crystal.wyckoff import Sites
from lonsdale.exploration.space import Space


class Lesson(NamedTuple):
    """What became of a generation's m candidates."""

    started: Sites
    relaxed: Sites
    costs: Floats  # (m,) lower is better; infinite for a candidate that came to nothing
    repeated: Flags  # (m,) it converged on a structure met before
    features: list[Floats]  # from `Proposer.features`; empty for a candidate that did not converge


class Proposer:
    """Proposes nothing, so that every candidate is a fresh draw: ``--method random``."""

    # Generation g may depend on the lessons up to g − lag. The loop works that far ahead.
    lag = 24
    learns = False

    def __init__(self, space: Space, population: int) -> None:
        self.space, self.population = space, population
        self.memory: dict[str, NDArray[Any]] = {}  # all its state, stored with each generation

    def propose(self, generation: int) -> Sites:
        """The places left empty are filled with fresh draws."""
        return Sites.empty(self.population, self.space.max_atoms)

    def features(self, crystal: Crystal) -> Floats:
        """What it needs to know of a converged candidate. Runs on the workers."""
        return np.empty(0)

    def learn(self, generation: int, lesson: Lesson, rng: np.random.Generator) -> None:
        """Called for each generation in turn, if it `learns`."""
