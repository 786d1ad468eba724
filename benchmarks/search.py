"""Time whole `lonsdale search` processes beside a search built from PyXtal, ASE and nep-adapters.

    python benchmarks/search.py ../shared/peers/search_baseline.py C_2024_NEP4.txt

Targets: the paper's job in the CPU time of 30 baseline candidates and 500 MB; 300 times the
baseline's converged candidates a second; 1.8 times as fast on two workers; a start within 2 s.
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from processes import run_lonsdale


def search(options: str, **environment: str) -> dict[str, Any]:
    """The run's summary, with the process's wall and CPU seconds and peak megabytes."""
    with tempfile.TemporaryDirectory() as folder:
        usage = run_lonsdale(f"search C {options} --out {folder}", **environment)
        summary, table = (Path(folder, name).read_text() for name in ("summary.json", "results.csv"))
        return json.loads(summary) | usage | {"table": table}


def main() -> None:
    baseline_script, potential = sys.argv[1:]
    job = "--atoms 1-40 --maximize youngs --generations 50 --population 100 --seed"
    with tempfile.TemporaryDirectory() as cache:
        cold = search(f"{job} 1", NUMBA_CACHE_DIR=cache)
    print(f"first run: {cold['wall']:.1f} s, {cold['MB']:.0f} MB")
    search("--generations 1")
    print(f"start to finish with one candidate: {search('--generations 1 --population 1')['wall']:.2f} s")

    output = subprocess.check_output([sys.executable, baseline_script, potential, "--seconds", "60"])
    rate = json.loads(output)["converged_per_cpu_second"]
    print(f"baseline: {rate:.2f} converged a CPU second, so {30 / rate:.1f} s for 30")
    for seed in range(1, 6):
        run = search(f"{job} {seed}")
        found = all(f",{name}\n" in run["table"] for name in ("diamond", "lonsdaleite"))
        same = run["table"] == search(f"{job} {seed} --workers 1")["table"]
        print(
            f"job, seed {seed}: {run['cpu']:.1f} s CPU, {run['wall']:.1f} s wall, {run['MB']:.0f} MB, "
            f"{run['distinct']} distinct; diamond and lonsdaleite {found}; same on one worker {same}"
        )
    for name, engine in ("published", f"--potential {potential}"), ("built-in", ""):
        one, two = (
            search(f"--method random --generations 200 --seed 0 --workers {n} {engine}") for n in (1, 2)
        )
        speed = one["converged"] / one["cpu"]
        print(
            f"{name} potential: {speed:.0f} converged a CPU second, {speed / rate:.0f} times the baseline, "
            f"at {one['mean_primitive_atoms']} atoms; two workers {one['wall'] / two['wall']:.2f} times one"
        )


if __name__ == "__main__":
    main()
