"""Structures on their way into a descriptor or a model."""

import math
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from ase import Atoms

from lonsdale.errors import LonsdaleError
from lonsdale.io.faults import Flaw
from lonsdale.io.text import results_of


def with_molecules(items: Iterable[Atoms | Flaw]) -> Iterator[Atoms | Flaw]:
    """A structure that only lacks a cell goes on, for the descriptor to take or refuse."""
    for item in items:
        if isinstance(item, Flaw) and item.molecule is not None:
            item.molecule.info = item.info
            yield item.molecule
        else:
            yield item


def keys_of(atoms: Atoms) -> dict[str, Any]:
    return results_of(atoms) | atoms.info


def value_of(atoms: Atoms, key: str) -> Any:
    """In any letter case. A blank is missing."""
    values = keys_of(atoms)
    value = values[key] if key in values else {str(k).lower(): v for k, v in values.items()}.get(key.lower())
    if value is None or (isinstance(value, str) and not value.strip()):
        raise LonsdaleError(f"it has no {key}")
    return value


def number_of(atoms: Atoms, key: str) -> float:
    value = value_of(atoms, key)
    if np.size(value) != 1:
        raise LonsdaleError(f"its {key} is {np.size(value)} numbers, not one")
    try:
        number = float(np.ravel(value)[0])
    except (TypeError, ValueError):
        number = math.nan
    if not abs(number) < 1e100:
        raise LonsdaleError(f"its {key} is {str(value)[:40]!r}, which is not a finite number")
    return number
