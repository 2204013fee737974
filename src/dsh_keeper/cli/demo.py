"""`keeper demo`."""

from __future__ import annotations

from argparse import Namespace
from collections.abc import Iterator

from dsh_keeper.cli.parsing import Parser
from dsh_keeper.history.demo import DemoReport, demo
from dsh_keeper.wording import count, size

EXAMPLES = ("keeper demo",)


def configure(parser: Parser) -> None:
    """It touches neither the user's home nor keeper's folder, so there is nothing to choose."""


def run(args: Namespace) -> DemoReport:
    return demo()


def render(report: DemoReport) -> Iterator[str]:
    yield "In a temporary folder, on a sample DSH home:"
    captured = f"{count(report.sessions, 'conversation')} and {count(report.attachments, 'attachment')}"
    yield f"1. keeper snapshot  captured {captured}"
    yield f"2. keeper verify    read the encrypted vault back ({size(report.stored_bytes)})"
    yield "3. the home was deleted"
    yield "4. keeper restore   rebuilt it:"
    for file in report.files:
        name = "/".join(part[:12] + "…" if len(part) > 30 else part for part in file.path.split("/"))
        yield f"     {'identical' if file.identical else 'DIFFERENT'}  {size(file.bytes):>7}  {name}"
    if not report.exit_code:
        yield "Every file came back byte for byte. To protect your own history: `keeper plugin install`."
