"""The report of `compact`."""

from __future__ import annotations

from collections.abc import Iterator

from dsh_keeper.history.upkeep import CompactReport
from dsh_keeper.wording import count, size


def render(report: CompactReport) -> Iterator[str]:
    work = f"{count(report.gathered, 'pack')} ({size(report.bytes)}): {report.reason}."
    if not report.gathered:
        yield f"Nothing was gathered: {report.reason}."
    elif report.dry_run:
        yield f"Would gather {work}"
    else:
        yield f"Gathered {work}"
        yield f"That leaves {count(report.packs_after, 'pack')}. The old files go later, or with `keeper gc --yes`."
