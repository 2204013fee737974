"""The report of `snapshot`."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator

from dsh_keeper.history.snapshot import SnapshotReport
from dsh_keeper.wording import count, size

_SKIPS = {
    "THROTTLED": "captured too recently",
    "NO_COMPLETE_FRAMES": "still empty",
    "EXCLUDED": "in excluded projects",
    "FORGOTTEN": "forgotten",
}


def render(report: SnapshotReport) -> Iterator[str]:
    sessions = len({session.session_id for session in report.sessions})
    parts = [f"{count(sessions, 'conversation')} ({size(report.bytes)})"] if sessions else []
    parts += [count(len(report.attachments), "attachment")] if report.attachments else []
    parts += [count(report.documents, "document")] if report.documents else []
    if parts:
        yield f"{'Would capture' if report.dry_run else 'Captured'} {', '.join(parts)}."
    else:
        yield "Nothing was captured." if report.exit_code else "Nothing new to capture."
    if report.up_to_date:
        yield f"Already in the vault: {count(report.up_to_date, 'log')}."
    for code, number in Counter(skipped.code for skipped in report.skipped).items():
        yield f"Left out: {count(number, 'log')}, {_SKIPS[code]}."
