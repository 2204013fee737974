"""The options that choose conversations."""

from __future__ import annotations

from argparse import Namespace

from dsh_keeper.cli.parsing import Parser
from dsh_keeper.history.selection import Filters


def add_filters(parser: Parser) -> None:
    parser.add_argument("--project", default="", metavar="FOLDER", help="in this folder, or in one whose path has this")
    parser.add_argument("--device", default="", metavar="NAME", help="begun on this device")
    parser.add_argument(
        "--since", default="", metavar="WHEN", help="last active then or later: 2027-01-31, 12h, 7d, 4w"
    )
    parser.add_argument("--until", default="", metavar="WHEN", help="last active then or earlier")


def filters(args: Namespace) -> Filters:
    return Filters(args.project, args.device, args.since, args.until)
