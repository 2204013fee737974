"""The report of `attachments`."""

from __future__ import annotations

from collections.abc import Iterator

from dsh_keeper.history.attachments import AttachmentsReport
from dsh_keeper.wording import count, size


def render(report: AttachmentsReport) -> Iterator[str]:
    for attachment in report.attachments:
        yield f"{attachment.hash[:12]}  {size(attachment.bytes)}"
    verb = "Would capture" if report.dry_run else "Captured"
    yield f"{verb} {count(len(report.attachments), 'attachment')}; conversations refer to {report.referenced}."
