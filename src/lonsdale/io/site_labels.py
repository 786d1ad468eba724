"""The elements of a CIF's sites, where a label such as CA1 may be carbon or calcium."""

import re
from functools import lru_cache

from ase.data import chemical_symbols

from lonsdale.io.faults import Flaw
from lonsdale.io.text import atomic_number


def elements_of_sites(
    labels: list[str], types: list[str], formula: set[int], listed_types: list[str]
) -> list[int]:
    """``types`` holds each site's type symbol or nothing; ``formula`` and ``listed_types`` may be empty."""
    known = formula or {options[0] for name in listed_types if (options := _readings(name))}
    # Where some label has a small second letter, a capital there is no part of the symbol.
    uses_case = any(label[1:2].islower() and len(_readings(label)) > 1 for label in labels)
    found = []
    for label, kind in zip(labels, types, strict=True):
        name = (kind or label).removesuffix("val")  # Cval is carbon in a multipole model
        options = _readings(name)
        is_marked = name[1:2].islower()
        if name.lower().startswith(("wat", "ow", "hw")):  # water's sites
            options = (1,) if name[0] in "Hh" else (8,)
        elif is_marked and not atomic_number(name[:2]) and (kind or not known):
            options = ()  # "Cx" is more likely a slip than carbon
        if (
            len(options) > 1
            and len(borne_out := [z for z in options if z in known]) == 1
            and not (kind and is_marked)
        ):
            options = tuple(borne_out)
        if not options:
            raise Flaw(f"unknown element {name[:40]}" + (f" at site {label}" if name != label else ""))
        if len(options) > 1 and not (kind or is_marked or uses_case or known.issuperset(options)):
            symbols = " or ".join(chemical_symbols[z] for z in options)
            raise Flaw(
                f"the element of site {label} may be {symbols}; "
                "add _atom_site_type_symbol or _chemical_formula_sum"
            )
        found.append(options[-1] if uses_case and not (kind or is_marked) else options[0])
    return found


@lru_cache(4096)
def _readings(name: str) -> tuple[int, ...]:
    """The elements that a name may start with, the longer symbol first."""
    letters = (re.findall("^[A-Za-z]{1,2}", name) or [""])[0]
    return tuple(dict.fromkeys(z for z in map(atomic_number, (letters, letters[:1])) if z))
