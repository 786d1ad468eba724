"""The choices that decide a search's results. A run can be resumed only with the same ones."""

import json
from typing import Any, NamedTuple

from lonsdale.exploration.objectives import Objective
from lonsdale.exploration.space import Limits


class Settings(NamedTuple):
    formula: str  # each block in Hill order
    atoms: tuple[int, int]
    objectives: tuple[Objective, ...]
    window_eV_atom: float
    pressure_GPa: float
    method: str
    population: int
    seed: int
    engine: str  # the SHA-256 of a potential, or a calculator's factory
    model: str | None = None  # the SHA-256 of its file
    start: str | None = None  # the SHA-256 of the structures
    limits: Limits = Limits()
    moved_share: float = 0.6  # of a swarm's generation
    guides: int = 4  # of the local swarm

    def to_json(self) -> dict[str, Any]:
        objectives = [objective._asdict() for objective in self.objectives]
        return json.loads(
            json.dumps({**self._asdict(), "objectives": objectives, "limits": self.limits._asdict()})
        )

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> "Settings":
        objectives = tuple(Objective(**objective) for objective in fields["objectives"])
        return cls(**fields)._replace(
            atoms=tuple(fields["atoms"]), objectives=objectives, limits=Limits(**fields["limits"])
        )
