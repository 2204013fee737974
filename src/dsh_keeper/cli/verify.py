"""`keeper verify`."""

from __future__ import annotations

from argparse import Namespace

from dsh_keeper.cli.parsing import Parser
from dsh_keeper.cli.running import context
from dsh_keeper.history.verify import VerifyReport, verify
from dsh_keeper.text.verify import render as render

EXAMPLES = ("keeper verify", "keeper verify --store E:/keeper-transfer/vault")


def configure(parser: Parser) -> None:
    parser.shared()


def run(args: Namespace) -> VerifyReport:
    with context(args) as ctx:
        return verify(ctx)
