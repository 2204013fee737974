"""The first frame of a log, which says which conversation it holds."""

from __future__ import annotations

from pathlib import Path
from typing import Any, NamedTuple

from dsh_keeper.dsh import events, frames, layout
from dsh_keeper.dsh.frames import LogError, Source

MAX_HEADER_BYTES = 64 << 10


class Header(NamedTuple):
    frame: bytes
    compressed: bool
    fields: dict[str, Any]

    @property
    def id(self) -> str:
        return events.text_of(self.fields["id"])

    @property
    def created_at(self) -> int:
        return int(self.fields["createdAt"])

    @property
    def cwd(self) -> str | None:
        return events.text_of(self.fields.get("cwd")) or None

    @property
    def parent(self) -> str | None:
        return events.text_of(self.fields.get("parentSession")) or None

    @property
    def is_subagent(self) -> bool:
        return self.fields.get("origin") == "subagent"

    def folder(self, home: Path) -> Path:
        """Where the host expects the log. Unlike `id` and `cwd`, it keeps a lone surrogate."""
        return Path(layout.log_file(home, self.cwd and self.fields["cwd"], self.fields["id"], "-").path).parent

    def changed(self, **fields: Any) -> Header:
        merged = {**self.fields, **fields}
        return Header(frames.encode(events.serialise(merged), self.compressed), self.compressed, merged)


def read_header(log: Source, compressed: bool) -> Header | None:
    """The header of a whole log, or None while the host has not finished writing it."""
    end = frames.frame_end(log, 0, compressed)
    if end is None:
        return None
    line, _, rest = next(frames.decode(frames.chunks(log, 0, end), compressed), b"").partition(b"\n")
    fields = header_fields(line)
    if rest or end > MAX_HEADER_BYTES:
        raise LogError("BAD_FIRST_FRAME", "its first frame holds more than the header")
    return Header(log[:end], compressed, fields)


def header_fields(line: bytes) -> dict[str, Any]:
    try:
        fields = events.parse(line) if len(line) <= MAX_HEADER_BYTES else {}
    except LogError:
        fields = {}
    name, created = fields.get("id"), fields.get("createdAt")
    if not (isinstance(name, str) and name and isinstance(created, int | float) and abs(created) < 2**53):
        raise LogError("BAD_HEADER", "its first line is not a session header")
    return fields
