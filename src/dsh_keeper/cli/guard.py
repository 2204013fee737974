"""`keeper guard`."""

from __future__ import annotations

from argparse import Namespace
from collections.abc import Iterable, Iterator

from dsh_keeper.cli import guard_explain
from dsh_keeper.cli.parsing import Parser, whole_number
from dsh_keeper.guard.decisions import Decision, Log, Replay
from dsh_keeper.places import dsh_home, keeper_dir
from dsh_keeper.reports import Report
from dsh_keeper.settings import file
from dsh_keeper.wording import count, local_time, moment, one_line

EXAMPLES = (
    'keeper guard explain "git push --force"',
    "keeper guard explain --jsonl < commands.jsonl",
    "keeper guard replay",
    "keeper guard log --limit 10",
)


def configure(parser: Parser) -> None:
    explain, replay, log = parser.actions(
        explain="show the verdict on a shell command, without running it",
        replay="show where the guard would have spoken in your past conversations",
        log="list the guard's latest live decisions",
    )
    guard_explain.configure(explain)
    replay.shared("home")
    for action in (replay, log):
        action.repeated("--session", "ID", "only this conversation")
        action.add_argument(
            "--limit", type=whole_number(1, 100_000), default=50, metavar="N", help="decisions to list (default: 50)"
        )


def run(args: Namespace) -> Report:
    if args.action == "explain":
        return guard_explain.run(args)
    if args.action == "log":
        from dsh_keeper.guard import audit

        return Log(str(audit.files(keeper_dir())[0]), audit.latest(keeper_dir(), args.limit, args.session))
    from dsh_keeper.guard.replay import replay

    settings, problems = file.load(keeper_dir())
    report = replay(dsh_home(args.home), keeper_dir(), settings, args.session, args.limit)
    report.problems += problems
    return report


def render(report: Report) -> Iterator[str]:
    if isinstance(report, Log):
        yield from _lines(report.decisions) if report.decisions else [f"No decisions in {report.file}."]
    elif isinstance(report, Replay):
        spoken = sum(tally.count for tally in report.totals)
        yield from _lines(report.decisions)
        if spoken > len(report.decisions):
            yield f"These are the newest {len(report.decisions):,}; --limit lists more."
        scope = f"{count(report.calls, 'tool call')} of {count(report.conversations, 'conversation')}"
        yield f"In {scope}, the guard would have made {count(spoken, 'decision')}."
        yield from (f"  {tally.count:>7,}  {tally.rule} {tally.outcome}" for tally in report.totals)
    elif isinstance(report, guard_explain.Explanation):
        yield from guard_explain.render(report)


def _lines(decisions: Iterable[Decision]) -> Iterator[str]:
    for decision in decisions:
        where = f"{one_line(decision.session_id)}, turn {decision.turn}, step {decision.step}"
        yield f"{local_time(moment(decision.time))}  {decision.rule} {decision.outcome}  ({where})"
        if decision.tool:
            yield f"    {one_line(f'{decision.tool} {decision.subject}', 160)}"
        if decision.rule not in ("intent", "drift", "unread") or decision.outcome == "failed":
            yield f"    {decision.reason}"
