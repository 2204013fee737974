"""One quick pass over decoded lines: their types, sequence numbers, title and last activity."""

from __future__ import annotations

import io
import re
from typing import Any, NamedTuple

import msgspec

from dsh_keeper.dsh import events, frames
from dsh_keeper.dsh.frames import LogError, Source

NEWEST_KNOWN_FORMAT = 4
MAX_TITLE_CHARS = 300
# How the host starts every event. Reading only this much of a line is several times faster than parsing it.
_HEAD = re.compile(rb'\{"type":"([^"]{1,100}+)","seq":([0-9]{1,15}+),"time":([0-9]{1,15}+)[,}]').match
_NOT_ACTIVITY = frozenset((b"session/end-seed", b"command/run", b"command/done"))


class Fault(NamedTuple):
    code: str
    reason: str


class Tally:
    def __init__(self, version: int, next_seq: int | None = None, *, has_checksums: bool = False) -> None:
        self._has_checksums = has_checksums  # then a line is as its writer made it, and need not be parsed
        self._checked = version <= NEWEST_KNOWN_FORMAT  # a later format may have other rules
        self.first_seq: int | None = None
        self.next_seq = next_seq
        self.lines = 0
        self.types: set[bytes] = set()
        self.title: str | None = None
        self.last_time = 0
        self.fault: Fault | None = None

    def feed(self, block: bytes) -> None:
        """Take in a block of whole lines."""
        expected, types, lines = self.next_seq, self.types, io.BytesIO(block).readlines()
        last_time: bytes | int = self.last_time
        for line in lines:
            if (head := _HEAD(line)) and (line.endswith(b"}\n") if self._has_checksums else _is_json(line)):
                kind, digits, time = head.groups()
                seq, span = int(digits), 1
                types.add(kind)
            elif row := self._unusual(line):
                kind, seq, time, span = row
            else:
                continue
            if seq != expected:
                self._out_of_step(seq, expected)
            expected = seq + span
            if kind == b"session/title":
                self._take_title(line)
            if kind not in _NOT_ACTIVITY:
                last_time = time
        self.lines += len(lines)
        self.next_seq, self.last_time = expected, int(last_time)
        if b"\0" in block:
            self.fail("ZERO_FILLED", "part of it is filled with zero bytes")

    def fail(self, code: str, reason: str) -> None:
        self.fault = self.fault or Fault(code, reason)

    def _unusual(self, line: bytes) -> tuple[bytes, int, Any, int] | None:
        """A packed row of format 0, an event with its keys in another order, or no event."""
        try:
            event = events.parse(line)
        except LogError as error:
            if self._checked:
                self.fail("ZERO_FILLED" if b"\0" in line else error.code, str(error))
            return None
        kind, span = events.text_of(event["type"]).encode()[:100], 1
        if "seq0" in event:
            members = events.field(event, "data", "texts") or events.field(event, "data", "args")
            span = len(members) if isinstance(members, list) else 1
        else:
            self.types.add(kind)
        seq, time = (event.get(name, event.get(f"{name}0")) for name in ("seq", "time"))
        if type(seq) is not int or not 0 <= seq < 2**53:
            if self._checked:
                self.fail("SEQ_MISSING", "an event has no sequence number")
            return None
        return kind, seq, time if type(time) is int and 0 <= time < 2**53 else 0, span

    def _out_of_step(self, seq: int, expected: int | None) -> None:
        if not self._checked:
            return
        if expected is None:
            self.first_seq = seq
        else:
            self.fail(*sequence_fault(seq, expected))

    def _take_title(self, line: bytes) -> None:
        try:
            self.title = events.text_of(events.field(events.parse(line), "data", "title"))[:MAX_TITLE_CHARS]
        except LogError as error:
            self.fail(error.code, str(error))


def _is_json(line: bytes) -> bool:
    try:
        return bool(msgspec.json.decode(line, type=msgspec.Raw))
    except (msgspec.DecodeError, RecursionError):
        return False


def sequence_fault(seq: int, expected: int) -> Fault:
    if seq < expected:
        return Fault("SEQ_REPEATED", f"event number {seq} is repeated")
    return Fault("SEQ_MISSING", f"event number {expected} is missing")


def valid_prefix(body: Source, version: int, compressed: bool) -> tuple[int, Fault | None]:
    """How many bytes of whole frames the host would accept, and what stops it there. A torn tail is no fault."""
    at, next_seq = 0, 0
    while True:
        try:
            end = frames.frame_end(body, at, compressed)
            if end is None:
                return at, None
            tally = Tally(version, next_seq, has_checksums=compressed)
            for block in frames.decode(frames.chunks(body, at, end), compressed):
                tally.feed(block)
        except LogError as error:
            zeros = not body[at : at + 8].strip(b"\0")
            return at, Fault("ZERO_FILLED", "its tail is zero-filled") if zeros else Fault(error.code, str(error))
        if tally.fault:
            return at, tally.fault
        at, next_seq = end, tally.next_seq or 0
