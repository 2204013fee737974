"""Putting the plugin into a DSH home, and taking it out."""

from __future__ import annotations

import shutil
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

import msgspec

import dsh_keeper
from dsh_keeper.history import plugin_health
from dsh_keeper.history.plugin_health import PACKAGE, Launch
from dsh_keeper.plugin import package
from dsh_keeper.plugin.patch import Patch
from dsh_keeper.plugin.worker import PYTHON_OPTIONS
from dsh_keeper.reports import UsageError
from dsh_keeper.storage import disk

_LASTING = "Install it to stay, with `uv tool install dsh-keeper` or `pipx install dsh-keeper`, and run this again."


def check(home: Path) -> None:
    """Raise, before anything is created, if the plugin could not be installed or would not last."""
    if home.exists() and not home.is_dir():
        raise UsageError("BAD_HOME", f"{home} is not a folder. Give the DSH home with --home.")
    Patch(home)
    if _is_throwaway(Path(sys.prefix).resolve(), home.resolve()):
        message = f"keeper runs from {sys.prefix}, a temporary environment, and the plugin would vanish with it."
        raise UsageError("THROWAWAY_ENVIRONMENT", f"{message} {_LASTING}")
    probe = "import dsh_keeper, sys; sys.stdout.buffer.write(dsh_keeper.__file__.encode())"
    found = subprocess.run([sys.executable, *PYTHON_OPTIONS, "-c", probe], capture_output=True).stdout
    if not found.endswith(dsh_keeper.__file__.encode()):
        message = f"This copy of keeper is not installed in {sys.executable}, so DSH could not start it."
        raise UsageError("THROWAWAY_ENVIRONMENT", f"{message} {_LASTING}")


def install(keeper_dir: Path, home: Path, store: str = "", key_file: str = "") -> bool:
    """Returns whether anything changed. The row comes last, because a running host loads what it names at once."""
    state = plugin_health.state_folder(keeper_dir, home)
    launch = Launch(_python(), str(keeper_dir), str(home), str(state), store, key_file)
    disk.save(plugin_health.installed_mark(state))
    changes = (
        package.refresh(home),
        package.write_if_changed(plugin_health.launch_file(home), msgspec.json.format(msgspec.json.encode(launch))),
        Patch(home).add_row(),
    )
    if any(changes):
        _forget_failures(state)
    return any(changes)


def uninstall(keeper_dir: Path, home: Path) -> bool:
    """Returns whether anything changed. The vault, its key and the settings stay."""
    launch = plugin_health.read_launch(home)
    state = Path(launch.state) if launch else plugin_health.state_folder(keeper_dir, home)
    had_row, folder = Patch(home).remove_row(), home / PACKAGE
    if had_files := folder.exists():
        shutil.rmtree(folder)
        with suppress(OSError):  # other plugins may be there
            folder.parent.rmdir()
    disk.delete(plugin_health.installed_mark(state))
    _forget_failures(state)
    return had_row or had_files


def _forget_failures(state: Path) -> None:
    for part in plugin_health.failures(state):
        plugin_health.record_failure(state, part, None)


def _python() -> str:
    """Unresolved, so that it stays the environment's own. On Windows, the twin that opens no console window."""
    windowless = Path(sys.executable).with_name("pythonw.exe")
    return str(windowless) if windowless.exists() else sys.executable


def _is_throwaway(prefix: Path, home: Path) -> bool:
    """`uvx` and `pipx run` work below a tagged cache folder. A temporary folder serves only a home as short-lived."""
    temporary = Path(tempfile.gettempdir()).resolve()
    in_cache = any((parent / "CACHEDIR.TAG").exists() for parent in prefix.parents)
    return in_cache or (prefix.is_relative_to(temporary) and not home.is_relative_to(temporary))
