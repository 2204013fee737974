"""Every durable change to a local file goes through these functions, so that tests can fail each in turn."""

from __future__ import annotations

import errno
import os
import sys
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path

Buffer = bytes | bytearray | memoryview
TEMPORARY_SUFFIX = ".tmp"
Turn = Callable[[], object]  # returns when a finished file may get its name
_WINDOWS_PAUSES = (0.01, 0.03, 0.1, 0.3, 1.0)


def write_new(path: Path, parts: Iterable[Buffer], mode: int = 0o600) -> None:
    """Create a file that must not exist yet. It is not durable until it is flushed."""
    with open(path, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
        file.writelines(parts)
        if sys.platform == "linux":  # the disk starts on it now, which shortens the flush
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def flush(path: Path) -> None:
    descriptor = os.open(path, os.O_RDWR)  # Windows flushes only through a writable handle
    try:
        _sync(descriptor)
    finally:
        os.close(descriptor)


def flush_folder(path: Path) -> None:
    """Make the names in a folder durable. Windows cannot open a folder, and journals names by itself."""
    if sys.platform != "win32":
        descriptor = os.open(path, os.O_RDONLY)
        try:
            _sync(descriptor)
        except OSError as error:
            if error.errno not in (errno.EINVAL, errno.ENOTSUP):  # network and FUSE mounts may lack it
                raise
        finally:
            os.close(descriptor)


def _sync(descriptor: int) -> None:
    os.fsync(descriptor)
    if sys.platform == "darwin":  # there, `fsync` leaves the data in the drive's cache
        import fcntl

        with suppress(OSError):  # not every file system has it
            fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)


def rename(source: Path, target: Path) -> None:
    _patiently(lambda: os.replace(source, target))


def delete(path: Path) -> None:
    """A file or an empty folder, if it exists."""
    with suppress(FileNotFoundError):
        _patiently(path.rmdir if path.is_dir() and not path.is_symlink() else path.unlink)


def _patiently(change: Callable[[], None]) -> None:
    """Windows refuses while a reader, a virus scanner or an indexer has the file open, which soon passes."""
    for pause in _WINDOWS_PAUSES if sys.platform == "win32" else ():
        with suppress(PermissionError):
            return change()
        time.sleep(pause)
    return change()


def new_folder(path: Path, mode: int = 0o700) -> None:
    # On Windows 0o700 drops the inherited permissions, so one elevated run would lock the user out.
    path.mkdir(0o777 if sys.platform == "win32" else mode, exist_ok=True)


def make_folder(path: Path, mode: int = 0o700, unflushed: set[Path] | None = None) -> None:
    """Create a folder and its parents, durably. A caller that flushes later collects the folders in `unflushed`."""
    if path.is_dir():
        return
    if path.parent != path:
        make_folder(path.parent, mode, unflushed)
    new_folder(path, mode)
    flush_folder(path.parent) if unflushed is None else unflushed.add(path.parent)


def save(path: Path, *parts: Buffer, mode: int = 0o600, durable: bool = True) -> None:
    """Create or replace a file atomically: temporary name, flush, rename. Caches need not be `durable`."""
    save_stream(path, parts, mode=mode, durable=durable)


def save_stream(
    path: Path, parts: Iterable[Buffer], *, mode: int = 0o600, durable: bool = True, turn: Turn | None = None
) -> None:
    """The same for parts that are made as they are written."""
    make_folder(path.parent, mode | (mode & 0o444) >> 2)
    temporary = path.with_name(f".{os.urandom(8).hex()}{TEMPORARY_SUFFIX}")
    try:
        write_new(temporary, parts, mode)
        if durable:
            flush(temporary)
        if turn:
            turn()
        rename(temporary, path)
    except BaseException:
        with suppress(OSError):
            delete(temporary)
        raise
    if durable:
        flush_folder(path.parent)
