import re
import subprocess
import sys
from pathlib import Path

import pytest


def printed(name, *arguments):
    script = Path(__file__).parents[1] / "examples" / name
    return subprocess.run(
        [sys.executable, script, *map(str, arguments)], capture_output=True, text=True, check=True
    ).stdout


def numbers(text, start):
    """Those that follow it on its line."""
    return [float(number) for number in re.findall(r"\d[\d.e-]*", re.search(rf"(?m)^{start}(.*)", text)[1])]


def test_the_potential_comes_near_the_paper_s_cmcm_c24(tmp_path):
    text = printed("cmcm_c24.py", tmp_path, "--no-dft")
    for key in "c11_GPa", "c22_GPa", "c33_GPa", "hardness_GPa":
        paper, ours = numbers(text, key)
        assert ours == pytest.approx(paper, rel=0.08)
    assert numbers(text, "above_reference_eV_atom")[1] == pytest.approx(0.291, abs=0.025)  # PBE's, from pw.x


def test_the_carbon_paper_s_learning(tmp_path):
    text = printed("carbon_paper.py", tmp_path)
    assert (
        numbers(text, "CV-RMSE, gp")[2]
        < numbers(text, "CV-RMSE, forest")[2]
        < numbers(text, "CV-RMSE, mean")[2]
    )
    assert min(numbers(text, "Labels shuffled: forest's RMSE over the mean's")) > 0.93
    assert (tmp_path / "parity.svg").stat().st_size > 5000


def test_the_sfc_m_paper_s_tables(tmp_path):
    text = printed("sfc_paper.py", tmp_path, "--folds", 3)
    assert numbers(text, "element counts")[0] < 0.01 < numbers(text, "sfc-m3 ")[0] < numbers(text, "mean")[0]


def test_from_cifs_to_a_ranking(tmp_path):
    pytest.importorskip("tblite")
    text = printed("screening.py", tmp_path)
    assert numbers(text, "  model")[0] < numbers(text, "  mean")[0] and (tmp_path / "best.extxyz").exists()


def test_three_stiff_carbons_outside_the_catalogue(tmp_path):
    rows = [line.split() for line in printed("stiff_carbons.py", tmp_path, "--no-dft").splitlines()[1:]]
    assert len(rows) == 3 and all(float(row[-2]) > 700 for row in rows)
