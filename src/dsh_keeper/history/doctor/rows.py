"""The events that can still be read in a log, however broken it is."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import groupby
from typing import NamedTuple

from blake3 import blake3

from dsh_keeper.dsh import events, frames
from dsh_keeper.dsh.frames import CHUNK_BYTES, LogError, Source
from dsh_keeper.dsh.tally import Tally
from dsh_keeper.threads import batches
from dsh_keeper.vault.vault import DamageError

SEED_END = "session/end-seed"


class Run(NamedTuple):
    """One frame that decodes, or several where a line goes on from one into the next."""

    start: int
    end: int


class Place(NamedTuple):
    """A run in its log. It can be copied as it is if all of its `lines` are wanted."""

    source: Source
    compressed: bool
    run: Run
    lines: int


class Row(NamedTuple):
    """An event, or several that format 0 packs into one line. `mark` tells it from another with its number."""

    seq: int
    next_seq: int
    mark: bytes
    kind: str
    time: int
    ends_inheritance: bool
    line: int
    place: Place


def intact_runs(source: Source, compressed: bool, start: int = 0) -> Iterator[Run]:
    """After bytes that do not decode, it goes on at the next frame that does."""
    at = start
    while at < len(source):
        end, is_closed = None, True
        try:
            end = frames.frame_end(source, at, compressed) or (None if compressed else len(source))
            for block in frames.decode(frames.chunks(source, at, end or at), compressed):
                is_closed = block.endswith(b"\n")
        except LogError:
            end = None if compressed else end
        if end is None:
            start = at = _next_magic(source, at + 1)
            continue
        at = end
        if is_closed or end == len(source):
            yield Run(start, end)
            start = end


def read_rows(source: Source, compressed: bool, version: int) -> list[Row]:
    """In the order of the file. The header is no row."""
    rows: list[Row] = []
    with suppress(DamageError):  # a lineage of the vault is good up to its own damage
        for run in intact_runs(source, compressed):
            found, count = [], 0
            with suppress(LogError):  # a line past the limit
                for count, line in enumerate(events.lines(frames.chunks(source, *run), compressed), 1):
                    if facts := _facts(line, version):
                        found.append((*facts, count - 1))
                place = Place(source, compressed, run, count if line.endswith(b"\n") else -1) if found else None
                rows += (Row(*facts, place) for facts in found if place)
    return rows


def text_of(rows: Iterable[Row]) -> Iterator[bytes]:
    for _, some in groupby(rows, lambda row: id(row.place)):
        together = list(some)
        place, wanted = together[0].place, {row.line for row in together}
        lines = events.lines(frames.chunks(place.source, *place.run), place.compressed)
        yield from (line.rstrip(b"\n") + b"\n" for number, line in enumerate(lines) if number in wanted)


def framed(rows: Iterable[Row], compressed: bool) -> Iterator[bytes]:
    """A body of these rows. Only a frame that is not wanted whole, or is of the other kind, is made anew."""

    def is_whole(together: list[Row]) -> bool:
        return together[0].place.compressed == compressed and len(together) == together[0].place.lines

    for whole, groups in groupby((list(some) for _, some in groupby(rows, lambda row: id(row.place))), is_whole):
        if whole:
            for together in groups:
                yield from frames.chunks(together[0].place.source, *together[0].place.run)
        else:
            for lines in batches(text_of(row for together in groups for row in together), len, CHUNK_BYTES):
                yield frames.encode(b"".join(lines), compressed)


def _facts(line: bytes, version: int) -> tuple[int, int, bytes, str, int, bool] | None:
    tally = Tally(version)
    tally.feed(line)
    if tally.fault or tally.first_seq is None or tally.next_seq is None:
        return None
    try:
        event = events.parse(line)
    except LogError:
        return None
    inherited = event["type"] == SEED_END and events.field(event, "data", "inherited") is True
    return tally.first_seq, tally.next_seq, blake3(line.rstrip()).digest(12), event["type"], tally.last_time, inherited


def _next_magic(source: Source, start: int) -> int:
    step = 64 << 10
    for at in range(start, len(source), step):
        if (found := source[at : at + step + len(frames.MAGIC)].find(frames.MAGIC)) >= 0:
            return at + found
    return len(source)
