import os

import pytest

from dsh_keeper.vault import slots
from rig.device import Device


@pytest.fixture(autouse=True)
def isolated(tmp_path, monkeypatch):
    """No test can reach the user's own DSH home, keeper folder or credentials."""
    for name in list(os.environ):
        if name.startswith(("KEEPER_", "DSH_", "DEEPSEEK_", "AWS_", "WEBDAV_", "XDG_")):
            monkeypatch.delenv(name)
    user = tmp_path / "user"
    user.mkdir()
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(user))
    monkeypatch.setenv("KEEPER_DIR", str(tmp_path / "keeper"))
    monkeypatch.setenv("DSH_HOME", str(tmp_path / "dsh"))


@pytest.fixture
def a(tmp_path):
    """A machine. `b` and `c` are others, whose projects lie in the same place."""
    return Device(tmp_path / "a", tmp_path / "project")


@pytest.fixture
def b(tmp_path):
    return Device(tmp_path / "b", tmp_path / "project")


@pytest.fixture
def c(tmp_path):
    return Device(tmp_path / "c", tmp_path / "project")


@pytest.fixture(autouse=True)
def quick_passphrases(monkeypatch):
    """New slots use the lowest cost that the format allows. One test checks the real one."""
    monkeypatch.setattr(slots, "PASSPHRASE_COST", slots.Argon2id(memory_kib=128, passes=1, lanes=1))
