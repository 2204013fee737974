"""`keeper paths`."""

from __future__ import annotations

from argparse import Namespace
from collections.abc import Iterator

from dsh_keeper.cli.parsing import Parser
from dsh_keeper.cli.running import context
from dsh_keeper.history.paths import PathsReport, paths

EXAMPLES = ("keeper paths", "keeper paths --json")


def configure(parser: Parser) -> None:
    parser.shared()


def run(args: Namespace) -> PathsReport:
    with context(args) as ctx:
        return paths(ctx)


def render(report: PathsReport) -> Iterator[str]:
    for label, path in (
        ("Keeper's folder", report.keeper_dir),
        ("Vault", report.store),
        ("Key", report.key_file or "none on this machine"),
        ("Settings", report.settings),
        ("This device", report.device),
        ("Caches", report.cache),
        ("Plugin state", report.plugin_state),
        ("DSH home", report.home),
        ("Sessions", report.sessions),
        ("Attachments", report.attachments),
    ):
        yield f"{label:<16} {path}"
