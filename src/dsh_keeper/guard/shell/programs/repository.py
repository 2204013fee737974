"""Asks a git repository what a discard would lose, without letting it run programs or changing it."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from time import monotonic

from dsh_keeper.guard.shell.run import Run
from dsh_keeper.guard.shell.words import SOME, UNKNOWN

_INERT = ("core.fsmonitor=false", f"core.hooksPath={os.devnull}", "core.quotePath=false", "protocol.allow=never")


def ask(run: Run, folder: str, args: Sequence[str]) -> list[str] | None:
    """The lines that a query prints, or None if the repository cannot be asked."""
    unclear = any(mark in word for word in (folder, *args) for mark in (UNKNOWN, SOME, "\0"))
    if unclear or run.irreversible or not run.place.exists(folder):
        return None
    settings = list(_INERT)
    if args[0] == "status":  # comparing a file's content would start the repository's filters
        configured = _git(run, folder, ["config", "--list", "--name-only"], settings)
        if configured is None or any("=" in name for name in configured):
            return None
        filters = {name.rpartition(".")[0] for name in configured if re.match(r"filter\..+\.", name)}
        settings += [f"{name}.{key}" for name in filters for key in ("clean=", "process=", "required=false")]
    return _git(run, folder, args, settings)


def _git(run: Run, folder: str, args: Sequence[str], settings: list[str]) -> list[str] | None:
    if run.git_seconds_left <= 0:
        return None
    import shutil
    import subprocess
    from tempfile import TemporaryFile

    program = shutil.which("git")
    if not program or not os.path.isabs(program):  # Windows would also look in the current folder
        return None
    env = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
    env |= {"GIT_OPTIONAL_LOCKS": "0", "GIT_NO_LAZY_FETCH": "1", "LC_ALL": "C"}
    options = [word for setting in settings for word in ("-c", setting)]
    started = monotonic()
    try:
        # On Windows git is a launcher, whose child would hold a pipe open past the time limit.
        with TemporaryFile() as output:
            subprocess.run(
                [program, *options, "-C", folder, *args],
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=subprocess.DEVNULL,
                env=env,
                timeout=run.git_seconds_left,
                check=True,
                creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
            )
            output.seek(0)
            return output.read().decode(errors="replace").splitlines()
    except (OSError, ValueError, subprocess.SubprocessError):
        return None
    finally:
        run.git_seconds_left -= monotonic() - started
