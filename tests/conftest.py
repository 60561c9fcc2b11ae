import pytest

from cluster import Cluster


@pytest.fixture
def cluster(tmp_path):
    services = Cluster(tmp_path)
    yield services
    services.close()
