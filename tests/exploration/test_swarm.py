import numpy as np
import pytest
import spglib

from lonsdale.crystal.wyckoff import Sites, expand, sites_of
from lonsdale.exploration.draws import fill_with_draws, has_room
from lonsdale.exploration.proposer import Lesson
from lonsdale.exploration.space import make_space
from lonsdale.exploration.swarm import GlobalSwarm, LocalSwarm
from lonsdale.optimizer.relaxation import goal_at, relax_batch

SPACE = make_space({6: 1}, (8, 32), 0)


def taught(kind, carbon):
    started = Sites.empty(100, 32)
    fill_with_draws(started, SPACE, np.arange(100))
    batch, swarm = expand(started), kind(SPACE, 100)
    costs = relax_batch(carbon, batch, goal_at(0)).enthalpies
    features = [swarm.features(batch.crystal(index)) for index in range(100)]
    swarm.learn(
        0,
        Lesson(started, sites_of(batch, started), costs, np.zeros(100, bool), features),
        np.random.default_rng(0),
    )
    return swarm, costs


@pytest.mark.parametrize(("kind", "n_guides"), [(LocalSwarm, 4), (GlobalSwarm, 1)])
def test_the_better_structures_move_and_keep_their_symmetry(kind, n_guides, carbon):
    swarm, costs = taught(kind, carbon)
    assert not swarm.propose(1).groups.any()
    moved = swarm.propose(2)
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
