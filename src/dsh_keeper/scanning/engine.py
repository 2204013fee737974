"""Hyperscan, for many threads at once."""

from __future__ import annotations

import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING
from zlib import crc32

from dsh_keeper.places import keeper_dir
from dsh_keeper.storage import disk

if TYPE_CHECKING:
    from hyperscan import Database


class Engine:
    """Reports where expressions end. Scanning releases the GIL."""

    def __init__(self, expressions: Sequence[bytes], *, cached: bool = False) -> None:
        """Only expressions of our own may be `cached`: the file would give away a user's query."""
        self._database = _load(expressions) if cached else _compile(expressions)
        self._threads = threading.local()

    def ends(self, data: disk.Buffer) -> list[tuple[int, int]]:
        """The expression's index and the offset after it, for each match."""
        hits: list[tuple[int, int]] = []
        self._run(data, lambda index, _start, end, _flags, _context: hits.append((index, end)))
        return hits

    def first_end(self, data: disk.Buffer) -> int | None:
        from hyperscan import ScanTerminated

        ends: list[int] = []

        def stop(_index: int, _start: int, end: int, _flags: int, _context: object) -> bool:
            ends.append(end)
            return True

        with suppress(ScanTerminated):
            self._run(data, stop)
        return ends[0] if ends else None

    def _run(self, data: disk.Buffer, on_match: Callable[[int, int, int, int, object], bool | None]) -> None:
        if not hasattr(self._threads, "scratch"):
            from hyperscan import Scratch

            self._threads.scratch = Scratch(self._database)
        self._database.scan(data, on_match, scratch=self._threads.scratch)  # type: ignore[type-var]  # any buffer does


def _compile(expressions: Sequence[bytes]) -> Database:
    from hyperscan import Database

    database = Database()
    database.compile(list(expressions))
    return database


def _load(expressions: Sequence[bytes]) -> Database:
    """Compiling the secret rules takes longer than most commands do, so the result is kept."""
    import hyperscan

    folder = keeper_dir()
    path = folder / "cache" / f"rules-{crc32(b'|'.join(expressions)):08x}.hyperscan"
    with suppress(OSError, hyperscan.error):  # it checks the file's checksum, its version and the processor
        return hyperscan.loadb(path.read_bytes(), hyperscan.HS_MODE_BLOCK)
    database = _compile(expressions)
    if folder.is_dir():  # a command that creates nothing else leaves no folder behind for this
        with suppress(OSError):
            disk.save(path, hyperscan.dumpb(database), durable=False)
    return database
