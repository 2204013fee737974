"""The history jobs as the worker runs them: each calls the command line's job, and renders the same report."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import TypeVar

from dsh_keeper.history.plugin_health import Hooks
from dsh_keeper.plugin.bench import Bench
from dsh_keeper.plugin.outcomes import Captured, Synced
from dsh_keeper.plugin.service import Reply
from dsh_keeper.reports import Report
from dsh_keeper.scanning import mask
from dsh_keeper.text import problems

R = TypeVar("R", bound=Report)
_PROBLEMS_SHOWN = 10
_HITS_SHOWN = 10


def capture(bench: Bench, open_sessions: list[str]) -> Captured:
    from dsh_keeper.history.snapshot import Options, snapshot
    from dsh_keeper.text.snapshot import render

    report = snapshot(bench.context, Options(open_sessions=open_sessions))
    refusals = [problem.message for problem in report.problems if problem.severity != "note"]
    return Captured(reply_of(report, render), report.packs > 0, refusals)


def sync(bench: Bench, window_ms: int) -> Synced:
    from dsh_keeper.history import remotes
    from dsh_keeper.history.snapshot import Options
    from dsh_keeper.history.sync import sync
    from dsh_keeper.text.sync import render

    report = sync(bench.context, snapshot_options=Options(min_interval_ms=window_ms))
    reached_all = len(report.remotes) >= len(remotes.remembered(bench.context))
    moved_on = [one.session_id for one in report.problems if one.code == "SESSION_OPEN" and one.session_id]
    refused = set(report.restore.refused if report.restore else ()).difference(moved_on)
    refusal = next((one for one in report.problems if one.session_id in refused and one.severity != "note"), None)
    return Synced(reply_of(report, render), reached_all, moved_on, refusal)


def status(bench: Bench, hooks: Hooks) -> Reply:
    """Without the plugin's own problems, which the caller knows better: they may not have reached the disk."""
    from dsh_keeper.history.status import status
    from dsh_keeper.text.status import render

    report = status(bench.context)
    report.plugin.hooks = hooks
    report.problems = [problem for problem in report.problems if problem not in report.plugin.problems]
    return reply_of(report, render)


def init(bench: Bench) -> Reply:
    from dsh_keeper.history import access
    from dsh_keeper.history.init import init
    from dsh_keeper.text.init import render

    ctx = bench.context
    if not access.holds_vault(ctx.store):
        return reply_of(init(ctx), render)
    ctx.vault()  # says so if it cannot be opened
    return Reply(f"The vault in {ctx.store.location} is ready.")


def verify(bench: Bench) -> Reply:
    from dsh_keeper.history.verify import verify
    from dsh_keeper.text.verify import render

    bench.close()  # what was read earlier proves nothing of the files as they are now
    return reply_of(verify(bench.context), render)


def compact(bench: Bench) -> Reply:
    from dsh_keeper.history.upkeep import compact
    from dsh_keeper.text.compact import render

    return reply_of(compact(bench.context), render)


def attachments(bench: Bench) -> Reply:
    from dsh_keeper.history.attachments import backfill
    from dsh_keeper.text.attachments import render

    return reply_of(backfill(bench.context), render)


def search(bench: Bench, text: str) -> Reply:
    from dsh_keeper.history.search import Options, search
    from dsh_keeper.text.search import render

    return reply_of(search(bench.context, text, Options(limit=_HITS_SHOWN)), render)


def reply_of(report: R, render: Callable[[R], Iterable[str]]) -> Reply:
    """Masked as a whole, because a reply is logged and can reach the model provider."""
    text = "\n".join([*render(report), *problems.render(report.problems, _PROBLEMS_SHOWN)])
    return Reply(mask(text.encode(errors="replace").decode()), ok=report.exit_code != 1)
