"""Where maintainer documents live in a workspace, and reading and writing them without leaving their folder."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from dsh_keeper.reports import KeeperError
from dsh_keeper.settings.guard import GuardSettings
from dsh_keeper.storage import disk
from dsh_keeper.wording import one_line, size

MAX_BYTES = 1 << 20
DEFAULT_FOLDER = "_default"  # no conversation's folder starts with an underscore

# What Windows forbids in one part of a path, or silently changes. It covers `.` and `..`.
_UNPORTABLE = r'(?i)^$|[\\:*?"<>|\x00-\x1f\ud800-\udfff]|[. ]$|^(con|prn|aux|nul|com\d|lpt\d)(\.|$)'


class DocumentSet(NamedTuple):
    """One folder of documents. It need not exist: nothing is created before `write`."""

    workspace: Path
    folder: Path
    names: tuple[str, ...]

    def path(self, name: str) -> Path:
        """Where a document is. Names come from browsers and vaults, and links from cloned repositories."""
        if len(name) > 200 or any(re.search(_UNPORTABLE, part) for part in name.split("/")):
            message = f"{one_line(name)!r} cannot name a document. Use a relative path such as plan.md."
            raise KeeperError("BAD_DOCUMENT_NAME", message)
        path = self.folder / name
        unlinked = Path(os.path.realpath(self.workspace), path.relative_to(self.workspace))
        if Path(os.path.realpath(path)) != unlinked or (os.path.lexists(path) and not path.is_file()):
            message = f"{path} is not a plain file, or lies behind a link. Put a plain file and folder in its place."
            raise KeeperError("DOCUMENT_NOT_PLAIN", message)
        return path

    def existing(self) -> list[str]:
        """The names that can be opened. One system call when the folder does not exist."""
        return [name for name in self.names if self._is_plain(name)] if os.path.isdir(self.folder) else []

    def read(self, name: str) -> bytes | None:
        try:
            with self.path(name).open("rb") as file:
                content = file.read(MAX_BYTES + 1)
        except FileNotFoundError:
            return None
        self._check_size(name, content)
        return content

    def write(self, name: str, content: bytes) -> None:
        """Create or replace a document atomically. The workspace itself is never created."""
        path = self.path(name)
        self._check_size(name, content)
        if not self.workspace.is_absolute() or not self.workspace.is_dir():
            message = f"The workspace {self.workspace} does not exist here. Create it, then try again."
            raise KeeperError("NO_WORKSPACE", message)
        disk.save(path, content, mode=path.stat().st_mode & 0o777 | 0o600 if path.exists() else 0o666)

    def _is_plain(self, name: str) -> bool:
        try:
            return self.path(name).is_file()
        except (KeeperError, OSError):
            return False

    def _check_size(self, name: str, content: bytes) -> None:
        if len(content) > MAX_BYTES:
            message = f"{self.folder / name} is larger than {size(MAX_BYTES)}, the limit for a document. Shorten it."
            raise KeeperError("DOCUMENT_TOO_LARGE", message)


def folder_name(session_id: str) -> str:
    """A name that no other id shares, even where case is ignored. The host's own ids stay as they are."""
    if re.fullmatch(r"[a-z0-9][a-z0-9_-]{0,63}", session_id) and not re.search(_UNPORTABLE, session_id):
        return session_id
    from hashlib import sha256

    readable = "-".join(re.findall(r"[a-z0-9]+", session_id[:200].lower()))[:24] or "session"
    return f"{readable}+{sha256(session_id.encode(errors='surrogatepass')).hexdigest()[:24]}"


def conversation_set(workspace: Path, session_id: str, settings: GuardSettings) -> DocumentSet:
    return DocumentSet(workspace, workspace / settings.docs_dir / folder_name(session_id), settings.docs)


def default_set(workspace: Path, settings: GuardSettings) -> DocumentSet:
    return DocumentSet(workspace, workspace / settings.docs_dir / DEFAULT_FOLDER, settings.docs)


def nearest_default_set(workspace: Path, settings: GuardSettings) -> DocumentSet | None:
    """The default set of this workspace, or of a folder above it in the same project."""
    candidates = (default_set(folder, settings) for folder in _up_to_project_root(workspace, settings))
    return next((documents for documents in candidates if documents.existing()), None)


def _up_to_project_root(workspace: Path, settings: GuardSettings) -> Iterator[Path]:
    yield workspace
    folders = [workspace, *workspace.parents[: settings.walk_up]]
    for depth, folder in enumerate(folders):
        if any(os.path.exists(folder / marker) for marker in settings.project_markers):
            yield from folders[1 : depth + 1]
            return
