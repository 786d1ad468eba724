import json
import os
import subprocess
import sys
import time

import ase.io
import pytest
from ase.build import bulk
from samples import diamond, rattled

COMMAND = [sys.executable, "-m", "lonsdale"]
SEARCH = ["search", "C", "--seed", "2", "--generations", "30", "--method", "swarm", "--out"]


def lonsdale(*arguments, **options):
    return subprocess.run(
        [*COMMAND, *map(str, arguments)], capture_output=True, text=True, check=False, **options
    )


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    folder = tmp_path_factory.mktemp("unbroken")
    done = lonsdale(*SEARCH, folder)
    assert done.returncode == 0
    assert "graphite" in done.stdout
    return (folder / "results.csv").read_bytes()


def test_a_killed_search_resumes(unbroken, tmp_path):
    process, log = subprocess.Popen([*COMMAND, *SEARCH, tmp_path]), tmp_path / "search.db-wal"
    while process.poll() is None and not (log.exists() and log.stat().st_size > 500_000):
        time.sleep(0.005)
    process.kill()
    assert process.wait() != 0
    assert lonsdale(*SEARCH, tmp_path).returncode == 0
    assert (tmp_path / "results.csv").read_bytes() == unbroken


def test_a_search_that_ran_out_of_room_resumes(unbroken, tmp_path):
    resource = pytest.importorskip("resource")
    full = lonsdale(
        *SEARCH, tmp_path, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (900_000,) * 2)
    )
    assert full.returncode == 1
    assert "the same command resumes" in full.stderr
    assert lonsdale(*SEARCH, tmp_path).returncode == 0
    assert (tmp_path / "results.csv").read_bytes() == unbroken


def test_a_first_run_says_that_it_compiles_and_ends_as_a_later_one(unbroken, tmp_path):
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
    first, later = (lonsdale(*SEARCH, tmp_path / name, env=environment) for name in ("first", "later"))
    assert "Compiling" in first.stderr
    assert "Compiling" not in later.stderr
    assert (tmp_path / "first/results.csv").read_bytes() == unbroken


def test_narrower_vectors_give_the_same_energy(tmp_path):
    ase.io.write(tmp_path / "in.extxyz", rattled(diamond().repeat(2), 0.1))
    enthalpies = []
    for name, processor in ("own", {}), ("generic", {"NUMBA_CPU_NAME": "generic"}):
        lonsdale(
            "relax", tmp_path / "in.extxyz", "--out", tmp_path / f"{name}.extxyz", env=os.environ | processor
        )
        enthalpies.append(ase.io.read(tmp_path / f"{name}.extxyz").info["enthalpy_eV_atom"])
    assert enthalpies[0] == pytest.approx(enthalpies[1], abs=1e-5)


@pytest.mark.parametrize(
    "options",
    [["--minimize", "density", "--maximize", "bulk"], ["--maximize", "bulk", "--minimize", "density"]],
)
def test_the_first_objective_typed_sorts(options, tmp_path):
    lonsdale("search", "C", "--generations", 1, "--population", 5, "--out", tmp_path, *options)
    assert (
        json.loads((tmp_path / "summary.json").read_text())["settings"]["objectives"][0]["name"] == options[1]
    )


@pytest.mark.parametrize(
    "arguments",
    [["search", "Xx"], ["search", "C", "--seed", "x"], ["relax", "missing.cif"], ["search", "C", "--colour"]],
)
def test_a_mistake_is_one_line(arguments, tmp_path):
    done = lonsdale(*arguments, "--out", tmp_path / "out.extxyz")
    assert done.returncode != 0
    assert done.stderr.startswith("error: ")
    assert done.stderr.count("\n") == 1
    assert not list(tmp_path.iterdir())


def test_a_batch_names_its_bad_structures_and_does_the_rest(tmp_path):
    ase.io.write(tmp_path / "in.extxyz", [diamond(), bulk("Si"), rattled(diamond())])
    done = lonsdale("relax", tmp_path / "in.extxyz", "--out", tmp_path / "out.extxyz")
    assert done.returncode == 1
    assert "in.extxyz:2" in done.stderr
    assert [a.info["id"] for a in ase.io.read(tmp_path / "out.extxyz", ":")] == ["in.extxyz:1", "in.extxyz:3"]
    assert "exists" in lonsdale("relax", tmp_path / "in.extxyz", "--out", tmp_path / "out.extxyz").stderr


def test_info_gives_valid_json_beside_a_bad_file(tmp_path):
    ase.io.write(tmp_path / "good.cif", diamond())
    (tmp_path / "bad.xyz").write_text("1\n\nC 0 0 0\n")
    done = lonsdale("info", tmp_path, "--json")
    assert done.returncode == 1
    assert [(row["id"], row["space_group"]) for row in json.loads(done.stdout)] == [("good.cif", 227)]
    assert done.stderr.startswith(f"error: {tmp_path / 'bad.xyz'}: it has no cell")


def test_select_prints_reasons_that_a_spreadsheet_cannot_run(tmp_path):
    silicon = bulk("Si")
    silicon.info["id"] = "=1+1"
    ase.io.write(tmp_path / "in.extxyz", [diamond(), silicon])
    done = lonsdale("select", tmp_path / "in.extxyz", "--elements", "C", "--out", tmp_path / "out.cif")
    assert (done.returncode, done.stdout) == (0, "id,removed_by,reasons\n'=1+1,elements,elements: has Si\n")
    assert len(ase.io.read(tmp_path / "out.cif")) == 8
