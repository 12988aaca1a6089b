import pytest
from results.history import Desk


@pytest.fixture
def desk(tmp_path):
    return Desk.make(tmp_path)
