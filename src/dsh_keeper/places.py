"""Where keeper's own folder and the DSH home are."""

from __future__ import annotations

import os
import sys
from pathlib import Path

_EXTENDED, _EXTENDED_SHARE = "\\\\?\\", "\\\\?\\UNC\\"


def absolute(path: str | Path) -> Path:
    """Expand `~`, which Windows shells and settings files leave to us."""
    return Path(os.path.abspath(os.path.expanduser(path)))


def unlimited(path: Path) -> Path:
    """The spelling of an absolute path that Windows does not limit to 260 characters."""
    return Path(extended(str(path))) if sys.platform == "win32" else path


def extended(windows_path: str) -> str:
    plain = unextended(windows_path)
    return _EXTENDED_SHARE + plain[2:] if plain.startswith("\\\\") else _EXTENDED + plain


def unextended(path: str) -> str:
    return (
        "\\\\" + path.removeprefix(_EXTENDED_SHARE)
        if path.startswith(_EXTENDED_SHARE)
        else path.removeprefix(_EXTENDED)
    )


def keeper_dir() -> Path:
    """The folder for the default vault, keys, device state, settings and caches."""
    if chosen := os.environ.get("KEEPER_DIR"):
        return absolute(chosen)
    from platformdirs import user_data_path

    return user_data_path("dsh-keeper", appauthor=False)


def dsh_home(chosen: str | Path | None = None) -> Path:
    return absolute(chosen or os.environ.get("DSH_HOME") or "~/.dsh")
