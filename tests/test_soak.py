import pytest

from soak import soak
from support import require_root


@pytest.mark.slow
def test_a_short_soak():
    require_root()
    counts = soak(steps=1536, clients=32, seed=1, kills=1)
    assert (counts["steps"], counts["kills of a launcher"], counts["kills of a service"]) == (1536, 1, 1)
