"""In the worker: the lists of the History view, and transcripts. All text is masked."""

from __future__ import annotations

from datetime import datetime
from itertools import islice

from dsh_keeper.dsh.transcript import Entry
from dsh_keeper.history import extract
from dsh_keeper.history import search as searching
from dsh_keeper.history import secrets as scanning
from dsh_keeper.history.branches import Kind
from dsh_keeper.history.conversations import Conversation, History
from dsh_keeper.history.selection import last_activity
from dsh_keeper.plugin.bench import Bench
from dsh_keeper.plugin.panel.history import Among
from dsh_keeper.reports import Data, Report
from dsh_keeper.wording import moment

_ROWS = 10
_ENTRIES = 50
_TOOL_CHARS = 20_000
_SECRETS = 100
_PLACES = 5


class Row(Data):
    name: str
    title: str
    project: str | None
    device: str
    last_activity: datetime
    archived: int


class Rows(Data):
    rows: list[Row]
    total: int
    previous: int | None
    next: int | None


class Hit(Data):
    name: str
    hit: searching.Hit


class Hits(Report):
    hits: list[Hit]
    more: bool


class Branch(Data):
    id: str
    kind: Kind
    device: str


class Page(Report):
    heading: extract.Heading
    branch: str
    branches: list[Branch]
    can_open: bool
    entries: list[Entry]
    previous: int | None
    next: int | None


class Place(Data):
    name: str
    title: str
    branch: str | None


class Secret(Data):
    rule: str
    hint: str
    places: list[Place]


class Secrets(Report):
    secrets: list[Secret]
    more: bool
    quarantined: dict[str, list[str]]


def conversations(bench: Bench, among: Among, start: int) -> Rows:
    """Newest first, without those in which nothing was said. Subagents are found by search."""
    history, own = bench.context.history(), bench.context.device.known_id
    chosen = [one for one in history if not one.origin.is_subagent and (among != "elsewhere" or one.owner != own)]
    history.prepare(chosen)
    chosen = [one for one in chosen if (one.archived if among == "branched" else "turn/start" in one.summary.types)]
    chosen.sort(key=last_activity, reverse=True)
    rows = [
        Row(
            name=_name(one),
            title=one.title,
            project=one.origin.cwd,
            device=history.device_name(one.owner),
            last_activity=moment(last_activity(one)),
            archived=len(one.archived),
        )
        for one in chosen[start : start + _ROWS]
    ]
    return Rows(rows, len(chosen), _previous(start, _ROWS), start + _ROWS if start + _ROWS < len(chosen) else None)


def search(bench: Bench, text: str) -> Hits:
    report, names = searching.search(bench.context, text.strip()), _Names(bench.context.history())
    hits = [Hit(names.of(hit.session_id, hit.title, hit.time), hit) for hit in report.hits]
    return Hits(hits, report.more, problems=report.problems)


def transcript(bench: Bench, name: str, branch: str, start: int, seq: int | None) -> Page:
    history = bench.context.history()
    conversation = history.find(name)
    shown = conversation.branch(branch) if branch else conversation.branches[0]
    opened = extract.open_transcript(bench.context, name, extract.Options(shown.id, max_tool_chars=_TOOL_CHARS))
    first, entries = 0, list(islice(opened.entries, _ENTRIES))
    following = list(islice(opened.entries, _ENTRIES))
    while following and (first < start if seq is None else entries[-1].seq < seq):
        first, entries, following = first + _ENTRIES, following, list(islice(opened.entries, _ENTRIES))
    return Page(
        heading=opened.heading,
        branch=shown.id,
        branches=[Branch(one.id, one.kind, history.device_name(one.device)) for one in conversation.branches],
        can_open=shown.kind in ("visible", "archived") and not conversation.origin.is_subagent,
        entries=entries,
        previous=_previous(first, _ENTRIES),
        next=first + _ENTRIES if following else None,
        problems=opened.problems,
    )


def secrets(bench: Bench) -> Secrets:
    report, names = scanning.secrets(bench.context, []), _Names(bench.context.history())

    def places(secret: scanning.Secret) -> list[Place]:
        return [
            Place(names.of(one.session_id, one.title, one.last_activity), one.title, one.branch)
            for one in secret.places[:_PLACES]
        ]

    found = [Secret(secret.rule, secret.hint, places(secret)) for secret in report.secrets[:_SECRETS]]
    return Secrets(found, len(report.secrets) > _SECRETS, report.quarantined, problems=report.problems)


class _Names:
    """Reports give ids, and several conversations may share one."""

    def __init__(self, history: History) -> None:
        self._namesakes: dict[str, list[Conversation]] = {}
        for conversation in history:
            self._namesakes.setdefault(conversation.id, []).append(conversation)

    def of(self, session: str, title: str, time: datetime) -> str:
        def fit(one: Conversation) -> tuple[bool, bool, int]:
            return one.title == title, moment(one.key[1]) <= time, one.key[1]

        return _name(max(self._namesakes[session], key=fit))


def _name(conversation: Conversation) -> str:
    return f"{conversation.id}@{conversation.key[1]}"


def _previous(start: int, size: int) -> int | None:
    return max(start - size, 0) if start else None
