"""Running the rules over past conversations, to see where they would have spoken."""

from __future__ import annotations

import os
import signal
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path

from msgspec.structs import replace

from dsh_keeper.dsh import events, frames, layout
from dsh_keeper.dsh.events import Event, field, text_of
from dsh_keeper.dsh.header import read_header
from dsh_keeper.guard import audit, gates
from dsh_keeper.guard.actions import action_of
from dsh_keeper.guard.decisions import Decision, Replay, Tally
from dsh_keeper.guard.shell.place import Place
from dsh_keeper.guard.state import State, arguments_of
from dsh_keeper.guard.surroundings import place_of
from dsh_keeper.reports import KeeperError, Problem, Report, UsageError, from_os_error
from dsh_keeper.settings.file import Settings
from dsh_keeper.settings.guard import GuardSettings
from dsh_keeper.threads import CORES

_CALLS = ("tool/call", "tool/ptc-dispatch-start")
_LOGS_PER_PROCESS = 50  # fewer do not repay its start


class _Findings:
    def __init__(self, limit: int) -> None:
        self.conversations = self.calls = 0
        self.problems: list[Problem] = []
        self.totals: Counter[tuple[str, str]] = Counter()
        self.newest: deque[Decision] = deque(maxlen=limit)


def replay(home: Path, keeper_dir: Path, settings: Settings, sessions: Sequence[str], limit: int) -> Replay:
    """Nothing is run or written. Paths are judged by today's disk, and git is not asked what a discard would lose."""
    if not home.is_dir():
        raise UsageError("NO_HOME", f"There is no DSH home at {home}. Name yours with --home or DSH_HOME.")
    report, totals = Replay(home=str(home)), Counter[tuple[str, str]]()
    logs = list(_current_logs(home, sessions, report))
    for found in _spread(partial(_replay_log, home, keeper_dir, settings, limit), logs):
        report.problems += found.problems
        report.conversations += found.conversations
        report.calls += found.calls
        totals += found.totals
        newest = sorted([*report.decisions, *found.newest], key=lambda decision: decision.time)
        report.decisions = newest[-limit:]
    report.decisions = [audit.masked(decision) for decision in report.decisions]
    report.totals = [Tally(*kind, count) for kind, count in sorted(totals.items())]
    return report


def _spread(work: Callable[[layout.LogFile], _Findings], logs: list[layout.LogFile]) -> Iterator[_Findings]:
    """Like `map`, on all cores. The work is Python's own, so threads would only take turns."""
    if (workers := min(CORES, len(logs) // _LOGS_PER_PROCESS)) < 2:
        yield from map(work, logs)
        return
    from multiprocessing import get_context

    with get_context("spawn").Pool(workers, _leave_errors_to_parent) as pool:
        yield from pool.imap(work, logs, chunksize=8)


def _leave_errors_to_parent() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    os.dup2(os.open(os.devnull, os.O_WRONLY), 2)


def _replay_log(home: Path, keeper_dir: Path, settings: Settings, limit: int, log: layout.LogFile) -> _Findings:
    found, compressed = _Findings(limit), layout.is_compressed(log.name)
    try:
        with frames.FileSource(log.path) as source:
            if header := read_header(source, compressed):
                found.conversations, state = 1, State(header.fields)
                place = place_of(state.workspace, home, keeper_dir, settings)
                body = (cut.data for cut in frames.cuts(source, len(header.frame), compressed))
                _judge_log(state, events.read(body, compressed), place, settings.guard, found)
    except frames.LogError as error:
        message = f"{log.path} was not read to its end: {error}. Run `keeper doctor`."
        found.problems.append(KeeperError(error.code, message).problem("skip"))
    except OSError as error:
        found.problems.append(from_os_error(error).problem("skip"))
    return found


def _current_logs(home: Path, sessions: Sequence[str], report: Report) -> Iterator[layout.LogFile]:
    unreadable: list[OSError] = []
    logs = sorted(layout.find_logs(home, unreadable), key=lambda log: layout.generation(log.name))
    report.problems += [from_os_error(error).problem("skip") for error in unreadable]
    wanted = {layout.session_folder(session): session for session in sessions}
    if missing := wanted.keys() - {log.folder for log in logs}:
        message = f"There is no conversation {wanted[min(missing)]} in {home}. Leave out --session to replay them all."
        raise UsageError("NO_SUCH_SESSION", message)
    yield from {(log.project, log.folder): log for log in logs if not wanted or log.folder in wanted}.values()


def _judge_log(state: State, log: Iterable[Event], place: Place, settings: GuardSettings, found: _Findings) -> None:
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
            also_in = state.trails.folders(tool, arguments, place)
            action = action_of(tool, arguments, state.cwd, place, also_in=also_in, allow=settings.irreversible.allow)
            decisions = gates.judge(action, state, place, settings)
        time = event.get("time")
        for decision in filter(None, decisions):
            found.totals[decision.rule, decision.outcome] += 1
            found.newest.append(replace(decision, time=time if isinstance(time, int) else 0))
