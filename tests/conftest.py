import pytest
from results.history import Desk


@pytest.fixture
def desk(tmp_path):
    """A workspace with no recipes, for tests of the history."""
    return Desk.make(tmp_path)
