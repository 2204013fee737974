"""The segments of one stream as a tree, and each path through it as a lineage of bytes."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache
from operator import attrgetter
from typing import Protocol

from dsh_keeper.vault.records import Ending, Segment, content_hash
from dsh_keeper.vault.vault import DamageError

ReadSegment = Callable[[Segment], bytes]
_start = attrgetter("start")


class Bytes(Protocol):
    def __len__(self) -> int: ...
    def __getitem__(self, span: slice, /) -> bytes: ...


class Lineage:
    """The first `size` bytes along a path of segments. A fragment is one whose beginning the vault lacks."""

    __slots__ = ("_read", "segments", "size", "start")

    def __init__(self, read: ReadSegment, segments: list[Segment], size: int | None = None) -> None:
        self._read = read
        self.size = size if size is not None else segments[-1].end if segments else 0
        self.segments = segments[: bisect_right(segments, self.size - 1, key=_start)]
        self.start = self.segments[0].start if self.segments else 0

    def __len__(self) -> int:
        return self.size

    def __bool__(self) -> bool:
        return True

    def __getitem__(self, span: slice, /) -> bytes:
        start, stop, _ = span.indices(self.size)
        return b"".join(self.chunks(start, stop))

    @property
    def id(self) -> bytes:
        """Names these bytes as they are cut in this vault."""
        return (self.segments[-1].id if self.segments else b"") + self.size.to_bytes(8)

    def prefix(self, size: int) -> Lineage:
        return Lineage(self._read, self.segments, size)

    def spans(self, start: int = 0) -> Iterator[tuple[Segment, int]]:
        """Each segment from the one that holds `start`, with the offset where the lineage leaves it."""
        segments = self.segments
        for at in range(max(bisect_right(segments, start, key=_start) - 1, 0), len(segments)):
            yield segments[at], segments[at + 1].start if at + 1 < len(segments) else self.size

    def chunks(self, start: int = 0, stop: int | None = None) -> Iterator[bytes]:
        stop = self.size if stop is None else stop
        for segment, end in self.spans(start):
            if max(start, segment.start) >= stop:
                return
            yield self._read(segment)[max(start - segment.start, 0) : min(end, stop) - segment.start]

    def buffered(self) -> Lineage:
        """The same bytes for a caller that slices a little at a time. Its last segment stays in memory."""
        return Lineage(lru_cache(1)(self._read), self.segments, self.size)

    def segment_at(self, offset: int) -> Segment:
        return self.segments[bisect_right(self.segments, offset, key=_start) - 1]

    def boundary_before(self, offset: int) -> int:
        """The last place up to `offset` where the records alone show that a frame ends."""
        at = bisect_right(self.segments, offset, key=_start) - 1
        if at >= 0 and offset == self.segments[at].end and self.segments[at].ending in (Ending.FRAME, Ending.TIP):
            return offset
        while at > 0 and (before := self.segments[at - 1]).end == self.segments[at].start:
            if before.ending in (Ending.FRAME, Ending.TIP):
                break
            at -= 1
        return self.segments[at].start if at >= 0 else 0

    def ends_like(self, other: Bytes) -> bool:
        """Whether `other` has the bytes of the last segment in the same place."""
        return not self.start and _reach(self._read, self.segments[-1], other) >= self.size

    def shared_segments(self, other: Lineage) -> int:
        """How far the records alone show two lineages to agree."""
        shared = 0
        for (mine, end), (theirs, their_end) in zip(self.spans(), other.spans(), strict=False):
            if mine.start != theirs.start or mine.content != theirs.content:
                break
            shared = min(end, their_end)
        return shared

    def shared_with(self, other: Bytes) -> int:
        """The length of the common prefix."""
        shared = self.start or (self.shared_segments(other) if isinstance(other, Lineage) else 0)
        if shared == len(other):
            return shared
        for segment, end in self.spans(shared):
            if end > shared:
                shared = min(_reach(self._read, segment, other), end)
                if shared < end:
                    break
        return shared


class Tree:
    __slots__ = ("_authors", "_parents", "_read", "segments")

    def __init__(self, read: ReadSegment, segments: Iterable[Segment]) -> None:
        self._read = read
        self.segments: dict[bytes, Segment] = {}
        self._authors: dict[bytes, set[str]] = {}
        for segment in segments:
            segment_id = segment.id
            known = self.segments.setdefault(segment_id, segment)
            if known is not segment:  # captured twice: choose by the records, not by their order
                self._authors.setdefault(segment_id, {known.device}).add(segment.device)
                self.segments[segment_id] = min(known, segment, key=_preferred)
        self._parents: dict[bytes, bytes] = {}  # only where the parent holds the byte before
        for segment_id, segment in self.segments.items():
            parent = self.segments.get(parent_id := segment.parent or b"")
            if parent and 0 < segment.start - parent.start <= parent.size:
                self._parents[segment_id] = parent_id

    def authors(self, segment: Segment) -> set[str]:
        return self._authors.get(segment.id) or {segment.device}

    def leaves(self) -> list[Lineage]:
        """Every lineage that no segment continues, fragments included."""
        segments = self.segments
        continued = {parent for child, parent in self._parents.items() if segments[child].start == segments[parent].end}
        return [self.lineage_to(segment_id) for segment_id in sorted(segments.keys() - continued)]

    def longest_match(self, source: Bytes) -> Lineage:
        """The longest prefix of `source` that is stored, however it was cut."""
        best, longest = b"", 0
        children: dict[bytes | None, list[bytes]] = {}
        for segment_id in self.segments:
            children.setdefault(self._parents.get(segment_id), []).append(segment_id)
        waiting = [(root, 0) for root in children.get(None, ())]
        while waiting:
            segment_id, agreed = waiting.pop()
            segment = self.segments[segment_id]
            if segment.start > agreed:
                continue
            try:
                reach = _reach(self._read, segment, source)
            except DamageError:
                continue
            if reach > segment.start:
                longest, best = max((longest, best), (reach, segment_id))
                waiting.extend((child, reach) for child in children.get(segment_id, ()))
        return self.lineage_to(best).prefix(longest) if best else self.nothing()

    def by_id(self, lineage_id: bytes) -> Lineage | None:
        segment_id, size = lineage_id[:-8], int.from_bytes(lineage_id[-8:])
        return self.lineage_to(segment_id).prefix(size) if segment_id in self.segments else None

    def nothing(self) -> Lineage:
        return Lineage(self._read, [])

    def lineage_to(self, segment_id: bytes) -> Lineage:
        path = [segment_id]
        while parent := self._parents.get(path[-1]):
            path.append(parent)
        return Lineage(self._read, [self.segments[one] for one in reversed(path)])


def _preferred(segment: Segment) -> tuple[bool, bool, int, str, bytes]:
    return segment.ending != Ending.TIP, not segment.digest, segment.time, segment.device, segment.digest


def _reach(read: ReadSegment, segment: Segment, source: Bytes) -> int:
    """How far `source` agrees with a segment. The vault is read only where the hashes differ."""
    theirs = source[segment.start : segment.end]
    if len(theirs) == segment.size and content_hash(theirs) == segment.content:
        return segment.end
    if not theirs:
        return segment.start
    ours, low, high = read(segment), 0, len(theirs)
    while low < high:
        middle = (low + high + 1) // 2
        low, high = (middle, high) if ours[low:middle] == theirs[low:middle] else (low, middle - 1)
    return segment.start + low
