"""The names of the classic carbon allotropes, by the hashes of their nets.

Only hashes are kept, so nothing here can steer a search. `training/known_nets.py` makes them.
"""

import json
from functools import cache
from pathlib import Path

from lonsdale.crystal.identity import Identity

NAMES_PATH = Path(__file__).with_name("known_nets.json")


@cache
def _families() -> dict[str, str]:
    return dict(json.loads(NAMES_PATH.read_text()))


def family_of(name: str) -> str:
    return _families()[name]


def name_of(identity: Identity) -> str:
    """Empty for a net without a name."""
    names = (name for name, family in _families().items() if family == identity.family)
    return next(names, "") if identity.is_net else ""
