"""`keeper status`."""

from __future__ import annotations

from argparse import Namespace

from dsh_keeper.cli.parsing import Parser
from dsh_keeper.cli.running import context
from dsh_keeper.history.status import StatusReport, status
from dsh_keeper.text.status import render as render

EXAMPLES = ("keeper", "keeper status --json")


def configure(parser: Parser) -> None:
    parser.shared()


def run(args: Namespace) -> StatusReport:
    with context(args) as ctx:
        return status(ctx)
