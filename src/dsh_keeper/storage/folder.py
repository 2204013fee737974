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
        with open(f"{self.location}/{name}", "rb") as file:
            file.seek(offset)
            return file.read(size)

    def write(self, name: str, *parts: disk.Buffer) -> None:
        target = self.path / name
        if not target.parent.parent.is_dir():
            raise FileNotFoundError(errno.ENOENT, "The vault's folder has gone", self.location)
        disk.save(target, *parts)

    def make_folder(self, name: str) -> None:
        for changed in disk.make_folder(self.path / name):
            disk.flush_folder(changed)

    def delete(self, name: str) -> None:
        target = self.path / name
        if target.is_dir():
            with suppress(OSError):  # files that are not ours stay
                target.rmdir()
        else:
            disk.delete(target)
