"""The only code that writes logs and attachments into a home, where one misplaced file disables every session.

Everything is staged outside `sessions/`, flushed, and published by one rename.
"""

from __future__ import annotations

import os
import shutil
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import chain, count
from pathlib import Path
from typing import NamedTuple, Self

from dsh_keeper.dsh import layout, locks
from dsh_keeper.dsh.frames import LogError
from dsh_keeper.dsh.header import Header, read_header
from dsh_keeper.reports import KeeperError
from dsh_keeper.storage import disk

STAGING = ".keeper-staging"
_ABANDONED_SECONDS = 86_400
_PARKED = "-moving"


class Log(NamedTuple):
    name: str
    header: bytes
    body: Iterable[disk.Buffer]


class Staged(NamedTuple):
    """Logs that are written but not yet flushed, and the session folder where their headers put them."""

    folder: Path
    target: Path
    names: list[str]


class HomeWriter:
    """Threads may share one. On leaving the `with` block, all that was published is durable."""

    def __init__(self, home: Path) -> None:
        self.home = home
        # Renaming needs one file system, and `sessions` may be a link to another.
        self._beside_sessions = Path(os.path.realpath(layout.sessions(home))).parent
        self._staging = self._beside_sessions / STAGING / os.urandom(4).hex()
        self._numbers = count()
        self._unflushed: set[Path] = set()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        try:
            for folder in self._unflushed:
                with suppress(FileNotFoundError):
                    disk.flush_folder(folder)
        finally:
            self._clear_staging()

    def stage(self, logs: Iterable[Log], session_id: str) -> Staged:
        """The headers are checked here, so that nothing can be published where the host would reject it."""
        folder, targets, names = self._new_name(), set(), []
        disk.new_folder(folder)  # it is durable once it has its final name
        for log in logs:
            header = checked_header(log.name, log.header)
            targets.add(header.folder(self.home))
            if header.id != session_id or len(targets) > 1:
                raise LogError("BAD_HEADER", "its header names another session or folder")
            disk.write_new(folder / log.name, chain([log.header], log.body))
            names.append(log.name)
        return Staged(folder, targets.pop(), names)

    def add_session(self, staged: Staged) -> None:
        """Safe while DSH runs."""
        if not staged.target.exists():
            _flush(staged)
            self._move(staged.folder, staged.target)
            return
        if staged.target.name not in os.listdir(staged.target.parent):
            raise KeeperError("DUPLICATE_ID", "its id differs only in case from another's, which this disk cannot tell")

        def still_empty() -> bool:  # a folder may hold only a lock
            return not any(map(layout.is_log_name, os.listdir(staged.target)))

        self.replace_logs(staged, staged.target, still_empty)

    def replace_logs(self, staged: Staged, folder: Path, is_unchanged: Callable[[], bool]) -> None:
        """Put logs into the existing session `folder`, and move that to where their headers want it.

        The caller has made sure that the vault holds what is replaced; `is_unchanged` is asked under the host's lock.
        """
        _flush(staged)
        with self.holding(folder):
            if not is_unchanged():
                raise KeeperError("CHANGED_MEANWHILE", "its folder changed while keeper was working. Try again")
            if folder == staged.target:
                self._put_logs(staged, folder)
                return
            if staged.target.exists():
                raise KeeperError("DUPLICATE_ID", f"{staged.target} is in the way. Run `keeper doctor`")
            self._move_session(staged, folder)

    def _move_session(self, staged: Staged, folder: Path) -> None:
        """The old folder leaves before the new one comes, because the host must never see an id twice."""
        parked = staged.folder.with_name(staged.folder.name + _PARKED)
        self._move(folder, parked)
        try:
            disk.flush_folder(folder.parent)
            disk.flush_folder(parked.parent)
            self._move(staged.folder, staged.target)
        except BaseException:
            self._move(parked, folder)
            raise
        for name in set(os.listdir(parked)) - {*staged.names, locks.LOCK_NAME}:
            self._move(parked / name, staged.target / name)
        shutil.rmtree(parked, ignore_errors=True)

    @contextmanager
    def holding(self, folder: Path) -> Iterator[None]:
        """Keep the host out of a session."""
        generations = [layout.generation(name) for name in os.listdir(folder) if layout.is_log_name(name)]
        if generations and max(generations) == 0 and locks.host_is_running(self.home):
            raise KeeperError("SESSION_OPEN", "DSH is running, and this log format has no lock. Quit DSH and try again")
        with locks.session_lock(folder):
            yield

    def add_attachment(self, path: Path, parts: Iterable[disk.Buffer]) -> None:
        disk.save_stream(path, parts)

    def set_aside(self, path: Path, parts: Iterable[disk.Buffer]) -> None:
        """A copy, not a move: the log stays in its place until a rename replaces it."""
        disk.save_stream(path, parts)

    @contextmanager
    def claiming(self, folder: Path) -> Iterator[None]:
        """Keep the host out of a session folder that may not exist yet."""
        disk.make_folder(folder)
        with self.holding(folder):
            yield

    def exchange_logs(self, staged: Iterable[Staged], old: Iterable[Path]) -> None:
        """For `doctor --fix`, which holds the folders and has kept the originals. The old go once the new are safe."""
        for one in staged:
            _flush(one)
            self._put_logs(one, one.target)
        while self._unflushed:
            with suppress(FileNotFoundError):
                disk.flush_folder(self._unflushed.pop())
        for path in old:
            disk.delete(path)
            self._unflushed.add(path.parent)

    def drop_if_empty(self, folder: Path) -> None:
        """Remove a held folder that has nothing but its lock. The lock goes with it, and is never unlinked in place."""
        if set(os.listdir(folder)) <= {locks.LOCK_NAME}:
            self._move(folder, self._new_name())

    def _new_name(self) -> Path:
        disk.make_folder(self._staging)
        return self._staging / str(next(self._numbers))

    def _put_logs(self, staged: Staged, folder: Path) -> None:
        for name in sorted(staged.names, key=layout.generation):
            self._move(staged.folder / name, folder / name)

    def _move(self, source: Path, target: Path) -> None:
        disk.make_folder(target.parent, unflushed=self._unflushed)
        disk.rename(source, target)
        self._unflushed.add(target.parent)
        if not source.is_relative_to(self._staging):
            self._unflushed.add(source.parent)

    def _clear_staging(self) -> None:
        """A session folder that an interrupted move left here may hold files that are in no vault."""
        with suppress(OSError):
            for one in self._staging.parent.iterdir():
                is_done = one == self._staging or time.time() - one.stat().st_mtime > _ABANDONED_SECONDS
                if is_done and not any(one.glob(f"*{_PARKED}")):
                    shutil.rmtree(one, ignore_errors=True)
            self._staging.parent.rmdir()


def _flush(staged: Staged) -> None:
    for name in staged.names:
        disk.flush(staged.folder / name)
    disk.flush_folder(staged.folder)


def checked_header(name: str, frame: bytes) -> Header:
    """The header of a log that the host would list under this file name."""
    header = read_header(frame, layout.is_compressed(name)) if layout.is_log_name(name) else None
    if header is None or header.frame != frame:
        raise LogError("BAD_FIRST_FRAME", "its first frame is not exactly a header")
    if header.fields.get("version") != layout.generation(name):
        raise LogError("VERSION_MISMATCH", "its file name and its header disagree about the log format")
    if not layout.is_usable_name(layout.session_folder(header.id)):
        raise LogError("BAD_HEADER", "its id cannot name a folder on this system")
    return header
