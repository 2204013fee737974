"""The lines of a log, as events."""

from __future__ import annotations

import io
import json
import re
from collections.abc import Iterable, Iterator
from typing import Any

from dsh_keeper.dsh.frames import LogError, decode
from dsh_keeper.storage.disk import Buffer

Event = dict[str, Any]

_SURROGATE = re.compile("[\ud800-\udfff]")
_CLOSER_ERRORS = ("ToolOutcomeUnknownError", "ToolNotStartedError")


def parse(line: bytes) -> Event:
    """One line. The standard parser is used because the host writes lone surrogates, which others reject."""
    try:
        event = json.loads(line.decode(errors="replace"))
    except (ValueError, RecursionError):
        event = None
    if not isinstance(event, dict) or not isinstance(event.get("type"), str):
        raise LogError("BAD_EVENT", "it has a line that is not an event")
    return event


def serialise(event: Event) -> bytes:
    return json.dumps(event, ensure_ascii=False, separators=(",", ":")).encode(errors="backslashreplace") + b"\n"


def lines(parts: Iterable[Buffer], compressed: bool) -> Iterator[bytes]:
    for block in decode(parts, compressed):
        yield from io.BytesIO(block)


def read(parts: Iterable[Buffer], compressed: bool) -> Iterator[Event]:
    """The events in whole frames. Lines that are not events are passed over; a broken frame raises LogError."""
    for line in lines(parts, compressed):
        try:
            yield parse(line)
        except LogError:
            continue


def field(value: Any, *path: str) -> Any:
    """A nested value, or None where the event has another shape."""
    for name in path:
        value = value.get(name) if isinstance(value, dict) else None
    return value


def text_of(value: Any) -> str:
    """A JSON value as text that can be encoded; empty if it is no string."""
    if not isinstance(value, str):
        return ""
    return value if value.isascii() else _SURROGATE.sub("\ufffd", value)


def all_idle(events: Iterable[Event]) -> bool:
    """Whether these events are only what opening a session, forking it or running `/keeper` in it appends."""
    closing, marked_at = False, None
    for event in events:
        kind, data = event["type"], event.get("data")
        if kind == "step/end" or (kind == "tool/result" and field(data, "error", "name") in _CLOSER_ERRORS):
            closing = True  # synthetic only if the turn then ends as interrupted
        elif kind == "turn/end" and field(data, "reason", "kind") == "interrupted":
            closing = False
        elif not (
            # `/keeper sync` is captured between its run and its result, so a result may stand alone.
            kind in ("session/end-seed", "command/done")
            or (kind == "command/run" and field(data, "name") == "keeper")
            or (kind == "session/title" and event.get("time", 0) == marked_at)  # the name that keeper gives a fork
        ):
            return False
        marked_at = event.get("time") if kind == "session/end-seed" else None
    return not closing
