"""Whether the turns of an older log format went along when the host migrated a conversation."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

from dsh_keeper.dsh import events, frames, layout
from dsh_keeper.dsh.frames import LogError, Source
from dsh_keeper.history.branches import Branch
from dsh_keeper.vault.vault import DamageError

if TYPE_CHECKING:
    from dsh_keeper.history.conversations import History

# Migration renumbers and reshapes events, but keeps the type and time of these.
_LANDMARKS = ("user/message", "assistant/message")


def contains_last_turn(newer: Source, newer_stream: str, older: Source, older_stream: str) -> bool:
    try:
        last = None
        for last in _landmarks(older, older_stream):  # noqa: B007
            pass
        return last is None or last in _landmarks(newer, newer_stream)
    except LogError:
        return False


def was_carried_over(history: History, older: Branch, newer: Iterable[Branch]) -> bool:
    for branch in newer:
        if branch.stream == older.stream or branch.kind not in ("visible", "archived"):
            continue
        key = b"carried" + older.lineage.id + branch.lineage.id
        carried: bool | None = history.derived.get(key, bool)
        if carried is None:
            try:
                carried = contains_last_turn(
                    branch.lineage.buffered(), branch.stream, older.lineage.buffered(), older.stream
                )
            except DamageError:
                continue
            history.derived.put(key, carried)
        if carried:
            return True
    return False


def _landmarks(body: Source, stream: str) -> Iterator[tuple[str, object]]:
    compressed = layout.is_compressed(stream)
    for event in events.read((cut.data for cut in frames.cuts(body, 0, compressed)), compressed):
        if event["type"] in _LANDMARKS:
            yield event["type"], event.get("time")
