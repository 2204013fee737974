"""`keeper import`."""

from __future__ import annotations

from argparse import Namespace
from collections import Counter
from collections.abc import Iterator

from dsh_keeper.cli.parsing import Parser
from dsh_keeper.cli.restore import add_restore_options, restore_options
from dsh_keeper.cli.running import context
from dsh_keeper.history.importing import ImportReport, import_vault
from dsh_keeper.history.standing import Standing
from dsh_keeper.places import absolute
from dsh_keeper.text import restore
from dsh_keeper.text.verify import holdings
from dsh_keeper.wording import size

EXAMPLES = (
    "keeper import --from E:/keeper-transfer",
    "keeper import --from E:/keeper-transfer --apply",
    "keeper import --from ~/.dsh/history-keeper --apply",
)
_STANDINGS: dict[Standing, str] = {
    "new": "new",
    "ahead": "ahead of this vault",
    "diverged": "diverged",
    "stored": "already stored",
    "forgotten": "forgotten here",
}


def add_divergence_option(parser: Parser) -> None:
    parser.add_argument(
        "--on-divergence",
        choices=("owner", "error"),
        default="owner",
        help="show the owner's branch and archive the other (default), or merge nothing",
    )


def configure(parser: Parser) -> None:
    parser.add_argument("--from", dest="source", required=True, metavar="DIR", help="a stick's folder, or a vault")
    parser.shared()
    parser.flag("--apply", "--swap", help="merge it into this machine's vault and restore (default: only look)")
    parser.flag("--dry-run", help="only look, even with --apply")
    parser.add_argument("--stick-key", type=absolute, metavar="FILE", help="the key of the carried vault")
    add_divergence_option(parser)
    add_restore_options(parser)


def run(args: Namespace) -> ImportReport:
    with context(args) as ctx:
        return import_vault(
            ctx,
            args.source,
            restore_options(args),
            apply=args.apply and not args.dry_run,
            stick_key=args.stick_key,
            refuse_divergence=args.on_divergence == "error",
        )


def render(report: ImportReport) -> Iterator[str]:
    yield f"{report.source} {'verifies' if report.verified else 'is DAMAGED'}. It holds {holdings(report.totals)}."
    for one in report.sessions if not report.applied else ():
        if one.standing != "stored" or one.opens is False:
            doubt = f"  ({'will' if one.opens is False else 'may'} not open here: {one.reason})" if one.reason else ""
            yield f"  {one.standing:<9} {one.session_id}  {one.title}{doubt}"
    tally = Counter(one.standing for one in report.sessions)
    if tally:
        yield ", ".join(f"{tally[name]} {label}" for name, label in _STANDINGS.items() if tally[name]) + "."
    if not report.applied:
        yield "Nothing was changed. Add --apply to merge and restore."
    elif report.adopted:
        yield "It is now this machine's vault."
    else:
        yield f"Merged {size(report.merged.bytes)}; {size(report.merged.shared_bytes)} was not stored twice."
    if report.restore:
        yield from restore.render(report.restore)
