"""Names and places inside a DSH home."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from dsh_keeper.places import unlimited

_LOG_NAME = re.compile(r"session(?:\.v([1-9][0-9]{0,8}))?\.jsonl(?:\.zstd)?")
_UNSAFE = re.compile(r"[^A-Za-z0-9._-]")
_SEPARATORS = re.compile(r"[/\\:]+")
_SURROGATES = r"(~D[89AB]\w\w~D[C-F]\w\w)|~D[89A-F]\w\w"
_PROJECT_KEY_LIMIT = 251
_NOT_ON_WINDOWS = r'(?i)[<>:"\\|?*\x00-\x1f]|[. ]$|^(con|prn|aux|nul|com[1-9]|lpt[1-9]) *(\.|$)'


class LogFile(NamedTuple):
    """A log on disk. Plain strings, because a large home has tens of thousands."""

    path: str
    project: str
    folder: str
    name: str


@lru_cache(64)
def is_log_name(name: str) -> bool:
    return _LOG_NAME.fullmatch(name) is not None


@lru_cache(64)
def generation(name: str) -> int:
    """The log format that a file name declares."""
    match = _LOG_NAME.fullmatch(name)
    return int(match[1] or 0) if match else 0


def is_compressed(name: str) -> bool:
    return name.endswith(".zstd")


def log_name(version: int, compressed: bool = True) -> str:
    return f"session{f'.v{version}' if version else ''}.jsonl{'.zstd' if compressed else ''}"


def session_folder(session_id: str) -> str:
    if session_id in (".", ".."):
        return "~002E" * len(session_id)
    return _UNSAFE.sub(_escape, session_id)


@lru_cache(1024)
def project_folder(cwd: str | None) -> str:
    if not cwd:
        return "_no-cwd"
    key = _UNSAFE.sub(_escape, _SEPARATORS.sub("-", cwd)).lstrip("-")
    return f"--{key[:_PROJECT_KEY_LIMIT] or 'root'}--"


@lru_cache(8)
def sessions(home: Path) -> Path:
    """A Chinese character takes five in a project folder's name, so the paths below are often long."""
    return unlimited(home) / "sessions"


def log_file(home: Path, cwd: str | None, session_id: str, name: str) -> LogFile:
    """Where the host expects this log."""
    project, folder = project_folder(cwd), session_folder(session_id)
    return LogFile(os.path.join(sessions(home), project, folder, name), project, folder, name)


def find_logs(home: Path, unreadable: list[OSError] | None = None) -> Iterator[LogFile]:
    """Every log in the home. A folder that cannot be listed goes to `unreadable` and hides nothing else."""

    def names(path: str) -> list[str]:
        try:
            return sorted(os.listdir(path))
        except (FileNotFoundError, NotADirectoryError):
            pass
        except OSError as error:
            if unreadable is not None:
                unreadable.append(error)
        return []

    root, slash = str(sessions(home)), os.sep  # `os.path.join` would take as long as the listing
    for project in names(root):
        for folder in names(f"{root}{slash}{project}"):
            for name in names(path := f"{root}{slash}{project}{slash}{folder}"):
                if is_log_name(name):
                    yield LogFile(f"{path}{slash}{name}", project, folder, name)


def without_lone_surrogates(folder: str) -> str:
    """The folder that an id has once it is text."""
    return re.sub(_SURROGATES, lambda found: found[1] or "~FFFD", folder) if "~D" in folder else folder


def is_among_sessions(home: Path, path: Path) -> bool:
    """Any file of ours there could disable the host."""
    return Path(os.path.realpath(path)).is_relative_to(os.path.realpath(home / "sessions"))


def is_usable_name(name: str) -> bool:
    """Whether this system takes `name` as one file name, which stays in its folder."""
    if name in ("", ".", "..") or "/" in name or "\0" in name or len(name.encode()) > 255:
        return False
    return sys.platform != "win32" or not re.search(_NOT_ON_WINDOWS, name)


def set_aside(home: Path) -> Path:
    """Where `doctor --fix` keeps what it took out of `sessions/`, as `<time>/<project>/<session folder>/`."""
    return unlimited(home) / "keeper-set-aside"


def workspace_list(home: Path) -> Path:
    return home / "storages" / "workspace.json"


def _escape(match: re.Match[str]) -> str:
    units = match[0].encode("utf-16-be", "surrogatepass").hex().upper()
    return "".join(f"~{units[at : at + 4]}" for at in range(0, len(units), 4))
