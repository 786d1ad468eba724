"""The carbons that are known, by the hashes of their nets.

Only hashes are kept, so nothing here can steer a search. `training/known_nets.py` makes them.
"""

import json
from collections import defaultdict
from collections.abc import Iterable
from functools import cache
from pathlib import Path

from lonsdale.crystal.identity import Identity, are_close

NAMES_PATH = Path(__file__).with_name("known_nets.json")  # the classic allotropes
CATALOGUE_PATH = Path(__file__).with_name("catalogue.json")  # those of public collections
UNKNOWN = "not in the catalogue"
_SAME_SHAPE = 0.025  # relative, between the distances that two levels of theory give, once scaled alike


@cache
def _names(path: Path) -> dict[str, str]:
    return {family: name for name, family in json.loads(path.read_text()).items()}


def family_of(name: str) -> str:
    return next(family for family, known in _names(NAMES_PATH).items() if known == name)


def name_of(identity: Identity) -> str:
    """Empty for a net without a classic name."""
    return _names(NAMES_PATH).get(identity.family, "") if identity.is_net else ""


class Catalogue:
    def __init__(self, added: Iterable[tuple[str, Identity]] = ()) -> None:
        self._added: dict[tuple[str, bool], list[tuple[str, Identity]]] = defaultdict(list)
        for name, identity in added:
            self._added[identity.family, identity.is_net].append((name, identity))

    def known_as(self, identity: Identity) -> str:
        """Its classic name, else that of an added structure, else a collection's; else empty."""
        family, distances, is_net = identity
        added = (
            name
            for name, (_, theirs, _) in self._added.get((family, is_net), ())
            if is_net
            or (
                theirs.shape == distances.shape
                and are_close(theirs / theirs.mean(), distances / distances.mean(), _SAME_SHAPE)
            )
        )
        return name_of(identity) or next(added, "") or _names(CATALOGUE_PATH).get(family, "") * is_net
