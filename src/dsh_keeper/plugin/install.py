"""Putting the plugin into a DSH home, and taking it out."""

from __future__ import annotations

import os
import shutil
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

import msgspec

import dsh_keeper
from dsh_keeper.history import access, keys, plugin_health
from dsh_keeper.history.context import Context
from dsh_keeper.history.init import InitReport, init
from dsh_keeper.history.plugin_health import PACKAGE, Launch
from dsh_keeper.plugin import package
from dsh_keeper.plugin.patch import Patch
from dsh_keeper.plugin.worker import PYTHON_OPTIONS
from dsh_keeper.reports import UsageError
from dsh_keeper.settings.file import update
from dsh_keeper.storage import disk

_LASTING = "Install it to stay, with `uv tool install` or `pipx install`, and run this again."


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


def prepare_vault(ctx: Context) -> InitReport | None:
    """Create the vault if there is none, and see that it opens unattended. Returns the report of a creation."""
    created = None if access.holds_vault(ctx.store) else init(ctx)
    if ctx.key_file:
        ctx.vault(write=True)
    else:
        keys.ensure_machine_key(ctx)
    if os.environ.get(access.NEW_PASSPHRASE_VARIABLE) and not has_recovery(ctx):
        keys.add_key(ctx)
    return created


def has_recovery(ctx: Context) -> bool:
    return any(slot.portable for slot in ctx.vault().catalogue.slots.values())


def share_with_command_line(ctx: Context) -> bool:
    """Make the plugin's vault that of plain commands too, unless they have another. Returns whether it is theirs."""
    theirs = Context(home=ctx.home, keeper_dir=ctx.keeper_dir)
    changes = {}
    if theirs.store.location != ctx.store.location:
        if theirs.settings.store or access.holds_vault(theirs.store):
            return False
        changes["store"] = ctx.store.location
    if ctx.key_file and not theirs.key_file and not access.stored_secret(ctx, ctx.vault().id):
        changes["keyFile"] = str(ctx.key_file)
    if changes:
        update(ctx.keeper_dir, changes)
    return True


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
