"""Run the command as a user does, and measure the whole process."""

import os
import subprocess
import sys
import time

# A child's peak memory starts from its parent's, so a small process stands between.
_LAUNCHER = """
import os, subprocess, sys
child = subprocess.Popen(sys.argv[1:], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
_, status, usage = os.wait4(child.pid, 0)
print(usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)
sys.exit(bool(status))
"""


def run_lonsdale(arguments: str, **environment: str) -> dict[str, float]:
    """Wall and CPU seconds, and peak megabytes."""
    command = [sys.executable, "-S", "-c", _LAUNCHER, sys.executable, "-m", "lonsdale", *arguments.split()]
    start = time.perf_counter()
    cpu, megabytes = map(float, subprocess.check_output(command, env=os.environ | environment).split())
    return {"wall": time.perf_counter() - start, "cpu": cpu, "MB": megabytes}
