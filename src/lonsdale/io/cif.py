"""Crystallographic Information Files, a block at a time. gemmi parses the syntax."""

import json
import logging
import re
from collections.abc import Iterator
from typing import Any, TextIO

import numpy as np
from ase import Atoms
from gemmi import cif

from lonsdale.arrays import Floats, Ints
from lonsdale.io import space_groups
from lonsdale.io.checks import check_cell, lattice_from, stated_formula
from lonsdale.io.cif_writing import CELL_TAGS, INFO_TAG
from lonsdale.io.expansion import Listing, expand
from lonsdale.io.faults import Flaw
from lonsdale.io.site_labels import elements_of_sites
from lonsdale.io.space_groups import Setting
from lonsdale.io.text import check_ending, check_size, number, numbers

_LOG = logging.getLogger("lonsdale")
_MARK = re.compile(r"\n(?:;|[ \t]*+[dD][aA][tT][aA]_(\S*))")
_CHUNK = 1 << 20  # characters
_HAS_ATOMS = re.compile(r"_atom_site[._](?:fract|cartn|label)")
_UNCERTAINTY = re.compile(r"\(\d+\)")
_ROOM_TEMPERATURE = 293.0  # K


def split(stream: TextIO) -> Iterator[tuple[str, str]]:
    """The name and text of each block that describes a structure."""
    found = False
    for name, text in _blocks(stream):
        lower = text.lower()
        has_cell = "_cell_length_a" in lower or "_cell.length_a" in lower
        # Reflections, powder patterns and a paper's own details come in blocks of their own.
        if _HAS_ATOMS.search(lower) or (has_cell and "_refln_index" not in lower and "_pd_" not in lower):
            found = True
            yield name, text
    if not found:
        raise Flaw("no data_ block has a cell or atoms; the file may be truncated")


def _blocks(stream: TextIO) -> Iterator[tuple[str, str]]:
    """Only the lines that open a block or a text field are looked at."""
    name, parts, in_text = None, list[str](), False
    while chunk := stream.read(_CHUNK) + stream.readline():
        chunk, start = "\n" + chunk, 1
        for mark in _MARK.finditer(chunk):
            if mark[1] is None:
                in_text ^= name is not None
            elif not in_text:
                if name is not None:
                    yield name, "".join([*parts, chunk[start : mark.start() + 1]])
                name, parts, start = mark[1], ["data_block"], mark.end()
        parts.append(chunk[start:])
        check_size(sum(map(len, parts)))
    if name is not None:
        yield name, "".join(parts)


class _Block:
    """Items by their names in lower case, in either dialect: _cell_length_a or _cell.length_a."""

    def __init__(self, text: str) -> None:
        check_ending(text)
        # CIF is ASCII. Anything else is in a name or a title, except for typeset minus signs.
        plain = text.replace("−", "-").replace("\xa0", " ").encode("ascii", "replace").rstrip(b"\x1a\0")
        try:
            self._block = cif.read_string(plain, check_level=0)[0]
        except (ValueError, RuntimeError) as error:
            cause = re.sub(r"^\w+:(\d+)\S*\s*", r"near line \1 of the block, ", str(error))
            raise Flaw(f"truncated, incomplete or malformed CIF: {cause}") from None
        self._pairs, self._tags, self._repeated = dict[str, str](), dict[str, str](), set[str]()
        for item in self._block:
            pair: Any = item.pair
            if pair:
                if self._pairs.setdefault(tag := pair[0].lower().replace(".", "_"), pair[1]) != pair[1]:
                    self._repeated.add(tag)
            elif loop := item.loop:
                for tag in loop.tags:
                    self._tags.setdefault(tag.lower().replace(".", "_"), tag)

    def column(self, *tags: str) -> list[str]:
        """The values of the first of these that the block gives. An unknown value is empty."""
        for tag in tags:
            if tag in self._repeated:
                raise Flaw(f"{tag} is given twice, with different values")
            if tag in self._pairs and (value := cif.as_string(self._pairs[tag])).strip() not in ("", "?"):
                return [value]
            if tag in self._tags:
                values = list(map(cif.as_string, self._block.find_values(self._tags[tag])))
                if any(value.strip() not in ("", "?") for value in values):
                    return values
        return []

    def text(self, *tags: str) -> str:
        return next(iter(self.column(*tags)), "").strip()

    def stated(self, *tags: str) -> float | None:
        """The first of these that is a positive number."""
        for tag in tags:
            try:
                if (value := number(self.text(tag))) > 0:
                    return value
            except Flaw:
                continue
        return None


def parse(text: str, where: str, check: bool) -> Atoms:
    block = _Block(text)
    formula = stated_formula(block.text("_chemical_formula_sum"))
    info, elements = _metadata(block), set(formula or ())
    try:
        listing = _listing(block, where, formula, info)
        elements |= set(listing.numbers.tolist())
        return expand(listing, _settings(block, listing.lattice, where), check)
    except Flaw as flaw:
        if flaw.kind == "errors" and info.get("disordered"):
            flaw = Flaw(f"disorder: {flaw.cause}", "disorder")
        flaw.info, flaw.numbers = info | ({"disordered": True} if flaw.kind == "disorder" else {}), elements
        raise flaw from None


def _listing(block: _Block, where: str, formula: dict[int, float] | None, info: dict[str, Any]) -> Listing:
    parameters = [block.text(tag) for tag in CELL_TAGS]
    if not all(parameters):
        raise Flaw(f"the cell is missing or incomplete: there is no {CELL_TAGS[parameters.index('')]}")
    lattice = lattice_from(numbers(parameters))
    frame = "fract" if block.column("_atom_site_fract_x") else "cartn"
    axes = [block.column(f"_atom_site_{frame}_{axis}") for axis in "xyz"]
    if not all(axes):
        raise Flaw("it gives no atomic coordinates; the file may be truncated", "missing coordinates")
    blank = [""] * len(axes[0])
    labels, types, flags, occupancies, groups = (
        block.column(f"_atom_site_{name}") or blank
        for name in ("label", "type_symbol", "calc_flag", "occupancy", "disorder_group")
    )
    if {len(column) for column in (*axes, labels, types, flags, occupancies, groups)} != {len(blank)}:
        raise Flaw("the columns of its atom sites are incomplete: they differ in length")
    labels = [label or kind for label, kind in zip(labels, types, strict=True)]
    shares = _values([value or "1" for value in occupancies])
    if any(re.fullmatch(r"-?[1-9]\d*", group) for group in set(groups)):
        info["disordered"] = True
    # Dummy sites mark centroids, or atoms that were never found.
    rows = [row for row, flag in enumerate(flags) if flag.lower() != "dum" and shares[row] != 0]
    if unplaced := [labels[row] for row in rows if not (axes[0][row] and axes[1][row] and axes[2][row])]:
        raise Flaw(f"site {unplaced[0]} has no coordinates", "missing coordinates")
    if not rows:
        raise Flaw("all its sites are dummies or empty", "missing coordinates")
    coordinates = _values([axis[row] for row in rows for axis in axes]).reshape(-1, 3)
    if abs(coordinates).max() > 1e5:
        raise Flaw("a coordinate is impossibly large", "errors")
    labels = [labels[row] for row in rows]
    known = set(formula or ()), block.column("_atom_type_symbol")
    return Listing(
        where,
        lattice,
        labels,
        np.array(elements_of_sites(labels, [types[row] for row in rows], *known)),
        coordinates if frame == "fract" else _fractional(block, coordinates, lattice),
        shares[rows],
        formula,
        _formula_units(block, formula),
        block.stated("_cell_volume"),
        multiplicities=_multiplicities(block, rows),
        info=info,
    )


def _formula_units(block: _Block, formula: dict[int, float] | None) -> float | None:
    """Z, except that pymatgen's sum is the whole cell: Z times its structural formula."""
    units = block.stated("_cell_formula_units_z")
    unit = stated_formula(block.text("_chemical_formula_structural")) or {}
    if (
        units
        and formula
        and unit.keys() == formula.keys()
        and all(abs(units * unit[z] - formula[z]) < 0.01 for z in unit)
    ):
        return 1.0
    return units


def _multiplicities(block: _Block, rows: list[int]) -> Ints | None:
    column = block.column("_atom_site_site_symmetry_multiplicity", "_atom_site_symmetry_multiplicity")
    if len(column) <= rows[-1] or not all(value.isdecimal() and len(value) < 9 for value in column):
        return None
    return np.array(list(map(int, column)))[rows]


def _fractional(block: _Block, cartesian: Floats, lattice: Floats) -> Floats:
    """By the file's own transformation, if it gives one; else a lies along x and b in the xy plane."""
    for kind in ("cartn_tran", "cartn_transf", "fract_tran", "fract_transf"):
        for pattern in ("_{}{}", "[{}][{}]"):
            entries = [
                block.text(f"_atom_sites_{kind}_matrix{pattern.format(i, j)}") for i in "123" for j in "123"
            ]
            if all(entries):
                matrix = numbers(entries).reshape(3, 3)
                check_cell(matrix)
                shift = numbers(
                    [
                        block.text(f"_atom_sites_{kind}_vector_{i}", f"_atom_sites_{kind}_vector[{i}]") or "0"
                        for i in "123"
                    ]
                )
                return (
                    cartesian @ matrix.T + shift
                    if "fract" in kind
                    else (cartesian - shift) @ np.linalg.inv(matrix).T
                )
    return cartesian @ np.linalg.inv(lattice)


def _values(fields: list[str]) -> Floats:
    return numbers(_UNCERTAINTY.sub("", "\n".join(fields)).split("\n"))


def _settings(block: _Block, lattice: Floats, where: str) -> list[Setting]:
    """What the file's symmetry may be. Its operations outrank its symbols, unless they are too few."""
    triplets = block.column("_space_group_symop_operation_xyz", "_symmetry_equiv_pos_as_xyz")
    listed = (
        space_groups.setting_of(np.array([space_groups.parse_operation(t) for t in triplets if t]))
        if triplets
        else None
    )
    hall = block.text("_space_group_name_hall", "_symmetry_space_group_name_hall")
    symbol = block.text(
        "_space_group_name_h-m_alt",
        "_symmetry_space_group_name_h-m",
        "_space_group_name_h-m_full",
        "_space_group_name_h-m_ref",
        "_space_group",
    )
    index = block.text("_space_group_it_number", "_symmetry_int_tables_number")
    code = block.text("_space_group_it_coordinate_system_code")
    named = (hall and space_groups.from_hall(hall)) or (symbol and space_groups.from_symbol(symbol, code))
    if not named and index and (listed is not None or not symbol):
        named = space_groups.from_symbol(index, code)
    if listed is None:
        space_groups.check_agreement(hall, symbol, index)
        if not named and (given := hall or symbol or index):
            raise Flaw(f"unknown space group {given!r}, and no symmetry operations")
        if not named:
            _LOG.warning("%s: no symmetry is stated; taking the listed atoms as the whole cell", where)
        return named or [space_groups.P1]
    fitting = [setting for setting in named or () if setting.fits(lattice)]
    if space_groups.is_group(listed):
        return [listed, *(s for s in fitting if len(s.rotations) > len(listed.rotations))]
    # A symbol may stand in for faulty operations only where the formula can bear it out.
    if not (fitting and block.text("_chemical_formula_sum") and block.stated("_cell_formula_units_z")):
        raise Flaw("its symmetry operations do not form a group: one is missing or mistyped", "errors")
    _LOG.warning("%s: its symmetry operations do not form a group; using its space-group symbol", where)
    return fitting


def _metadata(block: _Block) -> dict[str, Any]:
    r_factor = block.stated("_refine_ls_r_factor_gt", "_refine_ls_r_factor_obs", "_refine_ls_r_factor_all")
    temperatures = (
        kelvin(block.text(tag)) for tag in ("_diffrn_ambient_temperature", "_cell_measurement_temperature")
    )
    units = block.stated("_cell_formula_units_z")
    flag = block.text("_cod_error_flag", "_[local]_cod_error_flag").lower()
    info = {
        "stated_formula": " ".join(block.text("_chemical_formula_sum").split()),
        "stated_Z": int(units) if units and units.is_integer() else units,
        "R_factor": as_fraction(r_factor),
        "temperature_K": next(filter(None, temperatures), None),
        "error_flag": flag if flag in ("errors", "retracted") else None,
    }
    if ours := block.text(INFO_TAG):
        try:
            return {
                key: np.array(v) if isinstance(v, list) else v
                for key, v in json.loads(ours.replace("\n", "")).items()
            }
        except (ValueError, AttributeError):
            raise Flaw(f"{INFO_TAG} is damaged") from None
    return {key: value for key, value in info.items() if value}


def as_fraction(r_factor: float | None) -> float | None:
    """Some give an R factor in per cent."""
    return r_factor / 100 if r_factor and r_factor > 1 else r_factor


def kelvin(text: str) -> float | None:
    """From '100(2)', '100 K', '-150 C' or 'room temperature'; of a range, its top."""
    if re.match(r"(?i)r\.?t\.?$|room|ambient", text):
        return _ROOM_TEMPERATURE
    pattern = (
        r"(?i)(?:\d+\.?\d*\s*-\s*)?([-+]?\d+\.?\d*)(?:\([\d.]+\))?\s*(?:\\%|\?|deg\.?|degrees)?\s*([KC]?)"
    )
    if not (match := re.fullmatch(pattern, text)):
        return None
    value = round(float(match[1]) + 273.15 * (match[2].upper() == "C"), 6)
    return value if value > 0 else None
