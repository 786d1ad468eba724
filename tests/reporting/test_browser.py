"""The reports, in a real Chromium."""

import ase.io
import numpy as np
import pytest
from samples import diamond, graphite, lonsdaleite, program, rattled

import lonsdale

playwright = pytest.importorskip("playwright.sync_api")
MARKUP = "</script><img src=x onerror=alert(1)><!--"


@pytest.fixture(scope="module")
def browser():
    flags = ["--enable-unsafe-swiftshader", "--disable-background-networking", "--disable-component-update"]
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=program("chromium"), args=flags)


@pytest.fixture
def opened(browser):
    page, faults = browser.new_page(offline=True, viewport={"width": 1400, "height": 1000}), []
    for event in "pageerror", "dialog":
        page.on(event, lambda fault: faults.append(fault))
    page.on("request", lambda request: request.url.startswith("http") and faults.append(request.url))

    def open_page(path):
        page.goto(path.as_uri())
        page.wait_for_selector("#viewer canvas")
        return page

    yield open_page
    assert faults == []
    page.close()


def cells(page, place):
    return page.locator(f"#rows tbody td:nth-child({place})").all_inner_texts()


def test_a_search_sorts_filters_shows_and_downloads(opened, tmp_path):
    run = lonsdale.search("C", tmp_path / "run", atoms="1-16", maximize="youngs", generations=6, seed=0)
    rows, page = [atoms.info for atoms in run.structures], opened(run.folder / "report.html")
    assert cells(page, 1) == [row["id"] for row in rows]
    page.click("#rows th:has-text('density')")
    assert list(map(float, cells(page, 5))) == sorted(row["density_g_cm3"] for row in rows)
    page.fill("#filter", "youngs > 800 n_atoms<=8")
    assert set(cells(page, 1)) == {
        r["id"] for r in rows if r["youngs_modulus_GPa"] > 800 and r["n_atoms"] <= 8
    }

    page.fill("#filter", "diamond")
    page.click("#rows tbody tr")
    playwright.expect(page.locator("#name")).to_contain_text("diamond")
    before = page.locator("#viewer").screenshot()
    page.fill("#filter", "LONSDALEITE")
    page.click("#rows tbody tr")
    playwright.expect(page.locator("#name")).to_contain_text("lonsdaleite")
    assert page.locator("#viewer").screenshot() != before
    with page.expect_download() as download:
        page.click("#cif")
    expected = next(atoms for atoms in run.structures if atoms.info["known_as"] == "lonsdaleite")
    assert ase.io.read(download.value.path(), format="cif").cell.cellpar() == pytest.approx(
        expected.cell.cellpar()
    )


def test_a_verification_keeps_users_text_as_text(opened, tmp_path):
    structures = [diamond(), graphite()]
    structures[0].info["id"] = MARKUP
    lonsdale.verify(structures, tmp_path, phonons=True)
    page = opened(tmp_path / "report.html")
    assert cells(page, 1)[0] == MARKUP and page.locator("img[src=x]").count() == 0
    assert page.locator("section > svg").count() == 6


def test_a_model_shows_its_worst_predictions_first(opened, tmp_path):
    structures = [
        rattled(make(), 0.01 * seed, seed) for seed in range(1, 16) for make in (diamond, lonsdaleite)
    ]
    for atoms in structures:
        atoms.info[MARKUP] = lonsdale.Calculator().get_potential_energy(atoms) / len(atoms)
    lonsdale.train(structures, tmp_path / "model", target=MARKUP, folds=3)
    page = opened(tmp_path / "model.html")
    errors = np.abs(list(map(float, cells(page, 5))))
    assert len(errors) == 30 and (np.diff(errors) <= 0).all()
