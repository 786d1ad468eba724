import os

import pytest
from hypothesis import settings
from threadpoolctl import threadpool_limits

from lonsdale.engines.nep.engine import NepEngine

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")


# The tests run side by side, and more threads inside each would only spin.
os.environ["OMP_NUM_THREADS"] = "1"
threadpool_limits(1)


@pytest.fixture(scope="session")
def carbon():
    return NepEngine()
