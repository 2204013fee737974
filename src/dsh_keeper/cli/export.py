"""`keeper export`."""

from __future__ import annotations

from argparse import Namespace
from collections.abc import Iterator

from dsh_keeper.cli.parsing import Parser
from dsh_keeper.cli.running import context
from dsh_keeper.history.exporting import ExportReport, export
from dsh_keeper.places import absolute
from dsh_keeper.reports import UsageError
from dsh_keeper.storage.store import is_url
from dsh_keeper.text.verify import holdings
from dsh_keeper.wording import size

EXAMPLES = ("keeper export --to E:/keeper-transfer", "keeper export --to /media/stick/keeper-transfer --with-program")


def configure(parser: Parser) -> None:
    parser.add_argument("--to", required=True, metavar="DIR", help="the folder on the stick")
    parser.shared()
    parser.flag("--with-program", help="add a copy of keeper that runs from there with no installation")


def run(args: Namespace) -> ExportReport:
    if is_url(args.to):
        raise UsageError("USAGE", "Export writes to a folder. For a server, use `keeper sync`.")
    with context(args) as ctx:
        return export(ctx, absolute(args.to), with_program=args.with_program)


def render(report: ExportReport) -> Iterator[str]:
    if report.copied is None:
        yield "Nothing was exported, because this machine's vault does not verify."
        return
    yield f"Copied {size(report.copied.bytes)} to {report.to}. It holds {holdings(report.totals)}."
    if report.replaced:
        yield f"The other vault that was there is now {report.replaced}."
    if report.program:
        yield f'Run keeper from there with: python "{report.program}"'
    yield "The copy is flushed and verified: safe to eject." if report.verified else "The copy does NOT verify."
