import pytest

from support.world import World


@pytest.fixture(scope="module")
def world():
    with World() as made:
        yield made
