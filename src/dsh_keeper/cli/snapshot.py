"""`keeper snapshot`."""

from __future__ import annotations

from argparse import Namespace

from msgspec.structs import replace

from dsh_keeper.cli.parsing import Parser, whole_number
from dsh_keeper.cli.running import context
from dsh_keeper.history.snapshot import Options, SnapshotReport, snapshot
from dsh_keeper.reports import UsageError
from dsh_keeper.scanning import RULE_IDS
from dsh_keeper.settings.history import DAY_MS, MAX_CHUNK_BYTES, MIN_CHUNK_BYTES
from dsh_keeper.text.snapshot import render as render

EXAMPLES = (
    "keeper snapshot",
    "keeper snapshot --session session-4971 --dry-run",
    "keeper snapshot --on-secret quarantine --allow-rule bearer",
)


def configure(parser: Parser) -> None:
    parser.shared()
    parser.repeated("--session", "SESSION", "only this conversation")
    parser.flag("--dry-run", help="show what would be captured")
    parser.flag("--force", help="capture despite --min-interval and quarantine")
    parser.add_argument(
        "--min-interval",
        type=whole_number(0, 365 * DAY_MS),
        default=0,
        metavar="MS",
        help="skip a conversation that was captured less than this long ago",
    )
    parser.add_argument(
        "--max-chunk-bytes",
        type=whole_number(MIN_CHUNK_BYTES, MAX_CHUNK_BYTES),
        metavar="N",
        help="the size of a segment (default: 1048576)",
    )
    parser.flag("--no-attachments", help="leave out images and files")
    parser.flag("--no-secret-scan", help="do not look for secrets")
    parser.add_argument("--on-secret", choices=("flag", "quarantine"), help="capture and flag (default), or hold back")
    parser.repeated("--allow-rule", "RULE", "ignore this secret rule")
    parser.flag("--entropy", help="also flag long random-looking strings")


def run(args: Namespace) -> SnapshotReport:
    for rule in set(args.allow_rule) - set(RULE_IDS):
        raise UsageError("UNKNOWN_RULE", f"There is no secret rule {rule!r}. Choose from: {', '.join(RULE_IDS)}.")
    with context(args) as ctx:
        base = ctx.settings
        ctx.settings = replace(
            base,
            max_chunk_bytes=args.max_chunk_bytes or base.max_chunk_bytes,
            capture_attachments=base.capture_attachments and not args.no_attachments,
            secret_scan=base.secret_scan and not args.no_secret_scan,
            secret_scan_allow=(*base.secret_scan_allow, *args.allow_rule),
            secret_scan_entropy=base.secret_scan_entropy or args.entropy,
            on_secret=args.on_secret or base.on_secret,
        )
        return snapshot(
            ctx, Options(args.session, args.min_interval, args.force, args.on_secret == "flag", args.dry_run)
        )
