"""The one seam for vault I/O. Names use `/`, and every failure is an OSError."""

from __future__ import annotations

import re
from pathlib import Path
from typing import NamedTuple, Protocol

from dsh_keeper.places import absolute
from dsh_keeper.storage.disk import Buffer, Turn


class Entry(NamedTuple):
    name: str
    size: int
    modified: float
    is_folder: bool = False


class Store(Protocol):
    @property
    def location(self) -> str:
        """A path or URL with no credentials in it."""

    @property
    def path(self) -> Path | None:
        """The folder, if the store is one."""

    def entries(self, folder: str = "") -> list[Entry]:
        """What a folder holds; nothing if it does not exist."""

    def read(self, name: str, offset: int, size: int) -> bytes:
        """A range within the size that `entries` gave."""

    def write(self, name: str, *parts: Buffer, turn: Turn | None = None) -> None:
        """Durable on return. Only the file's own folder is created, so an unplugged stick is never recreated.

        A store that can rename waits for `turn` before it shows the file.
        """

    def make_folder(self, name: str) -> None: ...

    def delete(self, *names: str) -> None:
        """Delete files or empty folders, where they exist. Durable on return."""


def is_url(location: str) -> bool:
    return re.match(r"[A-Za-z][A-Za-z0-9+]+://", location) is not None


def open_store(location: str | Path) -> Store:
    if isinstance(location, str) and is_url(location):
        from dsh_keeper.storage.server import ServerStore

        return ServerStore(location)
    from dsh_keeper.storage.folder import FolderStore

    return FolderStore(absolute(location))
