"""Joining readable events into states that the host opens: numbered from 0, with no gap and no repeat.

No event is renumbered or altered. Where two writers used the same numbers, each side is a state of its own.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from dsh_keeper.dsh import events, frames
from dsh_keeper.dsh.header import Header
from dsh_keeper.history.doctor.rows import SEED_END, Row, framed

MAX_OTHER_SIDES = 8
_MESSAGES = ("user/message", "assistant/message")


class _Node(NamedTuple):
    row: Row
    parent: int  # -1 before the first event


def longest(own: list[Row], donors: Iterable[list[Row]] = ()) -> list[Row]:
    """The state with the most of a log's `own` events, then the longest. A donor is another copy of the log.

    A donor wins a tie, so that the frames stay those that the vault knows.
    """
    marks = {row.mark for row in own if row.kind != SEED_END}

    def merit(state: list[Row]) -> tuple[int, int]:
        return sum(row.mark in marks for row in state), sum(row.kind != SEED_END for row in state)

    def candidates() -> Iterator[list[Row]]:
        for donor in donors:
            yield _best(_grow(longest(donor), own), marks)
        yield _best(_grow([], own), marks)

    return max(candidates(), key=merit)


def other_sides(own: list[Row], chosen: list[Row]) -> list[list[Row]]:
    """The states in a log that have messages which the chosen one lacks."""
    nodes = _grow(chosen, own)
    messages = [0] * len(nodes)
    for at in range(len(chosen), len(nodes)):
        row, parent = nodes[at]
        messages[at] = (messages[parent] if parent >= 0 else 0) + (row.kind in _MESSAGES)
    continued = {node.parent for node in nodes}
    tips = sorted((at for at, count in enumerate(messages) if count and at not in continued), key=messages.__getitem__)
    return [_path(nodes, tip) for tip in tips[-MAX_OTHER_SIDES:]]


def as_log(header: Header, state: list[Row], compressed: bool) -> tuple[Header, Iterator[bytes]]:
    """A fork must say where its inherited part ends, also when it now ends sooner."""
    size = state[-1].next_seq if state else 0
    inherited = header.fields.get("seedLength")
    if isinstance(inherited, int) and inherited > size:
        header = header.changed(seedLength=size)
    if header.compressed != compressed:
        header = header._replace(compressed=compressed).changed()

    def body() -> Iterator[bytes]:
        yield from framed(state, compressed)
        if header.fields.get("isSeeded") and not any(row.ends_inheritance for row in state):
            time = max((row.time for row in state), default=header.created_at)
            marker = {"type": SEED_END, "seq": size, "time": time, "data": {"inherited": True}}
            yield frames.encode(events.serialise(marker), compressed)

    return header, body()


def _grow(trunk: list[Row], rows: list[Row]) -> list[_Node]:
    """A tree: each row follows one that ends where it begins, the latest open one first."""
    nodes = [_Node(row, at - 1) for at, row in enumerate(trunk)]
    known = {row.mark: at for at, row in enumerate(trunk)}
    # After a gap, rows have a place again only from one that the trunk shares, or from its end.
    ends = {0: -1} | ({trunk[-1].next_seq: len(trunk) - 1} if trunk else {})
    waiting: dict[int, list[int]] = {}  # where a writer stopped, and nothing has followed yet
    for row in rows:
        parent = waiting[row.seq].pop() if waiting.get(row.seq) else ends.get(row.seq)
        at = known.get(row.mark)
        if at is None and parent is not None:
            at = known[row.mark] = len(nodes)
            nodes.append(_Node(row, parent))
        if at is not None:
            ends[row.next_seq] = at
            waiting.setdefault(row.next_seq, []).append(at)
    return nodes


def _best(nodes: list[_Node], marks: set[bytes]) -> list[Row]:
    merits: list[tuple[int, int]] = []
    for row, parent in nodes:
        own, length = merits[parent] if parent >= 0 else (0, 0)
        merits.append((own + (row.mark in marks), length + 1))
    # Of two sides that are equal, the user last saw the one that was written last.
    return _path(nodes, max(range(len(nodes)), key=lambda at: (merits[at], at), default=-1))


def _path(nodes: list[_Node], at: int) -> list[Row]:
    path = []
    while at >= 0:
        row, at = nodes[at]
        path.append(row)
    return path[::-1]
