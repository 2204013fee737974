"""`keeper forget`."""

from __future__ import annotations

from argparse import Namespace
from collections.abc import Iterator

from dsh_keeper.cli.parsing import Parser
from dsh_keeper.cli.running import context
from dsh_keeper.history.forget import ForgetReport, forget, undo
from dsh_keeper.wording import count, size

EXAMPLES = ('keeper forget "Tax return"', 'keeper forget "Tax return" --yes', "keeper forget session-4971 --undo")


def configure(parser: Parser) -> None:
    parser.add_argument("session", metavar="SESSION", help="an id, a unique prefix or a title")
    parser.shared()
    parser.flag("--yes", help="erase it (default: a dry run)")
    parser.flag("--undo", help="let it be captured again")


def run(args: Namespace) -> ForgetReport:
    with context(args) as ctx:
        return undo(ctx, args.session) if args.undo else forget(ctx, args.session, yes=args.yes)


def render(report: ForgetReport) -> Iterator[str]:
    names = ", ".join(report.sessions)
    if report.undone:
        yield f"No longer excluded: {names}. The next snapshot captures what a home still has."
        return
    title = f' ("{report.title}")' if report.title else ""
    amount = f"{size(report.bytes)}, with {count(report.attachments, 'attachment')}"
    yield f"{'Would erase' if report.dry_run else 'Erased'} {names}{title}: {amount}."
    yield from (f"At its next sync or export it goes from {location}." for location in report.copies)
    yield from (f"The fork {fork} holds its text too, and is forgotten separately." for fork in report.forks)
    yield from (f"Left alone, and may hold its text: {path}" for path in report.still_on_disk)
    if report.dry_run:
        yield "Add --yes to do it."
