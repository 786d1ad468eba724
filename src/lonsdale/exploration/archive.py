"""What a search has met, and what became of it."""

from collections import defaultdict
from typing import Any, NamedTuple

import numpy as np

from lonsdale.crystal.cell import Crystal
from lonsdale.crystal.identity import Identity
from lonsdale.exploration.examination import Finding, Rejection

_SAME_ENTHALPY = 0.003  # eV/atom between two relaxations that end in one minimum


class Entry(NamedTuple):
    """A candidate that was the first to converge on its structure."""

    candidate: int
    enthalpy: float  # eV/atom, as it converged
    identity: Identity
    outcome: Finding | Rejection

    def to_json(self) -> dict[str, Any]:
        return {**self._asdict(), "outcome": self.outcome._asdict()}

    @classmethod
    def from_json(cls, record: dict[str, Any]) -> "Entry":
        def identity(family: str, distances: list[float]) -> Identity:
            return Identity(family, np.array(distances))

        fields = record["outcome"]
        fields["crystal"] = fields["crystal"] and Crystal.of(*fields["crystal"])
        outcome: Finding | Rejection
        if "reason" in fields:
            outcome = Rejection(**fields)
        else:
            outcome = Finding(**fields | {"identity": identity(*fields["identity"])})
        return cls(record["candidate"], record["enthalpy"], identity(*record["identity"]), outcome)


class Register:
    """Finds the first candidate that had a given structure and enthalpy."""

    def __init__(self) -> None:
        self._shelves: dict[tuple[str, int], list[tuple[int, float, Identity]]] = defaultdict(list)

    def first(self, candidate: int, enthalpy: float, identity: Identity) -> int:
        """Where there is none, this candidate is recorded as it."""
        shelf = int(enthalpy // _SAME_ENTHALPY)
        for near in (shelf, shelf - 1, shelf + 1):
            for earlier, its_enthalpy, its_identity in self._shelves.get((identity.family, near), ()):
                if abs(enthalpy - its_enthalpy) < _SAME_ENTHALPY and identity.matches(its_identity):
                    return earlier
        self._shelves[identity.family, shelf].append((candidate, enthalpy, identity))
        return candidate


def distinct_findings(entries: list[Entry], window: float) -> dict[int, Finding]:
    """The lowest finding of each structure within the window, by candidate, lowest first.

    Taking them by enthalpy makes the choice independent of the order of discovery.
    """
    findings = sorted(
        (entry.outcome.properties["enthalpy_eV_atom"], entry.candidate, entry.outcome)
        for entry in entries
        if isinstance(entry.outcome, Finding)
    )
    register, nets, distinct = Register(), set(), {}
    for enthalpy, candidate, finding in findings:
        if enthalpy > findings[0][0] + window:
            break
        if finding.identity.family in nets and not len(finding.identity.distances):
            continue  # another conformation of a net is no new structure
        if register.first(candidate, enthalpy, finding.identity) == candidate:
            distinct[candidate] = finding
            if not len(finding.identity.distances):
                nets.add(finding.identity.family)
    return distinct
