"""`keeper compact`."""

from __future__ import annotations

from argparse import Namespace

from dsh_keeper.cli.parsing import Parser
from dsh_keeper.cli.running import context
from dsh_keeper.history.upkeep import CompactReport, compact
from dsh_keeper.text.compact import render as render

EXAMPLES = ("keeper compact --dry-run", "keeper compact")


def configure(parser: Parser) -> None:
    parser.shared()
    parser.flag("--dry-run", help="show the decision and its reason")


def run(args: Namespace) -> CompactReport:
    with context(args) as ctx:
        return compact(ctx, dry_run=args.dry_run)
