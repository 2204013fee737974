"""`keeper doctor`."""

from __future__ import annotations

from argparse import Namespace

from dsh_keeper import places
from dsh_keeper.cli.parsing import Parser
from dsh_keeper.cli.running import context
from dsh_keeper.history.doctor import DoctorReport, doctor
from dsh_keeper.history.doctor.keeping import OriginalsReport, write_originals
from dsh_keeper.text.doctor import render as render

EXAMPLES = ("keeper doctor", "keeper doctor --fix", "keeper doctor --originals broken-files")


def configure(parser: Parser) -> None:
    either = parser.add_mutually_exclusive_group()
    either.add_argument("--fix", action="store_true", help="put back the longest state that opens; keep the originals")
    either.add_argument("--originals", metavar="DIR", help="write out the broken files that fixes put into the vault")
    parser.shared()


def run(args: Namespace) -> DoctorReport | OriginalsReport:
    with context(args) as ctx:
        return write_originals(ctx, places.absolute(args.originals)) if args.originals else doctor(ctx, fix=args.fix)
