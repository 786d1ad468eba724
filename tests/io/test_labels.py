import csv

import openpyxl
import pytest
from samples import diamond

import lonsdale
from lonsdale.io.table_writing import format_csv
from lonsdale.io.tables import read_table

IDS = ["007", "1e5", "NaN", "é"]
CLEAN = "id,energy,note\n007,-1234.5,a\n1e5,0.25,b\nNaN,,c\né,3,d\n"
COLUMNS = {"energy": [-1234.5, 0.25, None, 3.0], "note": list("abcd")}


def table(tmp_path, content):
    (tmp_path / "t.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_table(tmp_path / "t.csv")


def named(*ids):
    structures = [diamond() for _ in ids]
    for atoms, name in zip(structures, ids, strict=True):
        atoms.info = {"id": name}
    return structures


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        CLEAN.replace(",", "\t").encode("utf-16"),
        CLEAN.replace(",", ";").replace(".", ",").encode("cp1252"),
        CLEAN.replace(",", ";").replace(".", ",").replace("1234", "1.234"),
        CLEAN.replace("-1234.5", '"-1,234.5"').replace(",,", ",N/A,"),
        CLEAN.replace("-1234", "−1 234"),
        "Lattice energies, by id\n\n,,\n"
        + CLEAN.replace("id", "ID").replace("\n", "\r\n,,\r\n")
        + "Source: us\n",
        "sep=|\n" + CLEAN.replace(",", " | "),
        CLEAN.encode("utf-8-sig"),
        CLEAN.replace("note\n", "note\n,kJ/mol,\n").replace("-1", "−1"),
    ],
)
def test_tables_as_people_save_them(content, tmp_path):
    result = table(tmp_path, content)
    assert (result.ids, result.columns) == (IDS, COLUMNS)


def test_a_workbook(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Notes only"])
    sheet = book.create_sheet()
    for row in [
        ["Title"],
        [],
        [None, "Id", "energy"],
        [None, "007", 1.5],
        [None, 12, "2,5"],
        [],
        [None, "NaN", 3],
    ]:
        sheet.append(row)
    book.save(tmp_path / "t.xlsx")
    result = read_table(tmp_path / "t.xlsx")
    assert (result.ids, result.columns) == (["007", "12", "NaN"], {"energy": [1.5, 2.5, 3.0]})


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("id;x\na;1,234\nb;2,500\n", "line 2: is the comma in 1,234"),
        ("id,x\na,1,5\n", "line 2 has more cells"),
        ("id,x\na,1.5\nb,2.5\nc,3.o\n", "line 4: '3.o' is not a number"),
        ("id;x\na;1.5\nb;2,5\n", "not a number like the others"),
        ("name,x\na,1\n", "no header row"),
        ("id,x,X\na,1,2\n", "two columns"),
        ("id,x,y\n,1,2\n", "no id"),
        ("", "no header row"),
        (b"PK\x03\x04 cut", "damaged"),
    ],
)
def test_what_is_ambiguous_or_broken_is_named(content, words, tmp_path):
    with pytest.raises(lonsdale.LonsdaleError, match=rf"t\.csv: .*{words}"):
        table(tmp_path, content)


def test_the_join_names_what_found_no_partner(tmp_path, caplog):
    (tmp_path / "t.csv").write_text("id,x\n007,1\n7,2\nABEBUF,3\nspare,4\n")
    structures = lonsdale.read(named("7", "007", "abebuf.cif", "bare"), labels=tmp_path / "t.csv")
    assert [atoms.info.get("x") for atoms in structures] == [2, 1, 3, None]
    assert "no row for: bare" in caplog.text
    assert "no structure: spare" in caplog.text


@pytest.mark.parametrize(
    ("content", "ids", "words"),
    [
        ("id,x\na,1\nb,2\na,3\n", ["a"], r"repeated ids: a \(lines 2 and 4\)"),
        ("id,x\na,1\n", ["a.cif", "a.res"], "both match"),
        ("id,x\nAb,1\naB,2\n", ["ab"], "may be Ab or aB"),
        ("id,x\na,1\n", ["b"], "no id matches"),
    ],
)
def test_a_join_never_guesses(content, ids, words, tmp_path):
    (tmp_path / "t.csv").write_text(content)
    with pytest.raises(lonsdale.LonsdaleError, match=words):
        lonsdale.convert(named(*ids), tmp_path / "out.extxyz", labels=tmp_path / "t.csv")
    assert not (tmp_path / "out.extxyz").exists()


def test_an_id_never_becomes_a_formula(tmp_path):
    ids = ["=1+1", "-x", "@a", "'=b", "plain"]
    text = format_csv(["id", "x"], [{"id": name, "x": -1.5} for name in ids])
    assert [row[0][0] for row in csv.reader(text.splitlines())] == list("i''''p")
    assert table(tmp_path, text)[::2] == (ids, {"x": [-1.5] * 5})


def test_uncertainties_and_per_cent(tmp_path):
    assert table(tmp_path, "id,a,R\nx,1.5(2),3.2%\ny,-2(1),10 %\n").columns == {
        "a": [1.5, -2],
        "R": [0.032, 0.1],
    }


def test_a_label_named_as_a_key_of_the_format_changes_no_cell(tmp_path):
    (tmp_path / "t.csv").write_text("id,Lattice,occupancy\nx,-100.5,0.4\n")
    lonsdale.convert(named("x"), tmp_path / "a.extxyz", labels=tmp_path / "t.csv")
    (atoms,) = lonsdale.read(tmp_path / "a.extxyz")
    assert atoms.cell[:] == pytest.approx(diamond().cell[:])
    assert (atoms.info["stated_Lattice"], atoms.info["occupancy"]) == (-100.5, 0.4)
