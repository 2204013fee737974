"""`keeper restore`, and the options that it shares with `import` and `sync`."""

from __future__ import annotations

from argparse import Namespace

from dsh_keeper.cli.parsing import Parser
from dsh_keeper.cli.running import context
from dsh_keeper.history.mapping import parse_mapping
from dsh_keeper.history.restore import Options, RestoreReport, restore
from dsh_keeper.text.restore import render as render

EXAMPLES = (
    "keeper restore --dry-run",
    'keeper restore --session "Release notes"',
    'keeper restore --map "C:\\Users\\me\\code=/home/me/code"',
    "keeper restore --forks",
)


def add_restore_options(parser: Parser) -> None:
    parser.repeated("--map", "FROM=TO", "put conversations of the folder FROM under TO, from now on")
    parser.flag("--forks", help="open each branch that this home does not show as a conversation of its own")
    parser.add_argument("--host-version", metavar="VERSION", help="skip what this release of DSH cannot open")
    parser.flag("--no-preflight", "--force", help="restore also what DSH is known to refuse")


def restore_options(args: Namespace) -> Options:
    maps = [parse_mapping(text) for text in args.map]
    return Options(maps=maps, forks=args.forks, preflight=not args.no_preflight, host_version=args.host_version)


def configure(parser: Parser) -> None:
    parser.shared()
    parser.repeated("--session", "SESSION", "only this conversation and its subagents")
    parser.flag("--dry-run", help="show what would be written")
    add_restore_options(parser)


def run(args: Namespace) -> RestoreReport:
    with context(args) as ctx:
        return restore(ctx, restore_options(args)._replace(sessions=args.session, dry_run=args.dry_run))
