"""The sample home: three short conversations in the host's format, one of them with a file attached."""

from __future__ import annotations

from collections.abc import Iterator
from hashlib import sha256
from pathlib import Path
from typing import Any

from dsh_keeper.dsh import attachments, events, frames, layout
from dsh_keeper.storage import disk

_START = 1_798_000_000_000
_NOTES = "Agenda\n1. Ship the release\n2. 整理文档\n".encode()
_CONVERSATIONS = {
    "release-notes": (
        ("Draft release notes for 2.1", "Here is a draft:\n\n- Sync resumes after a lost connection."),
        ("Add the upgrade step.", "Added: run `migrate` once after installing."),
    ),
    "flaky-test": (("Why does test_retry fail at night?", "It compares local time with UTC. Use UTC on both sides."),),
    "meeting": (("总结这份议程", "议程有两项：发布新版本，整理文档。"),),
}

Draft = tuple[str, dict[str, Any]]  # an event's type and data


def turn(number: int, prompt: str, reply: str, *blocks: dict[str, Any]) -> Iterator[list[Draft]]:
    """One turn, in the two frames that the host flushes. `blocks` go with the prompt."""
    step = {"turn": number, "step": 1}
    asked = {"id": f"user-{number}", "role": "user", "content": [{"type": "text", "text": prompt}, *blocks]}
    answer = {"id": f"reply-{number}", "role": "assistant", "content": [{"type": "text", "text": reply}]}
    source = {"kind": "model", "provider": "deepseek-official", "model": "deepseek-flash"}
    title = {"title": prompt[:40], "messageSeqs": [], "source": {"kind": "user"}}
    yield [
        ("turn/start", {"turn": number}),
        ("step/start", step),
        ("user/message", {**asked, "source": {"kind": "user"}}),
        *[("session/title", title)] * (number == 1),
    ]
    yield [
        ("assistant/message", {**step, "message": {**answer, "source": source}, "stream": []}),
        ("step/end", step),
        ("turn/end", {"turn": number, "reason": {"kind": "completed"}}),
    ]


def lines(drafts: list[Draft], first_seq: int, time: int) -> bytes:
    return b"".join(
        events.serialise(
            {"type": kind, "seq": seq, "time": time + seq, "data": data}
            | ({"surfaceOp": "append"} if kind.endswith("/message") else {})
        )
        for seq, (kind, data) in enumerate(drafts, first_seq)
    )


def header_line(session_id: str, cwd: str, created: int = _START, **more: Any) -> bytes:
    fields = {"type": "session", "version": 4, "id": session_id, "createdAt": created, "cwd": cwd}
    return events.serialise(fields | {"isSeeded": False, "delegationDepth": 0} | more)


def write_sample_home(home: Path, project: Path) -> None:
    project.mkdir(parents=True, exist_ok=True)
    notes = attachments.Reference(sha256(_NOTES).hexdigest(), "agenda.txt")
    for path in attachments.paths(home, notes):
        disk.save(path, _NOTES, durable=False)
    facts = {"attachmentId": f"sha256:{notes.sha256}", "name": notes.file_name, "bytes": len(_NOTES)}
    for session_id, exchanges in _CONVERSATIONS.items():
        blocks = [{"type": "file", "attachment": facts}] * (session_id == "meeting")
        texts, seq = [header_line(session_id, str(project))], 0
        for number, (prompt, reply) in enumerate(exchanges, 1):
            for drafts in turn(number, prompt, reply, *blocks):
                texts.append(lines(drafts, seq, _START))
                seq += len(drafts)
        log = layout.log_file(home, str(project), session_id, layout.log_name(4))
        disk.save(Path(log.path), *(frames.encode(text, compressed=True) for text in texts), durable=False)
