import numpy as np
import pytest
import spglib

from lonsdale.crystal.wyckoff import Sites, expand
from lonsdale.exploration.bench import Bench
from lonsdale.exploration.draws import has_room
from lonsdale.exploration.proposer import Lesson
from lonsdale.exploration.settings import Settings
from lonsdale.exploration.sources import Orders
from lonsdale.exploration.space import make_space
from lonsdale.exploration.swarm import GlobalSwarm, LocalSwarm
from lonsdale.properties.hull import Hull

SPACE = make_space([{6: 1}], (8, 32), 0)


def taught(kind, carbon):
    settings = Settings("C", (8, 32), (), 0.6, 0.0, "swarm", 100, 0, "")
    share = Bench(settings, SPACE, carbon).relax(Orders.plain(100), np.arange(100), 0, Hull(1), True)
    lesson = Lesson(share.enthalpies, np.zeros(100, bool), share.effort, {}, Hull(1), share.particles)
    swarm = kind(SPACE, settings)
    swarm.learn(0, lesson, np.random.default_rng(0))
    return swarm, share.enthalpies


@pytest.mark.parametrize(("kind", "n_guides"), [(LocalSwarm, 4), (GlobalSwarm, 1)])
def test_the_better_structures_move_and_keep_their_symmetry(kind, n_guides, carbon):
    swarm, costs = taught(kind, carbon)
    assert not swarm.propose(1).sites.groups.any()
    moved = swarm.propose(2).sites
    assert np.count_nonzero(moved.groups) == 60
    assert swarm.memory["flock0.best_costs"].mean() < costs.mean()
    assert len(swarm.memory["guides.groups"]) == n_guides
    assert swarm.memory["guides.best_costs"][0] == costs.min()
    assert has_room(Sites._make(array[:60] for array in moved), 0.7 * SPACE.closest).all()
    batch = expand(moved)
    for index in range(60):
        operations = spglib.get_symmetry_dataset(tuple(batch.crystal(index)), 1e-5)
        assert (
            operations.number == moved.groups[index]
            or len(operations.rotations) > batch.sizes[index] / moved.counts[index]
        )


def test_particles_move_toward_their_best(carbon):
    swarm, _ = taught(LocalSwarm, carbon)
    velocities, coordinates, best = (
        swarm.memory[f"flock0.{key}"] for key in ("velocities", "coordinates", "best")
    )
    before, after = (abs((best - point + 0.5) % 1 - 0.5) for point in (coordinates - velocities, coordinates))
    far = before > 0.08
    assert np.mean(after[far] < before[far]) > 0.8
