"""What the search loop asks of a method, and the plainest one."""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, NamedTuple

import numpy as np
from numpy.typing import NDArray

from lonsdale.arrays import Flags, Floats, Ints
from lonsdale.crystal.wyckoff import Sites
from lonsdale.exploration.archive import Entry
from lonsdale.exploration.examination import Finding
from lonsdale.exploration.settings import Settings
from lonsdale.exploration.sources import Orders
from lonsdale.exploration.space import Space
from lonsdale.properties.hull import Hull


class Particles(NamedTuple):
    """A generation's candidates as a swarm needs them."""

    started: Sites
    relaxed: Sites
    matrices: Floats  # (m, k) bond matrices; zero for a candidate that did not converge


class Lesson(NamedTuple):
    """What became of a generation's m candidates."""

    costs: Floats  # (m,) by the first objective, lower is better; infinite for one that came to nothing
    repeated: Flags  # (m,) it converged on a structure met before
    effort: Ints  # (m,) evaluations of a site that it took, or their worth: time, but the same on any run
    found: Mapping[int, Finding]  # by place in the generation, the structures that no earlier one gave
    hull: Hull
    particles: Particles | None


class Proposer:
    """Leaves every candidate to a fresh draw, relaxed to the end: ``--method random``."""

    # Generation g may depend on the lessons up to g − lag. The loop works that far ahead.
    lag: ClassVar[int] = 24
    needs_particles: ClassVar[bool] = False

    def __init__(self, space: Space, settings: Settings) -> None:
        self.space, self.settings = space, settings
        self.memory: dict[str, NDArray[Any]] = {}  # its state, stored with each generation

    def recall(self, memory: dict[str, NDArray[Any]], found: Sequence[Entry]) -> None:
        """On resuming: the memory as it was stored, and each entry that was in a lesson's ``found``."""
        self.memory = memory

    def propose(self, generation: int) -> Orders:
        return Orders.plain(self.settings.population)

    def learn(self, generation: int, lesson: Lesson, rng: np.random.Generator) -> None:
        """Called for each generation in turn."""
