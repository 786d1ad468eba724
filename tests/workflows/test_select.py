import numpy as np
import pytest
from ase import Atoms
from ase.build import bulk, molecule
from samples import diamond, disguised, graphite, lonsdaleite

import lonsdale

GLYCINE = Atoms(
    "NCCOOH5",
    [(-1.95, -0.1, 0), (-0.7, 0.7, 0), (0.56, -0.15, 0), (0.42, -1.4, 0), (1.65, 0.47, 0), (-1.98, -0.7, 0.83), (-1.98, -0.7, -0.83), (-2.79, 0.49, 0), (-0.7, 1.34, 0.88), (-0.7, 1.34, -0.88)],
)  # fmt: skip
AMMONIUM = Atoms("NH4", 0.59 * np.array([(0, 0, 0), (1, 1, 1), (1, -1, -1), (-1, 1, -1), (-1, -1, 1)]))


def boxed(*parts, **info):
    atoms = Atoms(cell=[9 * len(parts), 9.5, 10], pbc=True, info=info)
    for place, part in enumerate(parts):
        part = molecule(part) if isinstance(part, str) else part.copy()
        part.rotate(40 + 31 * place, (1, 2, 3 + place))
        part.translate((9 * place, 0.3 * place, 0))
        atoms += part
    return atoms


def without_hydrogen(name):
    atoms = molecule(name)
    return atoms[atoms.numbers > 1]


@pytest.mark.parametrize("seed", range(3))
def test_molecules_come_out_whole_across_cell_faces(seed):
    atoms = disguised(boxed("C6H6", "H2O"), seed)
    atoms.wrap()
    for found in lonsdale.molecules(atoms):
        expected = molecule(found.get_chemical_formula())
        assert np.sort(found.get_all_distances().ravel()) == pytest.approx(
            np.sort(expected.get_all_distances().ravel()), abs=1e-4
        )


@pytest.mark.parametrize(
    ("atoms", "z", "z_prime"),
    [
        (boxed("CH3CH2OH"), 1, 1),
        (boxed("CH3CH2OH").repeat((1, 2, 3)), 6, 1),
        (boxed("CH3CH2OH", "CH3CH2OH"), 2, 2),
        (boxed("C6H6"), 1, 0.5),
        (boxed("CH3CH2OH", "CH3OCH3"), 1, 1),  # isomers
        (graphite(), None, None),
    ],
)
def test_z_and_z_prime(atoms, z, z_prime):
    (row,) = lonsdale.info(atoms)
    assert (row["Z"], row["Z_prime"]) == (z, z_prime)


EVERYTHING = "missing-coordinates,polymers,ions,zwitterions,charged-atoms,mixtures"


@pytest.mark.parametrize(
    ("atoms", "expected"),
    [
        *(
            (boxed(name), set())
            for name in ("C6H6", "C5H5N", "CH3CN", "C4H4S", "CH3CONH2", "C2H6SO", "C3H4_D2d", "CO2")
        ),
        (boxed("CH3NO2"), {"charged-atoms"}),
        (boxed(GLYCINE), {"zwitterions", "charged-atoms"}),
        (boxed(AMMONIUM, Atoms("Cl")), {"ions", "charged-atoms", "mixtures"}),
        (bulk("NaCl", "rocksalt", 5.64), {"ions", "charged-atoms", "mixtures"}),
        (bulk("LiH", "rocksalt", 4.08), {"ions", "charged-atoms", "mixtures"}),
        (boxed("C6H6", "H2O"), {"mixtures"}),
        (boxed(without_hydrogen("C6H6")), {"missing-coordinates"}),
        (boxed("C6H6", Atoms("O")), {"missing-coordinates", "mixtures"}),
        (diamond(), {"polymers", "zwitterions", "charged-atoms"}),  # the last two cannot be told
    ],
)
def test_exclusions(atoms, expected):
    assert set(lonsdale.select(atoms, exclude=EVERYTHING).failing.items()) == {
        (name, int(name in expected)) for name in EVERYTHING.split(",")
    }


def test_a_value_that_is_not_stated_never_passes():
    structures = [
        boxed("CH3CH2OH", id="good", R_factor=0.05, temperature_K=100),
        boxed("CH3CH2OH", id="silent"),
        boxed("CH3CH2OH", id="warm", R_factor=0.02, temperature_K=293),
    ]
    selection = lonsdale.select(structures, preset="sfc-m")
    assert [atoms.info["id"] for atoms in selection.structures] == ["good"]
    assert dict(selection.rejected) == {
        "silent": {"R factor": "not stated", "temperature": "not stated"},
        "warm": {"temperature": "293 K is above 100 K"},
    }
    assert (selection.removed["temperature"], selection.failing["temperature"]) == (1, 2)
    assert lonsdale.select(structures, preset="sfc-m", max_temperature=300).n_kept == 2


def test_unique_drops_copies_and_keeps_polymorphs_and_strains():
    squeezed = diamond()
    squeezed.set_cell(0.97 * squeezed.cell, scale_atoms=True)
    distinct = [diamond(), lonsdaleite(), squeezed, boxed("CH3CH2OH"), boxed("CH3OCH3")]
    selection = lonsdale.select(distinct + [disguised(atoms, 1) for atoms in distinct], unique=True)
    assert selection.rejected == [(str(n + 5), {"duplicate": f"of {n}"}) for n in range(1, 6)]


@pytest.mark.parametrize(
    "options",
    [{"preset": "x"}, {"elements": "C,Xx"}, {"exclude": "salts"}, {"max_r_factor": "low"}, {"max_z": -1}],
)
def test_bad_filters(options):
    with pytest.raises(lonsdale.LonsdaleError, match="--" + next(iter(options)).replace("_", "-")):
        lonsdale.select(diamond(), **options)
