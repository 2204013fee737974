"""One branch of a conversation, as the chat showed it or as the host wrote it."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from datetime import datetime
from functools import partial
from itertools import chain
from typing import NamedTuple

from dsh_keeper.dsh import events, frames, layout, transcript
from dsh_keeper.dsh.events import Event
from dsh_keeper.dsh.frames import LogError
from dsh_keeper.dsh.tally import NEWEST_KNOWN_FORMAT
from dsh_keeper.dsh.transcript import Entry
from dsh_keeper.history import reading
from dsh_keeper.history.branches import Branch, framed
from dsh_keeper.history.context import Context
from dsh_keeper.history.conversations import Conversation
from dsh_keeper.history.digests import runs
from dsh_keeper.history.masking import Masking
from dsh_keeper.reports import Data, KeeperError, Problem, Report
from dsh_keeper.vault.blobs import read_blob
from dsh_keeper.vault.vault import DamageError
from dsh_keeper.wording import count, moment

MAX_IMAGE_BYTES = 32 << 20


class Options(NamedTuple):
    branch: str = ""  # the visible one if empty
    reasoning: bool = True
    max_tool_chars: int = 0  # no limit if 0
    show_secrets: bool = False


class Heading(Data):
    session_id: str
    title: str
    project: str | None
    device: str
    created_at: datetime
    branch: str | None  # None for the visible one


class Transcript(NamedTuple):
    """`problems` fills up as the entries are read. `image` gives no bytes for one that cannot be shown."""

    heading: Heading
    entries: Iterator[Entry]
    image: Callable[[str], bytes]
    problems: list[Problem]


class TranscriptReport(Report):
    conversation: Heading
    entries: list[Entry]


def open_transcript(ctx: Context, session: str, options: Options) -> Transcript:
    conversation, branch, problems = _choose(ctx, session, options.branch)
    if layout.generation(branch.stream) > NEWEST_KNOWN_FORMAT:
        message = f"{conversation.id} has a newer log format than keeper knows, so its transcript may lack parts."
        problems.append(Problem("NEWER_FORMAT", f"{message} --raw gives all of it.", "note", conversation.id))
    masking = Masking(ctx, show_secrets=options.show_secrets)
    heading = Heading(
        conversation.id,
        masking.title(conversation),
        conversation.folder_on(ctx.device.known_id),
        conversation.history.device_name(branch.device),
        moment(conversation.key[1]),
        None if branch.kind == "visible" else f"{branch.id} ({branch.kind})",
    )
    clean = masking.of(conversation)
    entries = _shortened(transcript.entries(_events(conversation, branch, problems), clean), options)
    return Transcript(heading, entries, partial(_image, conversation, problems), problems)


def read_transcript(ctx: Context, session: str, options: Options) -> TranscriptReport:
    """All of it, in memory."""
    opened = open_transcript(ctx, session, options)
    return TranscriptReport(opened.heading, list(opened.entries), problems=opened.problems)


def raw_log(ctx: Context, session: str, branch_name: str, *, decoded: bool) -> tuple[Iterator[bytes], list[Problem]]:
    """The log file's bytes, or its lines. Nothing is left out: damage to the vault raises an error."""
    conversation, branch, problems = _choose(ctx, session, branch_name)
    header = conversation.header(branch.stream, ctx.device.known_id) or conversation.origin

    def parts() -> Iterator[bytes]:
        try:
            if decoded:
                body = framed(branch.lineage).chunks()
                yield from frames.decode(chain([header.frame], body), layout.is_compressed(branch.stream))
            else:
                yield from chain([header.frame], branch.lineage.chunks())
        except (DamageError, LogError) as error:
            message = f"{conversation.id} cannot be given exactly: {error}. Without --raw you get all that is readable."
            raise KeeperError(error.code, message) from None

    return parts(), problems


def _choose(ctx: Context, session: str, name: str) -> tuple[Conversation, Branch, list[Problem]]:
    conversation = ctx.history().find(session)
    branch, report = conversation.branch(name) if name else conversation.branches[0], Report(problems=ctx.notes)
    if branch.kind == "fragment":
        message = f"The vault lacks the beginning of this branch of {conversation.id}. Run `keeper verify`."
        report.add("FRAGMENT", message, "error", conversation.id)
    if not name and len(conversation.branches) > 1:
        others = ", ".join(f"{other.id} ({other.kind})" for other in conversation.branches[1:])
        report.add("OTHER_BRANCHES", f"{conversation.id} has more for --branch: {others}.", "note", conversation.id)
    return conversation, branch, report.problems


def _events(conversation: Conversation, branch: Branch, problems: list[Problem]) -> Iterator[Event]:
    lineage = branch.lineage
    parts = chain.from_iterable(reading.blocks(lineage, run) for run in runs(lineage))
    tail = (
        [LogError(branch.fault.code, branch.fault.reason)]
        if branch.fault and len(framed(lineage)) < len(lineage)
        else []
    )
    for part in chain(parts, tail):
        if isinstance(part, bytes):
            yield from events.read([part], compressed=False)
            continue
        yield {"type": transcript.GAP}
        if (problem := reading.unreadable(conversation, part)) not in problems:
            problems.append(problem)


def _shortened(entries: Iterator[Entry], options: Options) -> Iterator[Entry]:
    limit = options.max_tool_chars
    for entry in entries:
        if entry.kind in ("call", "result") and 0 < limit < len(entry.text):
            entry.text = f"{entry.text[:limit]}\n… and {count(len(entry.text) - limit, 'more character')}"
        if entry.kind != "reasoning" or options.reasoning:
            yield entry


def _image(conversation: Conversation, problems: list[Problem], sha256: str) -> bytes:
    vault = conversation.history.vault
    parts = vault.catalogue.blob(sha256)
    try:
        return b"" if parts and parts[0].total > MAX_IMAGE_BYTES else b"".join(read_blob(vault, sha256))
    except DamageError as error:
        message = f"The image {sha256[:12]} is left out: {error}."
        problems.append(Problem(error.code, message, "error" if parts else "note", conversation.id))
        return b""
