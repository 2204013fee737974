"""`keeper attachments`."""

from __future__ import annotations

from argparse import Namespace

from dsh_keeper.cli.parsing import Parser
from dsh_keeper.cli.running import context
from dsh_keeper.history.attachments import AttachmentsReport, backfill
from dsh_keeper.text.attachments import render as render

EXAMPLES = ("keeper attachments --dry-run", "keeper attachments")


def configure(parser: Parser) -> None:
    parser.shared()
    parser.flag("--dry-run", help="list what would be captured")


def run(args: Namespace) -> AttachmentsReport:
    with context(args) as ctx:
        return backfill(ctx, dry_run=args.dry_run)
