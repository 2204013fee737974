"""`keeper secrets`."""

from __future__ import annotations

from argparse import Namespace

from msgspec.structs import replace

from dsh_keeper.cli.parsing import Parser
from dsh_keeper.cli.running import context
from dsh_keeper.history.secrets import SecretsReport, secrets
from dsh_keeper.text.secrets import render as render

EXAMPLES = ("keeper secrets", "keeper secrets --session session-4971 --entropy")


def configure(parser: Parser) -> None:
    parser.shared()
    parser.repeated("--session", "SESSION", "only this conversation and its subagents")
    parser.flag("--entropy", help="also list long random-looking strings")


def run(args: Namespace) -> SecretsReport:
    with context(args) as ctx:
        ctx.settings = replace(ctx.settings, secret_scan_entropy=ctx.settings.secret_scan_entropy or args.entropy)
        return secrets(ctx, args.session)
