"""Runs pw.x, a few at a time, and keeps every finished calculation."""

import hashlib
import json
import os
import re
import shutil
import subprocess
import tempfile
import threading
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from lonsdale.engines.espresso.documents import Answer, Keywords, Request, Unconverged, read_answer
from lonsdale.engines.espresso.installation import Installation
from lonsdale.errors import LonsdaleError
from lonsdale.io.files import write_text

SPARE_BANDS = 2
_FORMAT = 1
_GENTLE: Keywords = {"mixing_beta": 0.2, "electron_maxstep": 250, "diagonalization": "cg"}


class Runner:
    """``folder`` gets a JSON file for each finished calculation, named by a hash of its input."""

    def __init__(
        self, installation: Installation, folder: Path, slots: int, on_finish: Callable[[], object]
    ) -> None:
        self.installation, self.folder, self.slots = installation, folder, slots
        self.used = set[tuple[str, str]]()  # versions and pseudopotentials, each after its kind
        self._on_finish, self._free = on_finish, threading.Semaphore(slots)
        self._running: set[subprocess.Popen[bytes]] = set()
        self._lock, self._stopped = threading.Lock(), False

    def __reduce__(self) -> tuple[Any, ...]:
        """A cluster's worker runs one calculation for each task, in the same folder."""
        return Runner, (self.installation, self.folder.resolve(), self.slots, int)

    def stop(self) -> None:
        """End what runs, and start nothing more."""
        with self._lock:
            self._stopped = True
            for process in self._running:
                process.terminate()

    def run(self, *steps: Request) -> Answer:
        """The answer of the last step. Each starts from the density that the one before left."""
        text = "".join(step.text() for step in steps)
        digests = "".join(pseudo.digest for pseudo in steps[0].pseudopotentials.values())
        path = self.folder / f"{hashlib.sha256((text + digests).encode()).hexdigest()[:20]}.json"
        if (answer := _kept(path)) is None:
            with self._free:
                try:
                    answer = self._run_in_scratch(steps, path)
                except Unconverged:
                    answer = self._run_in_scratch([step.changed(**_GENTLE) for step in steps], path)
            record = {"format": _FORMAT, "input": text, "answer": answer._asdict()}
            write_text(path, json.dumps(record, default=lambda array: array.tolist()))
            for failure in self.folder.glob(f"{path.stem}.failed.*"):
                failure.unlink(missing_ok=True)
        self.used.add(("pw.x version", answer.version))
        self.used.update(("pseudopotentials", pseudo.name) for pseudo in steps[0].pseudopotentials.values())
        self._on_finish()
        return answer

    def _run_in_scratch(self, steps: Sequence[Request], path: Path) -> Answer:
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
            # Not in the system's temporary folder, which a cluster's other nodes cannot see.
            with tempfile.TemporaryDirectory(prefix="running-", dir=self.folder) as scratch:
                for pseudo in steps[0].pseudopotentials.values():
                    Path(scratch, pseudo.name).write_bytes(pseudo.content)
                try:
                    return [self._run_step(step, Path(scratch)) for step in steps][-1]
                except LonsdaleError as error:
                    if not self._stopped:
                        shutil.copy(Path(scratch, "pw.in"), path.with_suffix(".failed.in"))
                        log = shutil.copy(Path(scratch, "pw.out"), path.with_suffix(".failed.out"))
                        error.args = (f"{error} (see {log})",)
                    raise
        except OSError as error:
            raise LonsdaleError(f"cannot run pw.x in {self.folder}: {error}") from None

    def _run_step(self, step: Request, scratch: Path) -> Answer:
        (scratch / "pw.in").write_text(step.text())
        environment = {"OMP_NUM_THREADS": "1"}
        if not self.installation.is_launched:  # else Open MPI spends a second looking for a network
            environment |= {"OMPI_MCA_pml": "ob1", "OMPI_MCA_btl": "self,vader"}
        with (scratch / "pw.out").open("wb") as output, self._lock:
            if self._stopped:
                raise LonsdaleError("stopped")
            process = subprocess.Popen(
                [*self.installation.command, "-in", "pw.in"],
                cwd=scratch,
                env=environment | os.environ,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=subprocess.STDOUT,
            )
            self._running.add(process)
        status = process.wait()
        with self._lock:
            self._running.discard(process)
        log = (scratch / "pw.out").read_text(errors="replace")
        if "convergence NOT achieved" in log:
            raise Unconverged
        if complaint := re.search(r"Error in routine (.*?)%%%%", log, re.DOTALL):
            raise LonsdaleError(f"pw.x stopped in {' '.join(complaint[1].split())}")
        if status:
            raise LonsdaleError(f"pw.x crashed, with exit status {status}")
        # The top bands converge last, and some are there only to shield those below.
        lagging = max(map(int, re.findall(r"(\d+) eigenvalues not converged", log)), default=0)
        if step.keywords["calculation"] == "bands" and lagging > SPARE_BANDS:
            raise Unconverged
        return read_answer(scratch, step)


def _kept(path: Path) -> Answer | None:
    """A damaged record is calculated again."""
    try:
        values = json.loads(path.read_text())["answer"]
        return Answer(**{key: np.array(v) if isinstance(v, list) else v for key, v in values.items()})  # type: ignore[arg-type]
    except (OSError, ValueError, KeyError, TypeError):
        return None
