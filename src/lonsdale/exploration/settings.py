"""The choices that decide a search's results. A run can be resumed only with the same ones."""

from typing import Any, NamedTuple

from lonsdale.exploration.objectives import Objective
from lonsdale.exploration.proposer import Proposer
from lonsdale.exploration.swarm import GlobalSwarm, LocalSwarm

METHODS: dict[str, type[Proposer]] = {"random": Proposer, "swarm": LocalSwarm, "swarm-global": GlobalSwarm}
DEFAULT_METHOD = "random"


class Settings(NamedTuple):
    formula: str  # in Hill order
    atoms: tuple[int, int]
    objectives: tuple[Objective, ...]
    window_eV_atom: float
    pressure_GPa: float
    method: str
    population: int
    seed: int
    engine: str  # the SHA-256 of a potential, or a calculator's factory
    model: str | None = None  # the SHA-256 of its file

    def to_json(self) -> dict[str, Any]:
        return {**self._asdict(), "objectives": [objective._asdict() for objective in self.objectives]}

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> "Settings":
        objectives = tuple(Objective(**objective) for objective in fields["objectives"])
        return cls(**fields)._replace(atoms=tuple(fields["atoms"]), objectives=objectives)
