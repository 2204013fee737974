"""How the logs in the home stand towards the vault."""

from __future__ import annotations

import os
import sys
from functools import cached_property
from typing import NamedTuple

from msgspec import Struct

from dsh_keeper.dsh import layout
from dsh_keeper.dsh.attachments import Reference
from dsh_keeper.dsh.frames import FileSource, LogError
from dsh_keeper.dsh.header import Header, read_header
from dsh_keeper.dsh.layout import LogFile
from dsh_keeper.history.compare import whole_prefix
from dsh_keeper.history.context import Context
from dsh_keeper.history.conversations import History
from dsh_keeper.history.memos import Memo, cache_folder
from dsh_keeper.vault.records import Key
from dsh_keeper.vault.tree import Lineage, Tree

Stamp = tuple[int, int, int, int]


class Captured(Struct, array_like=True, gc=False):
    """A log whose whole frames were all in the vault when its file had this stamp."""

    stamp: Stamp
    key: Key
    cwd: str | None
    lineage: bytes
    lacking: list[Reference] | None  # attachments that the vault has not got; None if nobody has looked


class _Remembered(Struct, array_like=True):
    packs: set[bytes]  # what the entries rely on
    removals: set[bytes]
    logs: dict[str, Captured]


class OpenLog(NamedTuple):
    file: LogFile
    header: Header
    body: FileSource

    @property
    def key(self) -> Key:
        return self.header.id, self.header.created_at


def stamp(status: os.stat_result) -> Stamp:
    changed = 0 if sys.platform == "win32" else status.st_ctime_ns  # there, `stat` and `fstat` disagree about it
    return status.st_size, status.st_mtime_ns, changed, status.st_ino & (2**63 - 1)


def open_log(file: LogFile, source: FileSource) -> OpenLog | None:
    """None while the header is unfinished. From here on `source` is the body."""
    header = read_header(source, layout.is_compressed(file.name))
    if header is None:
        return None
    if header.fields.get("version") != layout.generation(file.name):  # no restore could write such a stream
        raise LogError("VERSION_MISMATCH", "its file name and its header disagree about the log format")
    source.start = len(header.frame)
    return OpenLog(file, header, source)


class Survey:
    """Remembers which files are already captured, so that an unchanged log costs one `stat`."""

    def __init__(self, ctx: Context, history: History) -> None:
        self.history, self._home = history, ctx.home
        self._memo = Memo(cache_folder(ctx.keeper_dir, history.vault.id) / ctx.device.folder.name, history.vault)
        self._removals = self._removal_records()
        self._changed = False
        self.unlisted: list[OSError] = []
        vault, remembered = history.vault, self._memo.load(_Remembered)
        present = {pack_id for pack_id, file in vault.packs.items() if file.is_complete} | vault.replaced
        holds = remembered and remembered.packs <= present and remembered.removals == self._removals
        self._logs: dict[str, Captured] = remembered.logs if holds else {}

    @cached_property
    def files(self) -> list[LogFile]:
        return list(layout.find_logs(self._home, self.unlisted))

    def earlier(self, file: LogFile) -> Captured | None:
        """What was known of this file when it was last captured."""
        return self._logs.get(_name(file))

    def unchanged(self, file: LogFile) -> Captured | None:
        known = self._logs.get(_name(file))
        return known if known and known.stamp == stamp(os.stat(file.path)) else None

    def tree(self, key: Key, stream: str) -> Tree:
        conversation = self.history.get(key)
        return conversation.tree(stream) if conversation else Tree(self.history.vault.read, ())

    def stored(self, log: OpenLog, *, only_appended: bool = False) -> Lineage:
        """The whole frames at the start of a log that the vault has.

        With `only_appended` the caller knows that the host holds the log, so its last stored segment is proof enough.
        """
        tree, known = self.tree(log.key, log.file.name), self.earlier(log.file)
        if only_appended and known and known.stamp[3] == stamp(log.body.stat)[3]:
            lineage = tree.by_id(known.lineage)
            if lineage and lineage.ends_like(log.body):
                return lineage
        match = tree.longest_match(log.body)
        return match.prefix(whole_prefix(match, len(match), log.header.compressed, log.body))

    def note(self, file: LogFile, captured: Captured) -> None:
        if self._logs.get(_name(file)) != captured:
            self._logs[_name(file)], self._changed = captured, True

    def save(self) -> None:
        """Call once what was noted is durable in the vault."""
        if self._changed:
            if "files" in self.__dict__:
                self._logs = {name: self._logs[name] for name in map(_name, self.files) if name in self._logs}
            packs = {pack_id for pack_id, file in self.history.vault.packs.items() if file.is_complete}
            self._memo.save(_Remembered(packs, self._removals, self._logs))
        self._changed = False

    def _removal_records(self) -> set[bytes]:
        catalogue = self.history.vault.catalogue
        return catalogue.removal_records.keys() | catalogue.written_off


def _name(file: LogFile) -> str:
    name = f"{file.project}/{file.folder}/{file.name}"
    return name if name.isascii() else ascii(name)
