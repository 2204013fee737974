"""Finds text that people saw, in every branch of every conversation. Nothing is indexed."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator
from datetime import datetime
from itertools import takewhile
from typing import NamedTuple

from dsh_keeper.dsh import events, transcript
from dsh_keeper.dsh.frames import CHUNK_BYTES, LogError
from dsh_keeper.dsh.transcript import Clean
from dsh_keeper.history import reading
from dsh_keeper.history.context import Context
from dsh_keeper.history.conversations import Conversation
from dsh_keeper.history.digests import Run, runs
from dsh_keeper.history.masking import Masking
from dsh_keeper.history.selection import Filters, select
from dsh_keeper.reports import Data, Problem, Report
from dsh_keeper.scanning.query import Query
from dsh_keeper.threads import batches, in_parallel
from dsh_keeper.wording import moment, one_line

DEFAULT_LIMIT = 50
_CONTEXT_CHARS = 60
_MAX_MATCH_CHARS = 300
_SPACES = re.compile(r"\s+")
# The start of a line that shows nothing, such as a system prompt. Most words are in those too.
_UNSHOWN = re.compile(
    rb'\{"type":"(?!(?:%s)")[\w/-]+","seq' % "|".join([*transcript.READERS, transcript.TITLE]).encode()
)


class Options(NamedTuple):
    regex: bool = False
    limit: int = DEFAULT_LIMIT  # no limit if 0
    show_secrets: bool = False
    filters: Filters = Filters()


class Hit(Data):
    """The first match in one message, tool call, result or title, with the text around it on one line."""

    session_id: str
    title: str
    project: str | None
    device: str
    branch: str | None  # None for the visible one
    kind: str
    seq: int
    time: datetime
    before: str
    match: str
    after: str


class SearchReport(Report):
    hits: list[Hit]
    more: bool  # there are older hits beyond the limit
    conversations: int


class _Piece(NamedTuple):
    conversation: Conversation
    branch: int
    run: Run
    latest: float  # none of its events is later


class _Found(NamedTuple):
    piece: _Piece
    kind: str
    seq: int
    time: int
    context: tuple[str, str, str]


def search(ctx: Context, text: str, options: Options = Options()) -> SearchReport:  # noqa: B008
    """The newest pieces come first, so a common word is done as soon as it has enough hits."""
    query, masking = Query(text, regex=options.regex), Masking(ctx, show_secrets=options.show_secrets)
    history, limit = ctx.history(), options.limit
    chosen = select(history, options.filters)
    pieces = sorted((piece for one in chosen for piece in _pieces(one)), key=lambda piece: -piece.latest)
    found: list[_Found] = []
    problems: dict[str, Problem] = {}

    def may_matter(piece: _Piece) -> bool:
        return not 0 < limit < len(found) or piece.latest >= found[limit].time

    def work(batch: list[_Piece]) -> tuple[int, list[_Found]]:
        return sum(map(_size, batch)), [one for piece in batch for one in _examine(piece, query, masking, problems)]

    with ctx.progress("Searching", sum(map(_size, pieces))) as advance:
        for size, fresh in in_parallel(work, batches(takewhile(may_matter, pieces), _size, CHUNK_BYTES // 2)):
            advance(size)
            found += fresh
            if limit and fresh:
                found = _newest_first(found)[: limit + 1]
    found = _newest_first(found)
    shown = found[: limit or None]
    history.prepare(list({one.piece.conversation for one in shown}))
    hits = [_hit(one, masking, ctx.device.known_id) for one in shown]
    troubles = [problems[message] for message in sorted(problems)]
    return SearchReport(hits, len(found) > len(hits), len(chosen), problems=ctx.notes + troubles)


def _pieces(conversation: Conversation) -> Iterator[_Piece]:
    """What branches share is searched once, as part of the first."""
    seen: set[tuple[bytes, int]] = set()
    for number, branch in enumerate(conversation.branches):
        for run in runs(branch.lineage):
            if (place := (run.segment.id, run.end)) not in seen:
                seen.add(place)
                digest = conversation.history.digests.known(run)
                is_dated = digest and not digest.fault and not any(kind.startswith("command/") for kind in digest.types)
                yield _Piece(conversation, number, run, digest.last_time if digest and is_dated else math.inf)


def _size(piece: _Piece) -> int:
    return piece.run.end - piece.run.start


def _examine(piece: _Piece, query: Query, masking: Masking, problems: dict[str, Problem]) -> Iterator[_Found]:
    clean = masking.of(piece.conversation)
    for block in reading.blocks(piece.conversation.branches[piece.branch].lineage, piece.run):
        if not isinstance(block, bytes):
            problem = reading.unreadable(piece.conversation, block)
            problems[problem.message] = problem
            continue
        for line in query.lines(block):
            # Secrets are masked before matching, so neither a hit nor its context can give away a part of one.
            for entry in _entries(line, clean):
                text = "\n".join([entry.text, *(attachment.name for attachment in entry.attachments)])
                if match := next((one for one in query.pattern.finditer(text) if one.end() > one.start()), None):
                    yield _Found(piece, entry.kind, entry.seq, entry.time, _context(match))


def _entries(line: bytes, clean: Clean) -> list[transcript.Entry]:
    try:
        return [] if _UNSHOWN.match(line) else transcript.entries_of(events.parse(line), clean, titles=True)
    except LogError:
        return []


def _context(match: re.Match[str]) -> tuple[str, str, str]:
    text, (start, end) = match.string, match.span()
    before = "…" * (start > _CONTEXT_CHARS) + text[max(start - _CONTEXT_CHARS, 0) : start]
    after = text[end : end + _CONTEXT_CHARS] + "…" * (len(text) > end + _CONTEXT_CHARS)
    middle = match[0] if end - start <= _MAX_MATCH_CHARS else one_line(match[0], _MAX_MATCH_CHARS)
    return _SPACES.sub(" ", before).lstrip(), _SPACES.sub(" ", middle), _SPACES.sub(" ", after).rstrip()


def _newest_first(found: list[_Found]) -> list[_Found]:
    """A message that several branches hold, cut or numbered differently, counts for the first of them."""
    holders: dict[object, int] = {}
    return [
        one
        for one in sorted(found, key=lambda one: (-one.time, one.piece.conversation.key, one.piece.branch, -one.seq))
        if holders.setdefault((one.piece.conversation.key, one.kind, one.time, one.context), one.piece.branch)
        == one.piece.branch
    ]


def _hit(found: _Found, masking: Masking, device: str) -> Hit:
    conversation = found.piece.conversation
    branch = conversation.branches[found.piece.branch]
    return Hit(
        conversation.id,
        masking.title(conversation),
        conversation.folder_on(device),
        conversation.history.device_name(found.piece.run.segment.device),
        None if branch.kind == "visible" else branch.id,
        found.kind,
        found.seq,
        moment(found.time),
        *found.context,
    )
