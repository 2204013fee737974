"""`keeper search`."""

from __future__ import annotations

import os
import sys
from argparse import Namespace
from collections.abc import Iterable

from dsh_keeper.cli.filters import add_filters, filters
from dsh_keeper.cli.main import Markup
from dsh_keeper.cli.parsing import Parser, whole_number
from dsh_keeper.cli.running import context
from dsh_keeper.history.search import DEFAULT_LIMIT, Options, SearchReport, search
from dsh_keeper.text import search as text

EXAMPLES = (
    'keeper search "connection refused"',
    "keeper search 校验和 --project shop --since 4w",
    'keeper search --regex "error (E|TS)[0-9]+" --limit 0',
    "keeper search -- --force-with-lease",
)


def configure(parser: Parser) -> None:
    parser.shared()
    parser.add_argument("words", nargs="+", metavar="QUERY", help="the text to find, in any case")
    parser.flag("--regex", help="the query is a regular expression, in Python's syntax")
    parser.add_argument(
        "--limit",
        type=whole_number(0, 2**31),
        default=DEFAULT_LIMIT,
        metavar="N",
        help=f"show the newest N matches; 0 shows all (default: {DEFAULT_LIMIT})",
    )
    add_filters(parser)
    parser.flag("--show-secrets", help="do not mask secrets, and search in them too")


def run(args: Namespace) -> SearchReport:
    with context(args) as ctx:
        return search(ctx, " ".join(args.words), Options(args.regex, args.limit, args.show_secrets, filters(args)))


def render(report: SearchReport) -> Iterable[str]:
    # Of Windows consoles, only Windows Terminal is sure to take colour codes.
    has_colour = os.environ.get("TERM", "dumb") != "dumb" or "WT_SESSION" in os.environ
    if has_colour and sys.stdout.isatty() and not os.environ.get("NO_COLOR"):
        return map(Markup, text.render(report, "\x1b[1;31m{}\x1b[0m".format))
    return text.render(report)
