"""`keeper inventory`."""

from __future__ import annotations

from argparse import Namespace

from dsh_keeper.cli.filters import add_filters, filters
from dsh_keeper.cli.parsing import Parser
from dsh_keeper.cli.running import context
from dsh_keeper.history.inventory import InventoryReport, inventory
from dsh_keeper.text.inventory import render as render

EXAMPLES = (
    "keeper inventory",
    "keeper inventory --project . --since 7d",
    "keeper inventory --device laptop --host-version 0.1.5rc1",
)


def configure(parser: Parser) -> None:
    parser.shared()
    add_filters(parser)
    parser.add_argument("--host-version", metavar="VERSION", help="say what this release of DSH can open")
    parser.flag("--show-secrets", help="do not mask secrets in titles")


def run(args: Namespace) -> InventoryReport:
    with context(args) as ctx:
        return inventory(ctx, filters(args), host_version=args.host_version, show_secrets=args.show_secrets)
