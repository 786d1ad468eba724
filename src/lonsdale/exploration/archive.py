"""What a search has met, and what became of it."""

from collections import defaultdict
from collections.abc import Iterable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from lonsdale.crystal.cell import Crystal
from lonsdale.crystal.identity import SAME_DISTANCES, Identity
from lonsdale.exploration.examination import Finding, Rejection
from lonsdale.exploration.space import Space
from lonsdale.properties.hull import Hull

_SAME_ENTHALPY = 0.003  # eV/atom between two relaxations that end in one minimum
_ALIKE_DISTANCES = 0.04  # relative
_PER_ATOM = 1e-5  # eV/atom: of structures that differ only by rounding, the smallest cell is kept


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
        fields = record["outcome"]
        fields["crystal"] = fields["crystal"] and Crystal.of(*fields["crystal"])
        outcome: Finding | Rejection
        if "reason" in fields:
            outcome = Rejection(**fields)
        else:
            identity, elastic = Identity.from_json(*fields["identity"]), np.array(fields["elastic"])
            outcome = Finding(**fields | {"identity": identity, "elastic": elastic})
        return cls(record["candidate"], record["enthalpy"], Identity.from_json(*record["identity"]), outcome)


class Register:
    """Finds the first candidate that had a given structure and enthalpy."""

    def __init__(self, tolerance: float = SAME_DISTANCES) -> None:
        self._tolerance = tolerance
        self._shelves: dict[tuple[str, int], list[tuple[int, float, Identity]]] = defaultdict(list)

    def first(self, candidate: int, enthalpy: float, identity: Identity) -> int:
        """Where there is none, this candidate is recorded as it."""
        shelf = int(enthalpy // _SAME_ENTHALPY)
        for near in (shelf, shelf - 1, shelf + 1):
            for earlier, its_enthalpy, its_identity in self._shelves.get((identity.family, near), ()):
                if abs(enthalpy - its_enthalpy) < _SAME_ENTHALPY and identity.matches(
                    its_identity, self._tolerance
                ):
                    return earlier
        self._shelves[identity.family, shelf].append((candidate, enthalpy, identity))
        return candidate


def hull_of(entries: list[Entry], space: Space) -> Hull:
    hull = Hull(len(space.blocks))
    findings = (entry.outcome for entry in entries if isinstance(entry.outcome, Finding))
    for finding in sorted(findings, key=lambda finding: finding.enthalpy):
        hull.lower(space.shares_of(finding.crystal.numbers), finding.enthalpy)
    return hull


def distinct_findings(entries: Iterable[Entry]) -> dict[int, Finding]:
    """The lowest finding of each structure, by candidate, lowest first.

    Taking them by enthalpy makes the choice independent of the order of discovery. A net is listed
    once, in its lowest conformation or stacking, under the candidate that found it first.
    """
    findings = {e.candidate: e.outcome for e in entries if isinstance(e.outcome, Finding)}
    firsts = {f.identity.family: c for c, f in sorted(findings.items(), reverse=True) if f.identity.is_net}
    register, nets, distinct = Register(), set(), {}
    # Two crystals of one size, group and enthalpy need not agree as closely to be the same.
    look_alikes: dict[tuple[int, int], Register] = defaultdict(partial(Register, _ALIKE_DISTANCES))

    def order(candidate: int) -> tuple[float, int]:
        finding = findings[candidate]
        return finding.enthalpy + _PER_ATOM * len(finding.crystal.numbers), candidate

    for candidate in sorted(findings, key=order):
        finding = findings[candidate]
        family, _, is_net = finding.identity
        if is_net and family in nets:
            continue
        registers = register, look_alikes[finding.space_group, len(finding.crystal.numbers)]
        if all(one.first(candidate, finding.enthalpy, finding.identity) == candidate for one in registers):
            distinct[firsts[family] if is_net else candidate] = finding
            if is_net:
                nets.add(family)
    return distinct
