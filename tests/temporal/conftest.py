import pytest

from support import require_root
from support.cluster import Cluster


@pytest.fixture
def cluster(temporal, s3):
    require_root()
    with Cluster(temporal.address, s3.new_url(), s3.env) as made:
        yield made
