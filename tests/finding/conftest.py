import pytest

from rig.cli import keeper


@pytest.fixture
def home(tmp_path):
    return tmp_path / "dsh"


@pytest.fixture
def capture(home):
    """Write conversations into a home and snapshot it."""

    def run(*chats, home=home, options=()):
        for chat in chats:
            chat.save(home)
        result = keeper("snapshot", "--home", home, *options)
        assert result.code == 0, result.err

    return run


@pytest.fixture
def damage_vault(tmp_path):
    """Flip a bit in the middle of the largest pack."""

    def run():
        pack = max((tmp_path / "keeper" / "vault").glob("*/packs/*"), key=lambda path: path.stat().st_size)
        data = bytearray(pack.read_bytes())
        data[len(data) // 2] ^= 1
        pack.write_bytes(data)

    return run
