"""How two bodies of one stream relate: where they part, and whether what follows is real work."""

from __future__ import annotations

from blake3 import blake3
from msgspec import Struct

from dsh_keeper.dsh import events, frames
from dsh_keeper.dsh.frames import LogError, Source
from dsh_keeper.vault.tree import Lineage


class Tail(Struct, frozen=True, array_like=True):
    """What one side has beyond the shared frames."""

    is_idle: bool
    first_frame: bytes  # its hash; empty if there is none


class Parting(Struct, frozen=True, array_like=True):
    shared: int
    ours: Tail
    theirs: Tail

    def swapped(self) -> Parting:
        return Parting(self.shared, self.theirs, self.ours)


def whole_prefix(lineage: Lineage, size: int, compressed: bool, same_bytes: Source | None = None) -> int:
    """The end of the last whole frame within the first `size` bytes."""
    at, source = lineage.boundary_before(size), lineage.buffered() if same_bytes is None else same_bytes
    try:
        while at < size and (end := frames.frame_end(source, at, compressed)) and end <= size:
            at = end
    except LogError:
        pass
    return at


def part(ours: Lineage, theirs: Source, compressed: bool) -> Parting:
    shared = whole_prefix(ours, ours.shared_with(theirs), compressed)
    theirs = theirs.buffered() if isinstance(theirs, Lineage) else theirs
    return Parting(shared, tail(ours.buffered(), shared, compressed), tail(theirs, shared, compressed))


def tail(body: Source, start: int, compressed: bool) -> Tail:
    """A torn end counts for nothing. Damage counts as real, so that it is never dropped unasked."""
    first = blake3()
    try:
        end = frames.frame_end(body, start, compressed) if start < len(body) else None
        if end is None:
            return Tail(True, b"")
        for chunk in frames.chunks(body, start, end):
            first.update(chunk)
        lines = events.lines((cut.data for cut in frames.cuts(body, start, compressed, 32 << 10)), compressed)
        return Tail(events.all_idle(map(events.parse, lines)), first.digest(16))
    except LogError:
        return Tail(False, first.digest(16))
