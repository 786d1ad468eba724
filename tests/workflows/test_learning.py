import csv
import json
import subprocess
import sys

import ase.io
import numpy as np
import pytest
from ase.build import bulk, molecule
from ase.calculators.emt import EMT
from samples import cmcm_c24, diamond, disguised, graphite, rattled
from scipy import sparse
from sklearn.linear_model import Ridge
from sklearn.model_selection import GroupKFold, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import lonsdale
from lonsdale import BatchError, LonsdaleError
from lonsdale.descriptors import SFCM, LocalEnvironments, VoronoiStatistics
from lonsdale.learning import LSI, Forest, Model, PearsonSelection, load_model


def alloy(seed):
    rng = np.random.default_rng(seed)
    atoms = bulk("Cu", a=rng.uniform(3.7, 4.0), cubic=True).repeat((1, 1, rng.integers(1, 4)))
    atoms.symbols = rng.choice(["Cu", "Au"], len(atoms))
    atoms = rattled(atoms, 0.05, seed)
    energy = EMT().get_potential_energy(atoms) - 900 * (atoms.numbers == 79).sum() - 400 * len(atoms)
    atoms.info = {
        "id": f"{seed:03}",
        "total_eV": energy,
        "pressure": -EMT().get_stress(atoms)[:3].mean() * 160,
    }
    return atoms


@pytest.fixture(scope="module")
def alloys():
    return [alloy(seed) for seed in range(100)]


@pytest.fixture(scope="module")
def trained(alloys, tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "alloys.model"
    return path, lonsdale.train(alloys, path, target="TOTAL_ev,pressure")


def test_the_default_beats_the_baselines_and_scales_a_total_with_the_cell(trained):
    path, training = trained
    assert training.model.extents_ == ["cell", "intensive"]
    for errors in training.errors.values():
        assert errors["model"].mae < 0.3 * min(
            errors[name].mae for name in ("mean", "element counts", "density")
        )
    new = alloy(500)
    small, large = lonsdale.predict([new, disguised(new, 0).repeat(3)], model=path)
    factor = len(disguised(new, 0)) * 27 / len(new)
    assert (
        small["total_eV"] == pytest.approx(new.info["total_eV"], abs=3 * small["total_eV_std"])
        and small["total_eV_std"] < 0.5
    )
    assert (large["total_eV"] / factor, large["pressure"]) == pytest.approx(
        (small["total_eV"], small["pressure"]), abs=0.01
    )


@pytest.mark.parametrize("name", ["total_eV", "Etot", "y"])
def test_a_total_is_known_where_each_composition_has_one_size(name, caplog):
    rows = [
        rattled(bulk(symbol, cubic=True).repeat((1, 1, size)), 0.05, seed)
        for symbol, size in (("Cu", 1), ("Au", 2))
        for seed in range(12)
    ]
    for atoms in rows:
        atoms.info[name] = EMT().get_potential_energy(atoms) - 30 * atoms.numbers.sum()
    training = lonsdale.train(rows, target=name)
    assert "same formula" in training.errors[name]
    small, large = lonsdale.predict([rows[0], rows[0].repeat((3, 1, 1))], model=training.model)
    assert large[name] == pytest.approx(3 * small[name]) and "could only guess" in caplog.text
    # Among packings of one composition, size does not win.
    (best,) = lonsdale.screen(
        [rattled(rows[0], 0.1).repeat(2), bulk("Cu")], model=training.model, top=1, lowest=True
    )
    assert len(best) == 1


def test_an_input_is_never_the_output_and_a_forest_doubts_what_is_strange(alloys, tmp_path):
    lonsdale.convert(alloys[:30], path := tmp_path / "in.extxyz")
    with pytest.raises(LonsdaleError, match="one of the inputs"):
        lonsdale.train(path, path, target="pressure", overwrite=True)
    model = lonsdale.train(path, target="pressure", learner="forest").model
    usual, strange = model.predict([alloys[40], bulk("Cu", a=5.5)], return_std=True)[1]
    assert strange > 5 * usual


def test_intervals_hold_on_new_rows_and_grow_far_from_them(trained):
    fresh = [alloy(seed) for seed in range(1000, 1150)]
    rows = lonsdale.predict(fresh, model=trained[0])
    inside = [
        abs(row["pressure"] - atoms.info["pressure"]) < 1.645 * row["pressure_std"]
        for row, atoms in zip(rows, fresh, strict=True)
    ]
    assert 0.8 < np.mean(inside) < 0.99
    (far,) = lonsdale.predict(bulk("CuAu", "rocksalt", 5.2), model=trained[0])
    assert far["pressure_std"] > 5 * np.median([row["pressure_std"] for row in rows])


@pytest.mark.parametrize(
    ("descriptor", "learner"),
    [(None, None), (None, "forest"), (None, "svr"), (None, "dnn"), ("sfc-m2", None), ("SFC_M3", "gp")],
)
def test_every_pipeline_survives_its_file_and_cannot_learn_shuffled_labels(
    alloys, tmp_path, descriptor, learner
):
    shuffled = [atoms.copy() for atoms in alloys[:60]]
    for atoms, other in zip(shuffled, np.random.default_rng(0).permutation(60), strict=True):
        atoms.info["pressure"] = alloys[other].info["pressure"]
    training = lonsdale.train(
        shuffled, tmp_path / "m", target="pressure", descriptor=descriptor, learner=learner, folds=3
    )
    errors = training.errors["pressure"]
    assert errors["model"].rmse > 0.95 * errors["mean"].rmse
    expected = np.array(training.model.predict(alloys[60:70], return_std=True))
    assert np.array(load_model(tmp_path / "m").predict(alloys[60:70], return_std=True)) == pytest.approx(
        expected
    )
    page = (tmp_path / "m.html").read_text()
    assert (
        "Parity" in page
        and "Distributions" in page
        and ("Error against k" in page) == ("Singular values" in page) == bool(descriptor)
    )


def test_duplicates_and_groups_stay_in_one_fold(alloys):
    copies = [disguised(atoms, 1) for atoms in alloys[:20]]
    for atoms, original in zip(copies, alloys, strict=False):
        atoms.info = dict(original.info)
    rows = [atoms.copy() for atoms in (*alloys[:40], *copies)]
    for index, atoms in enumerate(rows):
        atoms.info["family"] = index // 2
    training = lonsdale.train(rows, target="pressure", group="Family", learner="svr", holdout=True)
    folds = training.folds
    assert (
        training.n_duplicates == 20 and (folds[:20] == folds[40:]).all() and (folds[::2] == folds[1::2]).all()
    )
    assert set(folds) == {-1, 0, 1, 2, 3, 4}
    held = folds == -1
    errors = training.model.predict([rows[i] for i in np.flatnonzero(held)]) - training.labels[held, 0]
    assert training.holdout_errors["pressure"]["model"].mae == pytest.approx(abs(errors).mean())


@pytest.mark.parametrize(
    "estimator",
    [
        Model(),
        make_pipeline(LocalEnvironments(), Ridge(0.1, solver="svd")),
        make_pipeline(VoronoiStatistics(), PearsonSelection(), Forest(30)),
        make_pipeline(SFCM("m1", radius=15), LSI(10), StandardScaler(), Ridge()),
    ],
)
def test_scikit_learn_drives_them(alloys, estimator):
    labels = [atoms.get_masses().sum() / atoms.get_volume() for atoms in alloys]
    scores = cross_validate(
        estimator, alloys, labels, groups=np.arange(100) // 2, cv=GroupKFold(3), error_score="raise"
    )
    assert scores["test_score"].mean() > 0.3


def test_unusable_rows_are_named_and_the_rest_are_learnt(alloys):
    rows = [atoms.copy() for atoms in alloys[:15]] + [bulk("Ni")]
    rows[0].info["pressure"], rows[1].info["pressure"], rows[2].info["pressure"] = (
        "n/a",
        float("nan"),
        np.ones(3),
    )
    with pytest.raises(
        BatchError, match=r"(?s)000: its pressure is 'n/a'.*001.*002.*3 numbers.*16: it has no pressure"
    ) as caught:
        lonsdale.train(rows, target="pressure")
    assert len(caught.value.result.ids) == 12
    with pytest.raises(BatchError, match="never saw Ni; it was trained on Cu, Au"):
        lonsdale.predict(rows, model=caught.value.result.model)


@pytest.mark.parametrize(
    ("count", "options", "message"),
    [
        (9, {}, "only 9 structures"),
        (
            20,
            {"target": "gap"},
            "--target gap: no structure has that key. Their keys are: one, pressure, total_eV",
        ),
        (20, {"target": "one"}, "it is constant"),
        (20, {"group": "one"}, "leave 1 independent sets"),
        (20, {"learner": "xgboost"}, "choose among gp, forest"),
        (20, {"k": 5}, "with an SFC-M descriptor"),
        (20, {"descriptor": "sfc-m1", "k": 30}, "--k 30"),
        (20, {"tune": 5}, "gp tunes itself"),
        (20, {"descriptor": SFCM(lambda atoms: atoms.numbers, 10), "learner": "svr"}, "cannot be saved"),
    ],
)
def test_training_that_cannot_work_is_refused(alloys, tmp_path, count, options, message):
    rows = [atoms.copy() for atoms in alloys[:count]]
    for atoms in rows:
        atoms.info["one"] = 1.5
    with pytest.raises(LonsdaleError, match=message):
        lonsdale.train(rows, tmp_path / "m", **{"target": "pressure"} | options)
    assert not list(tmp_path.iterdir())


def test_a_bad_model_file_is_refused_and_runs_nothing(trained, tmp_path):
    content, arrays = trained[0].read_bytes(), dict(np.load(trained[0]))
    document = arrays["document"].tobytes()

    class Trap:
        def __reduce__(self):
            return (tmp_path / "ran").touch, ()

    def archive(**changes):
        np.savez(tmp_path / "m.npz", **arrays | changes)
        return (tmp_path / "m.npz").read_bytes()

    middle = len(content) // 2
    cases = {
        b"": "damaged",
        content[:middle]: "damaged",
        content[:middle] + b"\0\1\2\3" + content[middle + 4 :]: "damaged",
        archive(array0=np.array([Trap()])): "damaged",
        archive(
            document=np.frombuffer(document.replace(b'"GaussianProcess"', b'"os.system"'), np.uint8)
        ): "damaged",
        archive(
            document=np.frombuffer(
                json.dumps(json.loads(document) | {"lonsdale_model": 2}).encode(), np.uint8
            )
        ): "newer Lonsdale",
    }
    for damaged, message in cases.items():
        (tmp_path / "m").write_bytes(damaged)
        with pytest.raises(LonsdaleError, match=message):
            lonsdale.predict(diamond(), model=tmp_path / "m")
    assert not (tmp_path / "ran").exists()


def test_screening_ranks_and_keeps_the_labels(trained, tmp_path):
    fresh = [alloy(seed) for seed in range(200, 240)]
    lonsdale.screen(fresh, tmp_path / "best.extxyz", model=trained[0], target="Pressure", highest=True)
    best = lonsdale.read(tmp_path / "best.extxyz")
    truly = sorted(fresh, key=lambda atoms: -atoms.info["pressure"])
    assert [atoms.info["rank"] for atoms in best] == [1, 2, 3, 4, 5, 6] and "rank" not in fresh[0].info
    assert len({atoms.info["id"] for atoms in best} & {atoms.info["id"] for atoms in truly[:6]}) >= 5
    assert best[0].info["predicted_pressure"] == pytest.approx(best[0].info["pressure"], rel=0.3)
    for options, message in (
        ({}, "--lowest or --highest"),
        ({"lowest": True}, "give --target"),
        ({"lowest": True, "top": 0.15}, "--top 0.15"),
    ):
        with pytest.raises(LonsdaleError, match=message):
            lonsdale.screen(fresh, model=trained[0], **options)


def test_features_are_written_with_their_ids_and_molecules_work(tmp_path):
    ase.io.write(tmp_path / "water.xyz", molecule("H2O"))
    files = [diamond(), tmp_path / "water.xyz"]
    lonsdale.featurize(files, tmp_path / "f.npz", descriptor="sfc-m3")
    assert (sparse.load_npz(tmp_path / "f.npz") != SFCM().transform([diamond(), molecule("H2O")])).nnz == 0
    assert np.load(tmp_path / "f.npz")["ids"].tolist() == ["1", "water.xyz"]
    with pytest.raises(BatchError, match=r"water\.xyz: it is not periodic"):
        lonsdale.featurize(files, tmp_path / "f.csv", descriptor="voronoi")
    with (tmp_path / "f.csv").open() as stream:
        (row,) = csv.DictReader(stream)
    assert float(row["density_g_cm3"]) == pytest.approx(3.516, abs=0.001)


def test_the_built_in_model_knows_carbon_s_moduli():
    stiff, unseen, layered = lonsdale.predict([diamond(), cmcm_c24(), graphite()])
    keys = [f"{name}_modulus_GPa" for name in ("bulk", "shear", "youngs")]
    assert [stiff[key] for key in keys] == pytest.approx([434, 518, 1111], rel=0.07)  # PBE
    assert [unseen[key] for key in keys] == pytest.approx([378, 379, 852], rel=0.1)
    assert layered[keys[2] + "_std"] > 1.3 * unseen[keys[2] + "_std"]
    with pytest.raises(BatchError, match="carbon only"):
        lonsdale.predict(bulk("Si"))


def test_the_carbon_paper_s_loop_runs_from_the_command_line(tmp_path):
    def run(line):
        done = subprocess.run(
            [sys.executable, "-m", "lonsdale", *line.split()],
            cwd=tmp_path,
            capture_output=True,
            text=True,
            check=False,
        )
        assert done.returncode == 0, done.stderr
        return done.stdout

    run("search C --atoms 4-16 --generations 15 --seed 1 --out first")
    run("verify first --out checked")
    printed = run(
        "train --target youngs_modulus_GPa poisson_ratio checked/structures.extxyz --learner forest --out forest.model"
    )
    assert (
        "element counts" in printed and load_model(tmp_path / "forest.model").heads_[0][1].n_estimators == 123
    )
    assert "predicted_youngs_modulus_GPa" in run(
        "search C --atoms 4-16 --generations 8 --seed 2 --model forest.model --method swarm --maximize youngs --out second"
    )
    with (tmp_path / "second/results.csv").open() as stream:
        rows = list(csv.DictReader(stream))
    predicted, own = (
        [float(row[prefix + "youngs_modulus_GPa"]) for row in rows] for prefix in ("predicted_", "")
    )
    assert (
        predicted == sorted(predicted, reverse=True)
        and predicted != own
        and np.corrcoef(predicted, own)[0, 1] > 0.7
    )
    assert float(rows[0]["poisson_ratio_std"]) > 0
    with pytest.raises(LonsdaleError, match="never saw Si"):
        lonsdale.search(
            "Si",
            tmp_path / "third",
            model=tmp_path / "forest.model",
            calculator="ase.calculators.lj:LennardJones",
        )
