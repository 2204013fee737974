"""`keeper sync`."""

from __future__ import annotations

from argparse import Namespace

from dsh_keeper.cli.parsing import Parser
from dsh_keeper.cli.restore import add_restore_options, restore_options
from dsh_keeper.cli.running import context
from dsh_keeper.history.sync import SyncReport, sync
from dsh_keeper.places import absolute
from dsh_keeper.text.sync import render as render

EXAMPLES = (
    "keeper sync ~/Dropbox/keeper",
    "keeper sync s3://my-bucket/keeper",
    'keeper sync https://dav.example.org/keeper --map "C:\\code=/home/me/code"',
    "keeper sync",
)


def configure(parser: Parser) -> None:
    parser.add_argument("remote", nargs="?", metavar="REMOTE", help="a folder, s3:// or WebDAV (default: all known)")
    parser.shared()
    parser.add_argument("--remote-key", type=absolute, metavar="FILE", help="the key of the remote's vault, to join it")
    add_restore_options(parser)


def run(args: Namespace) -> SyncReport:
    with context(args) as ctx:
        return sync(ctx, args.remote, restore_options(args), remote_key=args.remote_key)
