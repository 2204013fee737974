"""Working out the log that a session should have in one format, from its copies and the vault. Nothing is written."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from pathlib import Path

from dsh_keeper.dsh import frames, layout
from dsh_keeper.dsh.frames import FileSource, LogError
from dsh_keeper.dsh.header import Header
from dsh_keeper.dsh.tally import NEWEST_KNOWN_FORMAT
from dsh_keeper.dsh.writer import Log, checked_header
from dsh_keeper.history.conversations import History
from dsh_keeper.history.doctor import salvage
from dsh_keeper.history.doctor.cases import proper_folder
from dsh_keeper.history.doctor.examine import Specimen
from dsh_keeper.history.doctor.rows import Row, read_rows
from dsh_keeper.reports import KeeperError

_KEPT_BY_MIGRATION = ("createdAt", "parentSession", "origin", "delegationDepth", "agentPreset")


@dataclass
class Rebuilt:
    header: Header
    body: Iterable[bytes]
    events: int
    verbatim: Specimen | None = None  # the copy that has these very bytes
    state: list[Row] = field(default_factory=list)
    seen: set[bytes] = field(default_factory=set)  # the marks of every event in the home's copies
    others: list[Log] = field(default_factory=list)  # states that belong in the vault as branches
    left_out: list[Row] = field(default_factory=list)
    may_lack_more: bool = False

    @property
    def log(self) -> Log:
        return _log(self.header, self.body)


class Rebuilder:
    """The bodies that it returns are read from `files`, which must stay open until they are staged."""

    def __init__(self, home: Path, history: History, device: str, compressed: bool, files: ExitStack) -> None:
        self._home, self._history, self._device = home, history, device
        self._compressed, self._files = compressed, files

    def rank(self, one: Specimen) -> tuple[bool, bool, bool, int, bool, bool]:
        """Which copy is the session's own: the one in its place, then the one that was used last."""
        is_placed = bool(one.file.folder) and one.lies_in(proper_folder(self._home, one))
        is_named = one.file.name == layout.log_name(one.version, self._compressed)
        has_folder = bool(one.header and one.header.cwd and os.path.isdir(one.header.cwd))
        time = one.stamp[1] // 1_000_000 if one.fault else one.summary.last_time
        return one.header is not None, is_placed, is_named, time, has_folder, one.fault is None

    def lost_header(self, one: Specimen) -> Header | None:
        """The vault's header for a file that has none. Of namesakes, this device's latest in that project."""
        found = []
        for key in self._history.vault.catalogue.conversations:
            conversation = self._history.get(key) if layout.session_folder(key[0]) == one.file.folder else None
            for record in conversation.headers if conversation else ():
                if layout.generation(record.stream) == one.version:
                    fits = layout.project_folder(record.cwd) == one.file.project
                    found.append(((fits, record.device == self._device, key[1], record.time), record))
        for _, record in sorted(found, key=lambda pair: pair[0], reverse=True):
            with suppress(LogError):
                return checked_header(record.stream, record.frame)
        return None

    def rebuild(self, header: Header, copies: list[Specimen]) -> Rebuilt:
        """The first copy is the session's own."""
        own, *rest = copies
        version = own.version
        is_usable = not own.fault and own.compressed == self._compressed
        if is_usable and (not rest or version > NEWEST_KNOWN_FORMAT):
            return self._as_it_is(header, own)
        if version > NEWEST_KNOWN_FORMAT:
            raise KeeperError("FORMAT_TOO_NEW", f"keeper cannot mend log format {version}. Upgrade keeper")
        rows = {one: read_rows(self._open(one), one.compressed, version) for one in copies}
        kin = [one for one in rest if not one.header or one.header.created_at == header.created_at]
        donors = (donor for some in (self._stored(header, version), (rows[one] for one in kin)) for donor in some)
        state = salvage.longest(rows[own], donors)
        seen = {row.mark for some in rows.values() for row in some}
        if is_usable and [row.mark for row in state] == [row.mark for row in rows[own]]:
            found, state = self._as_it_is(header, own), rows[own]
        else:
            found = Rebuilt(*salvage.as_log(header, state, self._compressed), state[-1].next_seq if state else 0)
        found.state, found.seen, shown = state, seen, {row.mark for row in state}
        found.may_lack_more = _may_lack_more(own, header, rows[own], state)
        for one in copies:
            if one is own or one in kin:
                sides = [(header, side) for side in salvage.other_sides(rows[one], state)]
            else:  # another conversation under the same id
                assert one.header is not None
                sides = [(one.header, salvage.longest(rows[one], self._stored(one.header, version)))]
            found.others += (_log(*salvage.as_log(*side, self._compressed)) for side in sides)
            for row in rows[one]:
                if row.mark not in shown:
                    shown.add(row.mark)
                    found.left_out.append(row)
        return found

    def _as_it_is(self, header: Header, one: Specimen) -> Rebuilt:
        assert one.header is not None
        body = frames.chunks(self._open(one), len(one.header.frame))
        return Rebuilt(header, body, one.summary.next_seq or 0, one if header.frame == one.header.frame else None)

    def _open(self, one: Specimen) -> FileSource:
        return self._files.enter_context(FileSource(one.path))

    def _stored(self, header: Header, version: int) -> Iterator[list[Row]]:
        conversation = self._history.get((header.id, header.created_at))
        for compressed in (self._compressed, not self._compressed):
            for branch in conversation.branches_of(layout.log_name(version, compressed)) if conversation else ():
                if branch.kind != "fragment":
                    yield read_rows(branch.lineage.buffered(), compressed, version)


def guessed_header(one: Specimen, neighbours: list[Specimen], state: list[Row]) -> Header | None:
    """For a body whose header is lost everywhere: its id is its folder's name, and its neighbours know the project."""
    known = (other.header.cwd for other in neighbours if other.header)
    older = next((other.header for other in neighbours if other.header and other.lies_in(one.path.parent)), None)
    cwd = next((cwd for cwd in known if layout.project_folder(cwd) == one.file.project), None)
    if not (cwd and state and one.file.folder and one.version in (3, 4)):
        return None
    units = re.sub(r"~([0-9A-F]{4})", lambda match: chr(int(match[1], 16)), one.file.folder)
    session = units.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    if layout.session_folder(session) != one.file.folder:
        return None
    fields = {"type": "session", "version": one.version, "id": session, "createdAt": state[0].time, "cwd": cwd}
    fields |= {"isSeeded": any(row.ends_inheritance for row in state), "delegationDepth": 0}
    fields |= {name: value for name, value in (older.fields if older else {}).items() if name in _KEPT_BY_MIGRATION}
    return Header(b"", one.compressed, fields).changed()


def _may_lack_more(own: Specimen, header: Header, rows: list[Row], state: list[Row]) -> bool:
    """Whether events may be gone for good: in a gap that nothing fills, or in unreadable bytes at the end."""
    if not own.fault:
        return False
    reach = state[-1].next_seq if state else 0
    for row in sorted(rows, key=lambda row: row.seq):
        if row.seq > reach:
            return True
        reach = max(reach, row.next_seq)
    last = rows[-1] if rows else None
    ends_readable = last is not None and last.place.run.end == own.stamp[0] and last.line == last.place.lines - 1
    # A log that is just as long as before it broke has lost nothing. Runs are counted once each.
    size = sum(end - start for start, end in {row.place.run for row in state})
    return not ends_readable and size < own.stamp[0] - len(header.frame)


def _log(header: Header, body: Iterable[bytes]) -> Log:
    return Log(layout.log_name(header.fields["version"], header.compressed), header.frame, body)
