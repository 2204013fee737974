"""Running the rules over past conversations, to see where they would have spoken."""

from __future__ import annotations

from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import lru_cache
from pathlib import Path

from msgspec.structs import replace

from dsh_keeper.dsh import events, frames, layout
from dsh_keeper.dsh.events import Event, field, text_of
from dsh_keeper.dsh.header import Header, read_header
from dsh_keeper.guard import audit, gates
from dsh_keeper.guard.actions import action_of
from dsh_keeper.guard.decisions import Decision, Replay, Tally
from dsh_keeper.guard.shell.place import Place
from dsh_keeper.guard.state import State, arguments_of
from dsh_keeper.guard.surroundings import place_of
from dsh_keeper.reports import Report, UsageError, from_os_error
from dsh_keeper.settings.file import Settings
from dsh_keeper.settings.guard import GuardSettings

_CALLS = ("tool/call", "tool/ptc-dispatch-start")


class _Findings:
    def __init__(self, limit: int) -> None:
        self.calls = 0
        self.totals: Counter[tuple[str, str]] = Counter()
        self.newest: deque[Decision] = deque(maxlen=limit)


def replay(home: Path, keeper_dir: Path, settings: Settings, sessions: Sequence[str], limit: int) -> Replay:
    """Nothing is run or written. Paths are judged by today's disk, and git is not asked what a discard would lose."""
    if not home.is_dir():
        raise UsageError("NO_HOME", f"There is no DSH home at {home}. Name yours with --home or DSH_HOME.")
    report, totals = Replay(home=str(home)), Counter[tuple[str, str]]()
    place = lru_cache(16)(lambda workspace: place_of(workspace, home, keeper_dir, settings))
    for log in _current_logs(home, sessions, report):
        found = _Findings(limit)
        try:
            with frames.FileSource(log.path) as source:
                compressed = layout.is_compressed(log.name)
                if header := read_header(source, compressed):
                    report.conversations += 1
                    body = (cut.data for cut in frames.cuts(source, len(header.frame), compressed))
                    _judge_log(header, events.read(body, compressed), place, settings.guard, found)
        except frames.LogError as error:
            report.add(error.code, f"{log.path} was not read to its end: {error}. Run `keeper doctor`.")
        except OSError as error:
            report.problems.append(from_os_error(error).problem("skip"))
        report.calls += found.calls
        totals += found.totals
        newest = sorted([*report.decisions, *found.newest], key=lambda decision: decision.time)
        report.decisions = newest[-limit:]
    report.decisions = [audit.masked(decision) for decision in report.decisions]
    report.totals = [Tally(*kind, count) for kind, count in sorted(totals.items())]
    return report


def _current_logs(home: Path, sessions: Sequence[str], report: Report) -> Iterator[layout.LogFile]:
    unreadable: list[OSError] = []
    logs = sorted(layout.find_logs(home, unreadable), key=lambda log: layout.generation(log.name))
    report.problems += [from_os_error(error).problem("skip") for error in unreadable]
    wanted = {layout.session_folder(session): session for session in sessions}
    if missing := wanted.keys() - {log.folder for log in logs}:
        message = f"There is no conversation {wanted[min(missing)]} in {home}. Leave out --session to replay them all."
        raise UsageError("NO_SUCH_SESSION", message)
    yield from {(log.project, log.folder): log for log in logs if not wanted or log.folder in wanted}.values()


def _judge_log(
    header: Header, log: Iterable[Event], place_at: Callable[[str], Place], settings: GuardSettings, found: _Findings
) -> None:
    state = State(header.fields)
    place = place_at(state.workspace)
    for event in log:
        if state.starts_own_events(event):  # what a fork copied is counted with its parent
            found.calls = 0
            found.totals.clear()
            found.newest.clear()
        decisions: Iterable[Decision | None] = ()
        if event["type"] == "step/start":
            decisions = [gates.judge_drift(state, settings)]
        state.apply(event)
        if event["type"] in _CALLS:
            found.calls += 1
            tool, arguments = text_of(field(event, "data", "name")), arguments_of(event.get("data"))
            action = action_of(tool, arguments, state.cwd, place, allow=settings.irreversible.allow)
            decisions = gates.judge(action, state, place, settings)
        time = event.get("time")
        for decision in filter(None, decisions):
            found.totals[decision.rule, decision.outcome] += 1
            found.newest.append(replace(decision, time=time if isinstance(time, int) else 0))
