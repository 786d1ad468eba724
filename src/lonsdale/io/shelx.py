"""SHELX's .res and .ins files, and the variant that AIRSS writes."""

import re
from collections.abc import Iterator
from typing import Any, TextIO

import numpy as np
from ase import Atoms
from ase.data import chemical_symbols

from lonsdale.crystal.cell import Crystal
from lonsdale.io import space_groups
from lonsdale.io.checks import lattice_from
from lonsdale.io.cif_writing import right_handed
from lonsdale.io.expansion import Listing, expand
from lonsdale.io.faults import Flaw
from lonsdale.io.text import check_size, element, format_vector, number, numbers

_INSTRUCTIONS = frozenset(
    """ABIN ACTA AFIX ANIS ANSC ANSR BASF BEDE BIND BLOC BOND BUMP CELL CGLS CHIV CONF CONN DAMP DANG
    DEFS DELU DFIX DISP EADP EGEN END EQIV ESEL EXTI EXYZ FEND FIND FLAT FMAP FRAG FREE FVAR GRID HFIX
    HKLF HOPE HTAB INIT ISOR L.S. LATT LAUE LIST LONE MERG MOLE MORE MOVE MPLA NCSY NEUT OMIT PART
    PATT PHAN PLAN PRIG REM RESI RIGU RTAB SADI SAME SFAC SHEL SIMU SIZE SPEC STIR SUMP SWAT SYMM TEMP
    TEXP TIME TITL TREF TWIN TWST UNIT VECT WGHT WIGL WPDB XNPD ZERR""".split()
)
# By the size of LATT: P, I, R (obverse), F, A, B, C.
_CENTRINGS: dict[int, list[tuple[float, float, float]]] = {
    1: [],
    2: [(1 / 2, 1 / 2, 1 / 2)],
    3: [(2 / 3, 1 / 3, 1 / 3), (1 / 3, 2 / 3, 2 / 3)],
    4: [(0, 1 / 2, 1 / 2), (1 / 2, 0, 1 / 2), (1 / 2, 1 / 2, 0)],
    5: [(0, 1 / 2, 1 / 2)],
    6: [(1 / 2, 0, 1 / 2)],
    7: [(1 / 2, 1 / 2, 0)],
}


def split(stream: TextIO) -> Iterator[tuple[str, str]]:
    """AIRSS joins files end to end, each from its TITL."""
    lines, size, has_cell = list[str](), 0, False
    for line in stream:
        word = line.lstrip()[:4].upper()
        if word == "TITL" and has_cell:
            yield "", "".join(lines)
            lines, size, has_cell = [], 0, False
        has_cell |= word == "CELL"
        lines.append(line)
        check_size(size := size + len(line))
    yield "", "".join(lines)


def parse(text: str, where: str, check: bool) -> Atoms:
    cards, sites, info = _cards(text)
    cell = cards.get("CELL", [[]])[0]
    if len(cell) < 7:
        raise Flaw("the cell is missing or incomplete: CELL takes a wavelength and six parameters")
    # The long form of SFAC follows one symbol with its scattering factors.
    species = [
        element(f.lstrip("$")) for card in cards.get("SFAC", ()) for f in card if not re.match(r"[-+.\d]", f)
    ]
    free = [1.0, *(number(field) for card in cards.get("FVAR", ()) for field in card)]
    kinds = [int(site[1]) for site in sites]
    if not sites:
        raise Flaw("it has no atoms; the file may be truncated", "missing coordinates")
    if not all(1 <= kind <= len(species) for kind in kinds):
        raise Flaw(f"an atom refers to a species that SFAC does not list: it has {len(species)} elements")
    values = np.array([[_decoded(value, free) for value in numbers(site[2:6])] for site in sites])
    listing = Listing(
        where,
        lattice_from(numbers(cell[1:7])),
        [site[0] for site in sites],
        np.array(species)[np.array(kinds) - 1],
        values[:, :3],
        values[:, 3],
        shares_occupancy=True,
        info=info,
    )
    _add_statements(listing, cards, species)
    try:
        return expand(listing, [_setting(cards)], check)
    except Flaw as flaw:
        flaw.info, flaw.numbers = info, set(listing.numbers.tolist())
        raise


def _cards(text: str) -> tuple[dict[str, list[list[str]]], list[list[str]], dict[str, Any]]:
    """Instructions by name; atoms as label, species, x, y, z and occupancy; and the metadata."""
    cards: dict[str, list[list[str]]] = {}
    sites, info, in_fragment, part_occupancy = list[list[str]](), dict[str, Any](), False, None
    if match := re.search(r"(?im)^REM R1 *= *(\d*\.\d+)", text):
        info["R_factor"] = float(match[1])
    text = re.sub(r"(?im)^[ \t]*REM\b.*|!.*", "", text)
    for fields in map(str.split, re.sub(r"(?im)^(?!TITL)(.*)=[ \t]*\n\s*", r"\1 ", text).splitlines()):
        word = fields[0].upper().partition("_")[0][:4] if fields else ""
        if word in ("END", "HKLF"):
            return cards, sites, info
        if word in _INSTRUCTIONS:
            cards.setdefault(word, []).append(fields[1:])
            in_fragment = word == "FRAG" or (in_fragment and word != "FEND")
            if word == "MOVE":
                raise Flaw("MOVE is not supported; use the .res that SHELXL wrote from this file")
            if word == "PART":
                part_occupancy = fields[2] if len(fields) > 2 else None
                if fields[1:2] != ["0"]:
                    info["disordered"] = True
        elif len(fields) > 1 and fields[1].isdecimal() and "SFAC" in cards and not in_fragment:
            if len(fields) < 5:
                raise Flaw(f"truncated or incomplete: atom {fields[0]} has too few coordinates")
            if not re.fullmatch(r"Q\d+", word):  # peaks of the difference map
                sites.append([*fields[:5], part_occupancy or [*fields, "11"][5]])
    raise Flaw("truncated: it ends before HKLF or END")


def _decoded(value: float, free: list[float]) -> float:
    """SHELX writes 10m + p: fixed at p if m = ±1, else tied to the m-th free variable."""
    variable = round(value / 10)
    if abs(variable) < 2:
        return value - 10 * variable
    if abs(variable) >= len(free):
        raise Flaw(f"{value:g} refers to a free variable that FVAR does not give")
    return (value - 10 * variable) * (free[abs(variable)] - (variable < 0))


def _setting(cards: dict[str, list[list[str]]]) -> space_groups.Setting:
    code = int(number((cards.get("LATT", [[]])[0] or ["1"])[0]))
    if abs(code) not in _CENTRINGS:
        raise Flaw(f"LATT {code} is no kind of lattice")
    listed = np.array(
        [np.eye(3, 4), *(space_groups.parse_operation("".join(card)) for card in cards.get("SYMM", ()))]
    )
    if code > 0:
        listed = np.concatenate([listed, -listed])
    shifts = np.zeros((len(_CENTRINGS[abs(code)]) + 1, 1, 3, 4))
    shifts[:, 0, :, 3] = [(0, 0, 0), *_CENTRINGS[abs(code)]]
    setting = space_groups.setting_of((listed + shifts).reshape(-1, 3, 4))
    if not space_groups.is_group(setting):
        raise Flaw("LATT and SYMM do not make a group: an operation is missing or mistyped", "errors")
    return setting


def _add_statements(listing: Listing, cards: dict[str, list[list[str]]], species: list[int]) -> None:
    contents = numbers(cards.get("UNIT", [[]])[0])
    if len(contents) == len(species) and contents.max() > 1:  # converters fill UNIT with ones
        listing.formula, listing.units = {}, 1.0
        for number_, amount in zip(species, contents.tolist(), strict=True):
            if amount:
                listing.formula[number_] = listing.formula.get(number_, 0.0) + amount
    if units := cards.get("ZERR", [[]])[0]:
        listing.info["stated_Z"] = round(number(units[0]))
    if celsius := cards.get("TEMP", [[]])[0]:
        listing.info["temperature_K"] = round(number(celsius[0]) + 273.15, 6)
    # AIRSS: name, pressure, volume, enthalpy, two spins, atoms, (group), n - copies
    title = " ".join(cards.get("TITL", [[]])[0])
    if match := re.fullmatch(
        r"\S+ ([-+.\deE]+) ([-+.\deE]+) ([-+.\deE]+) (?:[-+.\deE]+ )*(\d+) \(.*\) n - \d+", title
    ):
        listing.volume = number(match[2])
        listing.info |= {"pressure_GPa": number(match[1]), "enthalpy_eV": number(match[3])}
        if int(match[4]) > len(listing.labels) and "SYMM" not in cards:
            raise Flaw(f"incomplete: TITL counts {match[4]} atoms, but {len(listing.labels)} are listed")


def format_structure(atoms: Atoms) -> str:
    parameters, fractional = right_handed(Crystal.from_atoms(atoms))
    species = list(dict.fromkeys(atoms.numbers.tolist()))
    lines = [
        f"TITL {' '.join(str(atoms.info.get('id', '')).split())}",
        "CELL 1.54180 " + " ".join(f"{value:.8f}" for value in parameters),
        "LATT -1",
        "SFAC " + " ".join(chemical_symbols[z] for z in species),
        # Coordinates past 5 would mean something else, so they are brought into the cell.
        *(
            f"{chemical_symbols[z]:4} {species.index(z) + 1} {format_vector(row)} 1.0"
            for z, row in zip(
                atoms.numbers.tolist(),
                np.where(abs(fractional) < 4, fractional, fractional % 1).tolist(),
                strict=True,
            )
        ),
        "END",
    ]
    return "\n".join(lines) + "\n"
