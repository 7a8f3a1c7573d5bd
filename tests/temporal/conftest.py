import pytest

from support import require_root
from support.cluster import Cluster
from support.witness import Witness


@pytest.fixture
def witness():
    with Witness() as server:
        yield server


@pytest.fixture
def cluster(temporal, s3):
    require_root()
    with Cluster(temporal.address, s3.new_url(), s3.env) as made:
        yield made
