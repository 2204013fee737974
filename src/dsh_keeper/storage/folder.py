"""A store in a folder: a disk, a stick or a cloud-synced folder."""

from __future__ import annotations

import errno
import os
import stat
from contextlib import suppress
from pathlib import Path

from dsh_keeper.storage import disk
from dsh_keeper.storage.store import Entry


class FolderStore:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.location = str(path)

    def entries(self, folder: str = "") -> list[Entry]:
        found = []
        with suppress(FileNotFoundError, NotADirectoryError), os.scandir(self.path / folder) as listing:
            for entry in listing:
                with suppress(FileNotFoundError):  # another process has just renamed or collected it
                    status = entry.stat()
                    is_folder = stat.S_ISDIR(status.st_mode)
                    if is_folder or stat.S_ISREG(status.st_mode):  # reading a pipe or a device would hang
                        found.append(Entry(entry.name, status.st_size, status.st_mtime, is_folder))
        return found

    def read(self, name: str, offset: int, size: int) -> bytes:
        with open(os.path.join(self.location, name.replace("/", os.sep)), "rb") as file:
            file.seek(offset)
            return file.read(size)

    def write(self, name: str, *parts: disk.Buffer, turn: disk.Turn | None = None) -> None:
        target = self.path / name
        if not target.parent.parent.is_dir():
            raise FileNotFoundError(errno.ENOENT, "The vault's folder has gone", self.location)
        disk.save_stream(target, parts, turn=turn)

    def make_folder(self, name: str) -> None:
        disk.make_folder(self.path / name)

    def delete(self, *names: str) -> None:
        targets = [self.path / name for name in names]
        for target in targets:
            if not target.is_dir() or not any(target.iterdir()):  # files that are not ours stay
                disk.delete(target)
        for folder in {target.parent for target in targets}:
            with suppress(FileNotFoundError):
                disk.flush_folder(folder)
