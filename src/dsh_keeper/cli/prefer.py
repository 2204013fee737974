"""`keeper prefer`."""

from __future__ import annotations

from argparse import Namespace
from collections.abc import Iterator

from dsh_keeper.cli.parsing import Parser
from dsh_keeper.cli.running import context
from dsh_keeper.history.prefer import PreferReport, prefer

EXAMPLES = ('keeper prefer "Release notes" 3fa9',)


def configure(parser: Parser) -> None:
    parser.add_argument("session", metavar="SESSION", help="an id, a unique prefix or a title")
    parser.add_argument("branch", metavar="BRANCH", help="a branch id from `keeper inventory`")
    parser.shared()


def run(args: Namespace) -> PreferReport:
    with context(args) as ctx:
        return prefer(ctx, args.session, args.branch)


def render(report: PreferReport) -> Iterator[str]:
    yield f"Branch {report.branch} from {report.device} is now the visible one of {report.session_id}."
    yield "A home that shows another branch keeps it; `keeper restore --forks` opens this one there."
