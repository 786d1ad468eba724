import numpy as np
import pytest
from samples import arrays, diamond, disguised, graphite, lonsdaleite, rattled

import lonsdale
from lonsdale.crystal.known import name_of
from lonsdale.crystal.symmetry import standardize
from lonsdale.crystal.wyckoff import Sites, expand
from lonsdale.exploration.archive import Entry, distinct_findings
from lonsdale.exploration.draws import fill_with_draws
from lonsdale.exploration.examination import Finding, examine
from lonsdale.exploration.space import make_space
from lonsdale.optimizer.relaxation import goal_at, relax_batch, relax_one


def examined(engine, atoms):
    standard = standardize(arrays(atoms))
    start = relax_one(engine, standard.symmetry.orbits(standard.crystal), goal_at(0))
    return start.enthalpy, examine(engine, start.crystal, start.enthalpy, 0.0, 40)


def test_a_minimum_is_reported_in_its_conventional_cell(carbon):
    start = rattled(disguised(diamond(cubic=False), 0), 0.02)
    _, finding = examined(carbon, start)
    assert (finding.space_group, len(finding.crystal.numbers), name_of(finding.identity)) == (
        227,
        8,
        "diamond",
    )


def test_saddles_are_followed_down(carbon):
    sites = Sites.empty(100, 16)
    fill_with_draws(sites, make_space([{6: 1}], (4, 16), 0), np.arange(100))
    batch = expand(sites)
    enthalpies = relax_batch(carbon, batch, goal_at(0)).enthalpies

    def after_a_rattle(crystal):
        return lonsdale.relax(rattled(crystal.to_atoms(), 0.02))[0].info["enthalpy_eV_atom"]

    saddles = [i for i in range(100) if after_a_rattle(batch.crystal(i)) < enthalpies[i] - 0.05]
    outcomes = {i: examine(carbon, batch.crystal(i), enthalpies[i], 0.0, 40) for i in saddles}
    findings = {i: outcome for i, outcome in outcomes.items() if isinstance(outcome, Finding)}
    assert len(findings) > 10
    for index, finding in findings.items():
        assert finding.enthalpy < enthalpies[index] - 0.01
        assert after_a_rattle(finding.crystal) == pytest.approx(finding.enthalpy, abs=1e-3)


def test_the_archive_does_not_depend_on_the_order_of_discovery(carbon):
    crystals = [diamond(), graphite(), disguised(diamond(), 1), lonsdaleite(), disguised(graphite(), 2)]
    findings = [examined(carbon, atoms)[1] for atoms in crystals]
    assert all(isinstance(finding, Finding) for finding in findings)
    for order in (findings, findings[::-1]):
        entries = [Entry(number, f.enthalpy, f.identity, f) for number, f in enumerate(order)]
        names = [name_of(finding.identity) for finding in distinct_findings(entries).values()]
        assert names == ["graphite", "diamond", "lonsdaleite"]
