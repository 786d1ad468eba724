"""Give graphite's stackings their labels, and change all else as little as can be.

    python training/polish_graphite.py TRAIN.extxyz POTENTIAL OUT

They differ by a few meV/atom, which gradient descent does not resolve. So the radial functions and the
output weights get one least-squares step, with the potential's own answers as the other frames' labels.
"""

import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
from label_anchors import sheets

import lonsdale
from lonsdale.arrays import Floats
from lonsdale.engines.frames import Frame, labelled
from lonsdale.engines.nep.engine import NepEngine
from lonsdale.engines.nep.model import NepModel, format_model

_STEP = 0.01
# What counts as one unit of error, in energy (eV/atom), force (eV/Å) and virial (eV/atom).
_GRAPHITE, _OTHERS = (1e-4, 1e-3, 4e-3), (3e-3, 0.05, 0.03)


def rows_of(frame: Frame, units: tuple[float, float, float]) -> Floats:
    size = len(frame.forces)
    # Graphite's stress along the sheets is left to the fit.
    virial = frame.virial[2] if units is _GRAPHITE else frame.virial.ravel()
    parts = [frame.energy / size], frame.forces[:4].ravel(), virial / size
    return np.concatenate([np.divide(part, unit) for part, unit in zip(parts, units, strict=True)])


def moved(model: NepModel, change: Floats) -> NepModel:
    radial, outputs = np.split(change, [model.radial.size])
    return replace(
        model,
        radial=model.radial + radial.reshape(model.radial.shape),
        output_weights=model.output_weights + outputs,
    )


def main() -> None:
    structures, model = lonsdale.read(sys.argv[1], check=False), NepEngine(Path(sys.argv[2])).model
    frames = [
        (atoms.info["source"], Frame.from_atoms(atoms))
        for atoms in structures
        if atoms.info["id"].endswith("-0")
    ]
    stacks = [f for source, f in frames if source == "graphite" and 6.7 < f.crystal.lattice[2, 2] < 8.9]
    others = [f for source, f in frames if source != "graphite" and len(f.forces) <= 12][::8]
    others += [f for source, f in frames if source == "diamond"]
    rng = np.random.default_rng(0)
    others += [stacks[0]._replace(crystal=sheets(3.7, 1).rattled(rng, 0.05)) for _ in range(10)]

    def answers(trial: NepModel) -> Floats:
        engine = NepEngine(trial)
        groups = (stacks, _GRAPHITE), (others, _OTHERS)
        return np.concatenate(
            [rows_of(labelled(engine, f.crystal), units) for group, units in groups for f in group]
        )

    now, wanted = answers(model), np.concatenate([rows_of(frame, _GRAPHITE) for frame in stacks])
    goal, size = np.append(wanted, now[len(wanted) :]), model.radial.size + model.output_weights.size
    slopes = np.array([answers(moved(model, _STEP * unit / 10)) - now for unit in np.eye(size)]).T / (
        _STEP / 10
    )
    damped = np.vstack([slopes, np.eye(size) / _STEP])
    for _ in range(3):
        model = moved(model, np.linalg.lstsq(damped, np.append(goal - now, np.zeros(size)), rcond=None)[0])
        now = answers(model)
        print(
            "RMS in those units: graphite",
            *(f"{np.sqrt(np.mean(p**2)):.2f}" for p in np.split(now - goal, [len(wanted)])),
        )
    Path(sys.argv[3]).write_text(format_model(model, [frame.crystal for _, frame in frames]))


if __name__ == "__main__":
    main()
