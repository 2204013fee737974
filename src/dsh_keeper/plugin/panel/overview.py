"""In the worker: the top of the History view."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from datetime import date, datetime, timedelta
from typing import Literal

from dsh_keeper.dsh import layout
from dsh_keeper.history.context import Context
from dsh_keeper.history.conversations import Conversation, History
from dsh_keeper.history.digests import recorded
from dsh_keeper.history.remotes import Remote
from dsh_keeper.history.selection import last_activity
from dsh_keeper.history.status import StatusReport, status
from dsh_keeper.history.totals import Totals
from dsh_keeper.plugin.bench import Bench
from dsh_keeper.reports import Data, Report
from dsh_keeper.vault.records import Key
from dsh_keeper.wording import moment

DAYS = 30
_PROBLEMS_SHOWN = 5
Standing = Literal["protected", "behind", "waiting", "off", "excluded", "quarantined", "unreadable", "forgotten"]


class Protection(Data):
    standing: Standing
    since: datetime | None
    last_capture: datetime | None
    is_copied: bool  # another copy of the vault holds all that this one has of it


class Series(Data):
    device: str
    is_this_one: bool
    counts: list[int]  # of conversations, for each day


class Overview(Report):
    protection: Protection
    totals: Totals
    days: list[date]
    series: list[Series]
    remotes: list[Remote]
    only_on_this_machine: bool
    has_recovery: bool
    flagged: int


def overview(bench: Bench, session: str, created_at: int) -> Overview:
    ctx = bench.context
    report, history = status(ctx), ctx.history()
    days = [date.today() - timedelta(days=ago) for ago in reversed(range(DAYS))]
    counts = _activity(history, days[0])
    series = [Series(one.name, one.is_this_one, [counts[one.id, day] for day in days]) for one in report.devices]
    series.sort(key=lambda one: not one.is_this_one)
    return Overview(
        protection=_protection(ctx, history, report, (session, created_at)),
        totals=report.totals,
        days=days,
        series=[one for one in series if any(one.counts)],
        remotes=report.remotes,
        only_on_this_machine=report.unprotected.only_on_this_machine,
        has_recovery=report.has_recovery,
        flagged=len({*report.flagged, *report.unprotected.quarantined}),
        problems=[problem for problem in report.problems if problem.severity != "note"][:_PROBLEMS_SHOWN],
    )


def _protection(ctx: Context, history: History, report: StatusReport, key: Key) -> Protection:
    session, conversation, lacking = key[0], history.get(key), report.unprotected
    times = [record.time for record in (*conversation.headers, *conversation.segments)] if conversation else []
    is_whole = bool(times) and session not in (*lacking.uncaptured, *lacking.lacking_attachments)
    cases: dict[Standing, bool] = {
        "forgotten": key in history.vault.catalogue.forgets,
        "excluded": session in lacking.excluded,
        "quarantined": session in lacking.quarantined,
        "unreadable": layout.session_folder(session) in lacking.unreadable,
        "protected": is_whole,
        "off": not ctx.settings.capture,
        "behind": bool(times),
        "waiting": True,
    }
    return Protection(
        standing=next(standing for standing, applies in cases.items() if applies),
        since=moment(min(times)) if times else None,
        last_capture=moment(max(times)) if times else None,
        is_copied=bool(times) and not lacking.only_on_this_machine and session not in lacking.not_yet_copied,
    )


def _activity(history: History, first_day: date) -> Counter[tuple[str, date]]:
    """How many conversations each device worked on, each day."""
    since = int(datetime.combine(first_day, datetime.min.time()).timestamp() * 1000)
    counts: Counter[tuple[str, date]] = Counter()
    for conversation in history:
        moments = (one for one in _moments(conversation, since) if one[1] >= since)
        counts.update({(device, moment(time).astimezone().date()) for device, time in moments})
    return counts


def _moments(conversation: Conversation, since: int) -> Iterator[tuple[str, int]]:
    """Who wrote when, as far as digests tell. Merely opening a conversation is no work."""
    for segment in conversation.segments:
        if segment.time >= since:
            digest = recorded(segment)
            if digest is None:
                yield segment.device, last_activity(conversation)
            elif "step/start" in digest.types:
                yield segment.device, digest.last_time
                if segment.start == 0:
                    yield segment.device, conversation.key[1]
