"""`keeper init`."""

from __future__ import annotations

from argparse import Namespace

from dsh_keeper.cli.parsing import Parser
from dsh_keeper.cli.running import context
from dsh_keeper.history.init import InitReport, init
from dsh_keeper.text.init import render as render

EXAMPLES = (
    "keeper init",
    "keeper init --device-name laptop",
    "keeper init --store E:/vault --key-file ~/keeper.key",
)


def configure(parser: Parser) -> None:
    parser.shared()
    parser.add_argument("--device-name", metavar="NAME", help="what to call this machine (default: its host name)")


def run(args: Namespace) -> InitReport:
    with context(args) as ctx:
        return init(ctx, device_name=args.device_name)
