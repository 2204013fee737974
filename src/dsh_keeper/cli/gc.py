"""`keeper gc`."""

from __future__ import annotations

from argparse import Namespace

from dsh_keeper.cli.parsing import Parser
from dsh_keeper.cli.running import context
from dsh_keeper.history.upkeep import GcReport, gc
from dsh_keeper.text.gc import render as render

EXAMPLES = ("keeper gc", "keeper gc --yes")


def configure(parser: Parser) -> None:
    parser.shared()
    parser.flag("--yes", help="delete now, without a grace period (default: a dry run)")


def run(args: Namespace) -> GcReport:
    with context(args) as ctx:
        return gc(ctx, yes=args.yes)
