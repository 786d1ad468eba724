"""The tests that `select` applies. Each gives the reason why a structure fails, or None."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any

import numpy as np
from ase import Atoms
from ase.data import chemical_symbols

from lonsdale.crystal.molecules import Makeup
from lonsdale.errors import LonsdaleError
from lonsdale.io.checks import stated_formula
from lonsdale.io.cif import as_fraction
from lonsdale.io.faults import Flaw
from lonsdale.io.text import atomic_number
from lonsdale.workflows.describing import Facts
from lonsdale.workflows.words import words_in

EXCLUSIONS = (
    "disorder",
    "errors",
    "missing-coordinates",
    "polymers",
    "ions",
    "zwitterions",
    "charged-atoms",
    "mixtures",
)


@dataclass(frozen=True)
class Filters:
    elements: frozenset[int] | None = None
    max_r_factor: float | None = None  # a fraction
    max_temperature: float | None = None  # K
    max_z: float | None = None
    z_prime: float | None = None
    exclude: frozenset[str] = frozenset()

    def over(self, preset: "Filters") -> "Filters":
        """These limits in place of the preset's, and the exclusions of both."""
        given = {f.name: getattr(self, f.name) for f in fields(self) if getattr(self, f.name) is not None}
        return replace(replace(preset, **given), exclude=self.exclude | preset.exclude)


# Section II of Jasrasaria et al. (2016), whose Z′ = 1 also means one kind of molecule.
PRESETS = {
    "sfc-m": Filters(frozenset({1, 6, 7, 8}), 0.05, 100.0, 4, 1, frozenset(EXCLUSIONS) - {"zwitterions"})
}


def parse_elements(given: str | Sequence[str]) -> frozenset[int]:
    """From 'C,H,N,O', 'c h n o' or 'CHNO'."""
    words = words_in(given)
    if len(words) == 1 and not words[0].islower():
        words = re.findall(r".[a-z]*", words[0])
    for word in words or [""]:
        if not atomic_number(word):
            raise LonsdaleError(f"--elements: unknown element {word!r}; give symbols such as C,H,N,O")
    return frozenset(map(atomic_number, words))


def parse_exclusions(given: str | Sequence[str]) -> frozenset[str]:
    words = re.findall(
        r"[^\s,]+", (given if isinstance(given, str) else ",".join(given)).lower().replace("_", "-")
    )
    if unknown := set(words) - set(EXCLUSIONS):
        raise LonsdaleError(f"--exclude {min(unknown)}: choose among {', '.join(EXCLUSIONS)}")
    return frozenset(words)


def parse_r_factor(given: str | float) -> float:
    """5%, 5 and 0.05 all mean the same."""
    try:
        value = float(str(given).removesuffix("%"))
    except ValueError:
        value = np.nan
    if not 0 < value <= 100:
        raise LonsdaleError(f"--max-r-factor {given}: give a share such as 5% or 0.05")
    return value / 100 if value >= 1 or str(given).endswith("%") else value


class _Candidate:
    """A flawed structure has no geometry, and is judged by what its file states."""

    def __init__(self, item: Atoms | Flaw) -> None:
        self.info = item.info
        self.flaw = item if isinstance(item, Flaw) else None
        self.facts = None if isinstance(item, Flaw) else Facts(item)
        self.elements = item.numbers if isinstance(item, Flaw) else set(item.numbers.tolist())

    def stated(self, key: str) -> float | None:
        value = next((value for name, value in self.info.items() if name.lower() == key.lower()), None)
        return float(value) if isinstance(value, int | float | np.number) and np.isfinite(value) else None

    def flawed_by(self, kind: str) -> str | None:
        return self.flaw.cause if self.flaw and self.flaw.kind == kind else None

    @cached_property
    def z(self) -> float | None:
        return (self.facts and self.facts.makeup.formula_units) or self.stated("stated_Z")


def failures(item: Atoms | Flaw, filters: Filters) -> dict[str, str]:
    """By the name of each filter that it fails, in the order of `names`."""
    candidate = _Candidate(item)
    return {name: reason for name, test in _tests(filters) if (reason := test(candidate))}


def names(filters: Filters) -> list[str]:
    return [name for name, _ in _tests(filters)]


def _tests(filters: Filters) -> Iterator[tuple[str, Callable[[_Candidate], Any]]]:
    if (allowed := filters.elements) is not None:
        yield (
            "elements",
            lambda c: (
                (extra := c.elements - allowed)
                and f"has {', '.join(chemical_symbols[z] for z in sorted(extra))}"
            ),
        )
    if (r_factor := filters.max_r_factor) is not None:
        yield "R factor", lambda c: _above(as_fraction(c.stated("R_factor")), r_factor, "")
    if (temperature := filters.max_temperature) is not None:
        yield "temperature", lambda c: _above(c.stated("temperature_K"), temperature, " K")
    if (max_z := filters.max_z) is not None:
        yield "Z", lambda c: _above(c.z, max_z, "")
    for name, flaw_test in _OF_FILES.items():
        if name in filters.exclude:
            yield name, flaw_test
    if (wanted := filters.z_prime) is not None:
        yield "Z prime", lambda c: c.facts and _other_z_prime(c.facts.z_prime, wanted)
    for name, test in _OF_MOLECULES.items():
        if name in filters.exclude:
            yield name, lambda c, test=test: c.facts and test(c.facts.makeup)  # type: ignore[misc]


def _above(value: float | None, limit: float, unit: str) -> str | None:
    if value is None:
        return "not stated"
    return f"{value:g}{unit} is above {limit:g}{unit}" if value > limit * (1 + 1e-9) else None


def _other_z_prime(value: float | None, wanted: float) -> str | None:
    if value is None:
        return "not defined"
    return f"is {value:.3g}, not {wanted:g}" if abs(value - wanted) > 0.005 else None


def _missing_coordinates(candidate: _Candidate) -> str | None:
    if candidate.facts is None:
        return candidate.flawed_by("missing coordinates")
    # Where the cell bears out a formula with hydrogen, an open valence is the molecule's own.
    formula = stated_formula(str(candidate.info.get("stated_formula", ""))) or {}
    counts = np.bincount(candidate.facts.crystal.numbers, minlength=119)
    if formula.get(1) and np.ptp([counts[z] / amount for z, amount in formula.items()]) < 1e-3:
        return None
    return (
        "valences are open or charges unbalanced: hydrogen atoms seem to be missing"
        * candidate.facts.makeup.is_incomplete
    )


def _species_with(makeup: Makeup, field: str, phrase: str) -> str | None:
    """Names the first species that has this, or whose charges cannot be told."""
    pairs = list(zip(makeup.species, makeup.lewis, strict=True))
    having = (f"{kind.formula} {phrase}" for kind, lewis in pairs if lewis and getattr(lewis, field))
    unknown = (f"the charges in {kind.formula} cannot be told" for kind, lewis in pairs if not lewis)
    return next(having, None) or next(unknown, None)


_OF_FILES: dict[str, Callable[[_Candidate], Any]] = {
    "disorder": lambda c: (
        c.flawed_by("disorder") or (c.info.get("disordered") and "the file marks disordered sites")
    ),
    "errors": lambda c: (
        c.flawed_by("errors") or (c.info.get("error_flag") and f"flagged: {c.info['error_flag']}")
    ),
    "missing-coordinates": _missing_coordinates,
}
_OF_MOLECULES: dict[str, Callable[[Makeup], Any]] = {
    "polymers": lambda m: m.is_polymer and f"bonds run on in {m.parts.dimensions.max()} dimensions",
    "ions": lambda m: m.has_ions is not False and _species_with(m, "charge", "is an ion"),
    "zwitterions": lambda m: _species_with(m, "is_zwitterion", "is a zwitterion"),
    "charged-atoms": lambda m: _species_with(m, "charged_atoms", "has charged atoms"),
    "mixtures": lambda m: len(m.species) > 1 and f"has {len(m.species)} kinds of molecule",
}
