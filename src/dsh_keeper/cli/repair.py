"""`keeper repair`."""

from __future__ import annotations

from argparse import Namespace
from collections.abc import Iterator

from dsh_keeper.cli.parsing import Parser
from dsh_keeper.cli.running import context
from dsh_keeper.history.repair import RepairReport, repair
from dsh_keeper.places import absolute
from dsh_keeper.wording import count

EXAMPLES = ("keeper repair", "keeper repair --from E:/keeper-transfer")


def configure(parser: Parser) -> None:
    parser.add_argument("--from", dest="source", metavar="COPY", help="another copy, besides the remotes and the home")
    parser.add_argument("--from-key", type=absolute, metavar="FILE", help="its key, if it is a different vault")
    parser.shared()


def run(args: Namespace) -> RepairReport:
    with context(args) as ctx:
        return repair(ctx, args.source, args.from_key)


def render(report: RepairReport) -> Iterator[str]:
    yield from (f"Healed {name}." for name in report.healed)
    yield from (f"Set aside as {name}." for name in report.set_aside)
    if report.recaptured:
        yield f"Captured again from the home: {count(len(report.recaptured), 'conversation')}."
    if report.lost:
        yield "Some content could not be recovered. If another copy turns up, run `keeper import` on it."
    elif not report.exit_code:
        changed = report.healed or report.recaptured or report.set_aside
        yield "The vault verifies again." if changed else "The vault verifies. There was nothing to repair."
