"""Where keeper's own folder and the DSH home are."""

from __future__ import annotations

import os
from pathlib import Path


def absolute(path: str | Path) -> Path:
    """Expand `~`, which Windows shells and settings files leave to us."""
    return Path(os.path.abspath(os.path.expanduser(path)))


def keeper_dir() -> Path:
    """The folder for the default vault, keys, device state, settings and caches."""
    if chosen := os.environ.get("KEEPER_DIR"):
        return absolute(chosen)
    from platformdirs import user_data_path

    return user_data_path("dsh-keeper", appauthor=False)


def dsh_home(chosen: str | Path | None = None) -> Path:
    return absolute(chosen or os.environ.get("DSH_HOME") or "~/.dsh")
