"""From a search's options, and CALYPSO's input.dat, to its settings."""

import logging
import math
import re
from collections.abc import Sequence
from operator import index
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from ase.data import chemical_symbols

from lonsdale.errors import LonsdaleError
from lonsdale.exploration.loop import METHODS
from lonsdale.exploration.objectives import Objective
from lonsdale.exploration.settings import Settings
from lonsdale.exploration.space import Blocks, Limits, Space, make_space, read_blocks
from lonsdale.io.calypso import read_input
from lonsdale.workflows.engines import check_pressure

MAX_POPULATION, DEFAULT_GENERATIONS = 10_000, 50
_LIKELY_VOLUMES = (0.4, 2.5)  # of our own guess
_LOG = logging.getLogger("lonsdale")


class Budget(NamedTuple):
    """At most one of the two is set."""

    generations: int | None
    seconds: float | None

    def check(self) -> None:
        if None not in self:
            raise LonsdaleError("give --generations or --seconds, not both")
        for option, limit in self._asdict().items():
            if limit is not None and not 0 < limit < math.inf:
                raise LonsdaleError(f"--{option} {limit}: it must be positive")


class Defaults(NamedTuple):
    """What applies where no option is given."""

    blocks: Blocks
    atoms: tuple[int, int] = (1, 40)
    pressure: float | None = 0.0
    method: str | None = "adaptive"
    population: int = 100
    generations: int | None = None
    objective: Objective = Objective("enthalpy", False)
    limits: Limits = Limits()
    swarm: tuple[float, int] = (0.6, 4)
    unused: Sequence[str] = ()  # keys of the file

    @classmethod
    def of(cls, formula: str | None, calypso: str | PathLike[str] | None) -> "Defaults":
        if formula is not None and calypso is None:
            return cls(read_blocks(formula))
        if formula is not None or calypso is None:
            raise LonsdaleError("give a formula, such as C, SiC or B-N, or else --calypso input.dat")
        file = read_input(Path(calypso))
        order = np.argsort(file.numbers)
        distances = None if file.distances is None else file.distances[np.ix_(order, order)].tolist()
        return cls(
            [dict(zip(file.numbers, file.unit, strict=True))]
            if file.unit
            else [{z: 1} for z in file.numbers],
            file.atoms,
            file.pressure,
            {1: "swarm-global", 2: "swarm"}.get(file.algorithm),
            file.population,
            file.generations,
            Objective("hardness", True) if file.seeks_hardness else Objective("enthalpy", False),
            Limits(file.ranges, list(file.groups), file.volume, distances),
            (file.moved_share, file.guides),
            file.unused,
        )

    def resolved(
        self,
        atoms: str | int | tuple[int, int] | None,
        objectives: tuple[Objective, ...],
        window: float,
        pressure: float | None,
        method: str | None,
        population: int | None,
    ) -> tuple[Settings, Space]:
        """The seed and the fingerprints are left for the caller to fill in."""
        pressure, method = self.pressure if pressure is None else pressure, method or self.method
        if pressure is None:
            raise LonsdaleError(
                "input.dat has no PSTRESS, and CALYPSO keeps the pressure elsewhere: give --pressure in GPa"
            )
        if method is None:
            raise LonsdaleError(
                f"Ialgo = 3 asks for the bee colony, which Lonsdale lacks: give --method {', '.join(METHODS)}"
            )
        check_pressure(pressure)
        population, method = index(self.population if population is None else population), method.lower()
        faults = {
            "an objective is named twice": len({o.name for o in objectives}) < len(objectives),
            f"--window {window:g}: give eV/atom, zero or more": not 0 <= window < math.inf,
            f"--method {method}: choose among {', '.join(METHODS)}": method not in METHODS,
            f"--population {population}: give a number from 1 to {MAX_POPULATION}": not 1
            <= population
            <= MAX_POPULATION,
        }
        for message, is_wrong in faults.items():
            if is_wrong:
                raise LonsdaleError(message)
        sizes, limits = self.atoms if atoms is None else atom_range(atoms), self.limits
        space = make_space(self.blocks, sizes, pressure, limits._replace(volume=None))
        if limits.volume is not None:
            guess = space.volumes[space.numbers] @ space.blocks[0] / space.blocks.sum()
            if _LIKELY_VOLUMES[0] < limits.volume / guess < _LIKELY_VOLUMES[1]:
                space = make_space(self.blocks, sizes, pressure, limits)
            else:
                _LOG.warning(
                    "Volume gives %.3g Å³ an atom, far from any solid of these; starting from %.3g",
                    limits.volume,
                    guess,
                )
                limits = limits._replace(volume=None)
        if self.unused:
            _LOG.warning("These keys of input.dat do not apply here: %s", ", ".join(self.unused))
        chosen = objectives or (self.objective,)
        settings = Settings(
            space.formula,
            sizes,
            chosen,
            float(window),
            float(pressure),
            method,
            population,
            0,
            "",
            limits=limits,
        )
        return settings._replace(moved_share=self.swarm[0], guides=self.swarm[1]), space

    def preview(self, settings: Settings, budget: Budget, seed: int | None) -> dict[str, Any]:
        shown = {
            key: value for key, value in settings.to_json().items() if key not in ("engine", "model", "start")
        }
        generations = budget.generations or (
            None if budget.seconds else self.generations or DEFAULT_GENERATIONS
        )
        elements = list(dict.fromkeys(chemical_symbols[z] for block in self.blocks for z in block))
        spent = {"generations": generations, "seconds": budget.seconds}
        return {"elements": elements} | shown | spent | {"seed": seed, "ignored_keys": list(self.unused)}


def atom_range(atoms: str | int | tuple[int, int]) -> tuple[int, int]:
    text = "-".join(map(str, atoms)) if isinstance(atoms, tuple | list) else str(atoms)
    if not (match := re.fullmatch(r"\s*(\d{1,9})\s*(?:[-–:,]\s*(\d{1,9})\s*)?", text)):
        raise LonsdaleError(f"--atoms {text}: give a number or a range, such as 24 or 1-40")
    return int(match[1]), int(match[2] or match[1])


def objectives_in(names: str | Sequence[str], maximize: bool, targets: list[str]) -> tuple[Objective, ...]:
    listed = [names] if isinstance(names, str) else names
    return tuple(Objective.named(name, maximize, targets) for text in listed for name in text.split(","))
