import os

import pytest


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
