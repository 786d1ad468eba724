import pytest
from hypothesis import settings
from threadpoolctl import threadpool_limits

from lonsdale.engines.nep.engine import NepEngine

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")


threadpool_limits(1, "blas")  # on small matrices more threads only spin


@pytest.fixture(scope="session")
def carbon():
    return NepEngine()
