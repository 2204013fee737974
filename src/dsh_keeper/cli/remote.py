"""`keeper remote`."""

from __future__ import annotations

from argparse import Namespace
from collections.abc import Iterator

from dsh_keeper.cli.parsing import Parser
from dsh_keeper.cli.running import context
from dsh_keeper.history.remotes import RemotesReport, list_remotes, remove_remote
from dsh_keeper.text.status import describe_remote

EXAMPLES = ("keeper remote list", "keeper remote remove E:/keeper")


def configure(parser: Parser) -> None:
    show, remove = parser.actions(list="show the remotes", remove="stop syncing with one, and leave its files")
    remove.add_argument("remote", metavar="REMOTE")
    show.shared()
    remove.shared()


def run(args: Namespace) -> RemotesReport:
    with context(args) as ctx:
        return remove_remote(ctx, args.remote) if args.action == "remove" else list_remotes(ctx)


def render(report: RemotesReport) -> Iterator[str]:
    if report.removed:
        yield f"No longer syncing with {report.removed}. Its files are still there."
    yield from map(describe_remote, report.remotes)
    if not report.remotes:
        yield "No remote is remembered. `keeper sync REMOTE` adds one."
