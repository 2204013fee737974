"""The report of `gc`."""

from __future__ import annotations

from collections.abc import Iterator

from dsh_keeper.history.upkeep import GcReport
from dsh_keeper.wording import count, size


def render(report: GcReport) -> Iterator[str]:
    files = f"{count(report.removable, 'replaced file')} ({size(report.bytes)})"
    if not report.removable:
        yield "Nothing to delete."
    else:
        yield f"Would delete {files}. Add --yes to do it." if report.dry_run else f"Deleted {files}."
