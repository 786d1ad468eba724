"""On a real `dask scheduler` and `dask worker`, on this machine."""

import os
import socket
import subprocess
import sys
from pathlib import Path

import pytest
from ase.build import bulk, molecule
from samples import diamond, lonsdaleite

import lonsdale

distributed = pytest.importorskip("distributed")
SMALL = {"atoms": "1-16", "population": 30, "generations": 16, "seed": 3}


@pytest.fixture
def cluster(tmp_path):
    """The scheduler's file, and a function that starts a worker."""
    file, processes = tmp_path / "scheduler.json", []

    def start(*words):
        command = [sys.executable, "-m", "dask", *words, "--host", "127.0.0.1", "--no-dashboard"]
        command += ["--dashboard-address", "127.0.0.1:0", "--scheduler-file", file]
        environment = os.environ | {
            "PYTHONPATH": os.pathsep.join([str(Path(__file__).parents[1]), *sys.path])
        }
        processes.append(subprocess.Popen(command, env=environment, cwd=tmp_path, stderr=subprocess.DEVNULL))
        return processes[-1]

    def workers(count, *options):
        started = [start("worker", "--nthreads", "1", *options) for _ in range(count)]
        with distributed.Client(scheduler_file=file) as client:
            client.wait_for_workers(count, timeout=120)
        return started

    start("scheduler", "--port", "0")
    yield str(file), workers
    for process in processes[::-1]:
        process.terminate()
        process.wait(60)


def test_a_killed_worker_changes_nothing(cluster, tmp_path):
    scheduler, workers = cluster
    lonsdale.search("C", tmp_path / "threads", **SMALL)
    victim, _ = workers(2, "--no-nanny")

    def kill(share, candidates):
        if share >= 0.4:
            victim.kill()

    lonsdale.search("C", tmp_path / "dask", scheduler=scheduler, progress=kill, **SMALL)
    assert victim.wait(5) == -9
    assert (tmp_path / "dask/results.csv").read_bytes() == (tmp_path / "threads/results.csv").read_bytes()

    crystals = [diamond(), lonsdaleite()]
    there, here = (
        lonsdale.verify(crystals, tmp_path / name, scheduler=s) for name, s in [("a", scheduler), ("b", None)]
    )
    assert [result.row for result in there] == [result.row for result in here]
    assert len(list((tmp_path / "a/plots").iterdir())) == 4
    methane = molecule("CH4", vacuum=1.5, pbc=True)
    there, here = (
        lonsdale.label(methane, energy="mbd", multipoles="gfn2", scheduler=s) for s in (scheduler, None)
    )
    assert there[0].info["mbd_energy_eV"] == here[0].info["mbd_energy_eV"] < 0


def test_work_that_kills_every_worker_is_lost_alone(cluster):
    scheduler, workers = cluster
    workers(1, "--nanny")
    three = bulk("Cu", "hcp", 2.5).repeat((2, 1, 1))[:3]
    with pytest.raises(lonsdale.BatchError, match="killed every worker") as raised:
        lonsdale.verify([bulk("Cu"), three], calculator="calculators:Crashing", scheduler=scheduler)
    assert ["error" in result.row for result in raised.value.result] == [False, True]


def test_a_scheduler_that_is_not_there(tmp_path):
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        with pytest.raises(lonsdale.LonsdaleError, match="no Dask scheduler answers"):
            lonsdale.search("C", tmp_path / "run", scheduler=f"tcp://127.0.0.1:{unheard.getsockname()[1]}")
    assert not (tmp_path / "run").exists()
