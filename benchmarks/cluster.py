"""What a search on Dask costs its driver and scheduler, which bounds the cores that they can feed.

    python benchmarks/cluster.py METHOD

The scheduler and one worker run as processes on this machine. Start-up and the final tables are left out.
"""

import subprocess
import sys
import tempfile

import numpy as np
import psutil
from distributed import Client

import lonsdale


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        file, marks = f"{folder}/scheduler.json", []
        common = f"--host 127.0.0.1 --no-dashboard --dashboard-address 127.0.0.1:0 --scheduler-file {file}"
        started = [
            psutil.Popen(
                [sys.executable, "-m", "dask", *f"{words} {common}".split()], stderr=subprocess.DEVNULL
            )
            for words in ("scheduler --port 0", "worker --nthreads 1 --no-nanny")
        ]

        def mark(share: float = 0, candidates: int = 0) -> None:
            marks.append([sum(process.cpu_times()[:2]) for process in (psutil.Process(), *started)])

        try:
            Client(scheduler_file=file).close()  # waits for the file
            lonsdale.search("C", f"{folder}/warm", scheduler=file, generations=6, seed=1)
            mark()
            options = {"method": sys.argv[1], "population": 1000, "generations": 12, "seed": 0}
            lonsdale.search("C", f"{folder}/run", scheduler=file, progress=mark, **options)
        finally:
            for process in started:
                process.terminate()
    driver, scheduler, worker = 12_000 / np.subtract(marks[-1], marks[0])
    print(f"candidates a CPU second: driver {driver:.0f}, scheduler {scheduler:.0f}, worker {worker:.0f}")
    print(f"so it can feed about {min(driver, scheduler) / worker:.0f} cores")


if __name__ == "__main__":
    main()
