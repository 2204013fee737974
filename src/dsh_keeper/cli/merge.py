"""`keeper merge`."""

from __future__ import annotations

from argparse import Namespace
from collections.abc import Iterator

from dsh_keeper.cli.import_ import add_divergence_option
from dsh_keeper.cli.parsing import Parser
from dsh_keeper.cli.running import context
from dsh_keeper.history.merging import MergeReport, merge
from dsh_keeper.places import absolute
from dsh_keeper.wording import count, size

EXAMPLES = ("keeper merge --a old --a-key old.key --b new --b-key new.key --out both --out-key both.key",)


def configure(parser: Parser) -> None:
    for side in "ab":
        parser.add_argument(f"--{side}", required=True, metavar="VAULT", help="a vault, which is only read")
        parser.add_argument(f"--{side}-key", type=absolute, metavar="FILE", help="its key")
    parser.add_argument("--out", dest="store", required=True, metavar="VAULT", help="where to create the new vault")
    parser.add_argument("--out-key", dest="key_file", metavar="FILE", help="its key, generated if the file is new")
    parser.shared("home")
    parser.add_argument("--device-name", metavar="NAME", help="what to call this machine")
    parser.flag("--dry-run", help="compare the vaults and write nothing")
    add_divergence_option(parser)


def run(args: Namespace) -> MergeReport:
    sources = [(args.a, args.a_key, "--a-key"), (args.b, args.b_key, "--b-key")]
    with context(args) as ctx:
        strict = args.on_divergence == "error"
        return merge(ctx, sources, dry_run=args.dry_run, refuse_divergence=strict, device_name=args.device_name)


def render(report: MergeReport) -> Iterator[str]:
    yield f"{'Would merge' if report.dry_run else 'Merged'} {count(report.sessions, 'conversation')} into {report.out}."
    yield f"Not stored twice: {size(report.bytes_saved)}."
    if report.diverged:
        yield f"Diverged, with both sides kept: {', '.join(report.diverged)}."
