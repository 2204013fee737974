"""The framing that makes a copy of a log open as a conversation of its own."""

from __future__ import annotations

from dsh_keeper.dsh import events, frames
from dsh_keeper.dsh.header import Header

FORK_PREFIX = "fork-"


def fork_header(header: Header, version: int, fork_id: str, inherited_events: int) -> Header:
    seed = {"isSeeded": True} if version else {"seedLength": inherited_events}
    return header.changed(id=fork_id, parentSession=header.id, **seed)


def closing_frame(version: int, compressed: bool, next_seq: int, time: int, title: str) -> bytes:
    """Ends the inherited part, and names the fork."""
    closing = (
        ("session/end-seed", {"inherited": True} if version else {}),
        ("session/title", {"title": title, "messageSeqs": [], "source": {"kind": "user"}}),
    )
    lines = (
        events.serialise({"type": kind, "seq": seq, "time": time, "data": data})
        for seq, (kind, data) in enumerate(closing, next_seq)
    )
    return frames.encode(b"".join(lines), compressed)
