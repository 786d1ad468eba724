import pytest
from hypothesis import settings

from lonsdale.engines.nep.engine import NepEngine

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def carbon():
    return NepEngine()
