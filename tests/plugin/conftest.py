import pytest

from rig.plugin import Machine


@pytest.fixture
def machine(tmp_path):
    with Machine(tmp_path) as installed:
        yield installed
