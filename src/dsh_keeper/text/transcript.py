"""A transcript as Markdown or JSON lines, and the wording that they share with the page."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from functools import cache
from typing import TYPE_CHECKING

import msgspec

from dsh_keeper.dsh.transcript import Attachment, Entry
from dsh_keeper.history.extract import Heading, Transcript
from dsh_keeper.wording import inert, local_time, moment, one_line

if TYPE_CHECKING:
    from markdown_it import MarkdownIt

MAX_MARKDOWN_CHARS = 200_000  # a longer message is shown as plain text
_MAY_ACT = re.compile(r"<|!\[|```|~~~")


def as_json_lines(transcript: Transcript) -> Iterator[str]:
    yield _json_line({"kind": "session", **msgspec.to_builtins(transcript.heading)})
    for entry in transcript.entries:
        yield _json_line(msgspec.to_builtins(entry))


def as_markdown(transcript: Transcript) -> Iterator[str]:
    yield inert(f"# {_plain(title(transcript.heading))}\n\n")
    yield from (inert(f"- {name}: {_code(value)}\n") for name, value in facts(transcript.heading))
    for speaker, entry in with_speakers(transcript):
        blocks = [f"## {speaker}, {when(entry)}"] if speaker else []
        if heading := label(entry):
            blocks.append(f"**{_plain(heading)}**")
        if entry.text:
            blocks.append(_body(entry.kind, inert(entry.text)))
        blocks += [_plain(attachment_label(attachment)) for attachment in entry.attachments]
        yield inert("".join(f"\n{block}\n" for block in blocks))


def title(heading: Heading) -> str:
    return heading.title or heading.session_id


def facts(heading: Heading) -> list[tuple[str, str]]:
    known = {
        "Session": heading.session_id,
        "Branch": heading.branch,
        "Project": heading.project,
        "Device": heading.device,
        "Started": local_time(heading.created_at),
    }
    return [(name, value) for name, value in known.items() if value]


def with_speakers(transcript: Transcript) -> Iterator[tuple[str, Entry]]:
    """Each entry, with its speaker's name where a new section starts."""
    last = ""
    for entry in transcript.entries:
        speaker = "User" if entry.kind in ("user", "command") else last if entry.kind == "notice" else "Assistant"
        yield speaker if speaker != last or entry.kind in ("user", "command") else "", entry
        last = speaker


def when(entry: Entry) -> str:
    return local_time(moment(entry.time))


def label(entry: Entry) -> str:
    """What stands above an entry that is no message."""
    if entry.kind == "result":
        return f"{'Error from' if entry.failed else 'Result of'} {entry.name or 'a tool'}"
    return {"reasoning": "Reasoning", "call": f"Call to {entry.name}"}.get(entry.kind, entry.name)


def attachment_label(attachment: Attachment) -> str:
    return f"{'Image' if attachment.is_image else 'File'}: {attachment.name or attachment.sha256[:12]}"


def _json_line(value: object) -> str:
    """JSON escapes the controls of ASCII by itself, but not the others that can drive a terminal."""
    line = json.dumps(value, ensure_ascii=False)
    return re.sub("[\x7f-\x9f\u2028-\u202e\u2066-\u2069]", lambda found: f"\\u{ord(found[0]):04x}", line) + "\n"


def _body(kind: str, text: str) -> str:
    text = text.rstrip()
    prose = "\n".join(f"> {line}".rstrip() for line in text.split("\n")) if kind in ("reasoning", "notice") else text
    if kind not in ("call", "result", "command") and _stays_text(prose):
        return prose
    fence = _longer_than_any_backticks(text, 3)
    return f"{fence}\n{text}\n{fence}"


def _stays_text(text: str) -> bool:
    """False if a viewer would run HTML in it, fetch an image, or let an open code block swallow what follows."""
    if not _MAY_ACT.search(text):
        return True
    if len(text) > MAX_MARKDOWN_CHARS or text[0].isspace():  # an indent could join a list in the message before
        return False
    blocks = _viewer().parse(f"{text}\n\n# end")
    return blocks[-1].type == "heading_close" and not any(
        token.type in ("html_block", "html_inline", "image") or (token.type == "text" and "![" in token.content)
        for block in blocks
        for token in (block, *(block.children or ()))
    )


@cache
def _viewer() -> MarkdownIt:
    from markdown_it import MarkdownIt

    return MarkdownIt()


def _plain(text: str) -> str:
    return re.sub(r"[\\`*<\[]", r"\\\g<0>", one_line(text, 300))


def _code(text: str) -> str:
    marks, padding = _longer_than_any_backticks(text, 1), " " * ("`" in text)
    return f"{marks}{padding}{one_line(text, 1000)}{padding}{marks}"


def _longer_than_any_backticks(text: str, least: int) -> str:
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", text))])
