"""What the chat showed of a log's events, in formats 0, 3 and 4."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterable, Iterator
from typing import Any, Literal

from msgspec import Struct

from dsh_keeper.dsh.attachments import references
from dsh_keeper.dsh.events import Event, field, text_of

Kind = Literal["user", "assistant", "reasoning", "call", "result", "command", "notice", "title"]
Clean = Callable[[str], str]

TITLE = "session/title"
GAP = "keeper/gap"  # the type of an event that stands in for a part of a log that cannot be read

# Messages from these sources are part of the conversation. The others are context that the host gives the model.
_SPEAKERS = ("user", "user-question-reply")
_NOTIFIERS = ("subagent-settled", "agent-message")
_ENDINGS = {
    "aborted": "The turn was stopped",
    "blocked": "The turn was blocked",
    "error": "The turn failed",
    "interrupted": "The turn was interrupted",
    "max-tokens": "The reply reached the output limit",
}
_CALLS_REMEMBERED = 1000


class Attachment(Struct, rename="camel"):
    sha256: str
    name: str
    is_image: bool


class Entry(Struct, rename="camel", omit_defaults=True):
    """One thing shown. `name` is a tool's name, or the heading of a notice."""

    kind: Kind
    text: str
    name: str = ""
    call_id: str = ""
    failed: bool = False
    attachments: tuple[Attachment, ...] = ()
    seq: int = -1
    time: int = 0


def entries(events: Iterable[Event], clean: Clean) -> Iterator[Entry]:
    """Every text passes through `clean` whole, before anything can cut it."""
    tools: dict[str, str] = {}
    for event in events:
        for entry in entries_of(event, clean):
            if entry.kind == "call":
                if len(tools) > _CALLS_REMEMBERED:
                    del tools[next(iter(tools))]
                tools[entry.call_id] = entry.name
            elif entry.kind == "result":
                entry.name = tools.pop(entry.call_id, "")
            yield entry


def entries_of(event: Event, clean: Clean, *, titles: bool = False) -> list[Entry]:
    """An event of an unknown type or shape shows nothing. Nor does a replacement, which only the model sees."""
    reader = _title if titles and event["type"] == TITLE else READERS.get(event["type"])
    if reader is None or isinstance(event.get("surfaceOp"), dict):
        return []
    shown = [
        entry
        for entry in reader(event.get("data"), clean)
        if entry.text or entry.name or entry.attachments or entry.call_id
    ]
    seq, time = event.get("seq"), event.get("time")
    for entry in shown:
        entry.text, entry.name = clean(entry.text), entry.name and clean(entry.name)
        entry.seq, entry.time = seq if type(seq) is int else -1, time if type(time) is int else 0
        for attachment in entry.attachments:
            attachment.name = clean(attachment.name)
    return shown


def _user(data: Any, _: Clean) -> Iterator[Entry]:
    source, content = field(data, "source", "kind"), field(data, "content")
    if source in _SPEAKERS:
        yield _entry("user", _blocks(content))
    elif source in _NOTIFIERS:
        yield _entry("notice", _blocks(content), name="Message from another agent")


def _assistant(data: Any, _: Clean) -> Iterator[Entry]:
    blocks = _blocks(field(data, "message", "content"))
    yield Entry("reasoning", _text(blocks, "reasoning"))
    yield _entry("assistant", blocks)


def _call(data: Any, clean: Clean) -> Iterator[Entry]:
    call_id = text_of(field(data, "callId") or field(data, "subCallId"))
    yield Entry("call", _arguments(field(data, "arguments"), clean), text_of(field(data, "name")), call_id)


def _result(data: Any, _: Clean) -> Iterator[Entry]:
    message = field(data, "message")
    nested = [block for block in _blocks(field(message, "content")) if block.get("type") == "tool-result"]
    for result in nested or [message]:  # formats 0 and 3 nest it
        call_id, failed = text_of(field(result, "toolCallId")), field(result, "isError") is True
        yield _entry("result", _blocks(field(result, "content")), call_id=call_id, failed=failed)


def _dispatch(data: Any, clean: Clean) -> Iterator[Entry]:
    """A tool that the model's own program called."""
    yield from _call(data, clean)
    call_id, failed = text_of(field(data, "subCallId")), field(data, "isError") is True
    yield _entry("result", _blocks(field(data, "content")), call_id=call_id, failed=failed)


def _command(data: Any, _: Clean) -> Iterator[Entry]:
    yield Entry("command", f"/{text_of(field(data, 'name'))} {text_of(field(data, 'args')).strip()}".rstrip())


def _command_done(data: Any, _: Clean) -> Iterator[Entry]:
    if text := text_of(field(data, "text")):
        yield Entry("notice", text, "Command output", failed=field(data, "kind") == "error")


def _compaction(data: Any, _: Clean) -> Iterator[Entry]:
    yield _entry("notice", _blocks(field(data, "summary")), name="Context compacted")


def _turn_end(data: Any, _: Clean) -> Iterator[Entry]:
    if heading := _ENDINGS.get(text_of(field(data, "reason", "kind"))):
        yield Entry("notice", text_of(field(data, "reason", "error", "message")), heading, failed=True)


def _title(data: Any, _: Clean) -> Iterator[Entry]:
    if field(data, "source", "kind") != "fallback":  # that one only repeats the start of the first message
        yield Entry("title", text_of(field(data, "title")))


def _gap(_data: Any, _: Clean) -> Iterator[Entry]:
    yield Entry("notice", "", "A part of the log cannot be read here", failed=True)


READERS: dict[str, Callable[[Any, Clean], Iterator[Entry]]] = {
    "user/message": _user,
    "assistant/message": _assistant,
    "tool/call": _call,
    "tool/result": _result,
    "tool/code-dispatch": _dispatch,
    "tool/ptc-dispatch": _dispatch,
    "command/run": _command,
    "command/done": _command_done,
    "compaction/summary": _compaction,
    "turn/end": _turn_end,
    GAP: _gap,
}


def _blocks(content: Any) -> list[dict[str, Any]]:
    return [block for block in content if isinstance(block, dict)] if isinstance(content, list) else []


def _text(blocks: list[dict[str, Any]], kind: str) -> str:
    return "\n\n".join(text_of(block.get("text")) for block in blocks if block.get("type") == kind)


def _entry(kind: Kind, blocks: list[dict[str, Any]], **details: Any) -> Entry:
    attachments = tuple(
        Attachment(reference.sha256, text_of(field(block, "attachment", "name")), not reference.file_name)
        for block in blocks
        if block.get("type") in ("image", "file")
        for reference in references(block)
    )
    return Entry(kind, _text(blocks, "text"), attachments=attachments, **details)


def _arguments(arguments: Any, clean: Clean) -> str:
    """A line for each argument, so that a command or a file's content reads without JSON's escapes."""
    text = clean(_value(arguments))  # some secrets are known only by the quotes that are about to go
    try:
        values = [(text_of(name), _value(value)) for name, value in json.loads(text).items()]
    except (ValueError, RecursionError, AttributeError):  # the model wrote no JSON object
        return "" if arguments is None else text
    return "\n".join(f"{name}:\n{value}" if "\n" in value else f"{name}: {value}" for name, value in values)


def _value(value: Any) -> str:
    return text_of(value if isinstance(value, str) else json.dumps(value, ensure_ascii=False))
