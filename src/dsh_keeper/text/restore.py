"""The report of `restore`."""

from __future__ import annotations

from collections.abc import Iterator

from dsh_keeper.history.restore import RestoreReport
from dsh_keeper.wording import count, size

_LISTED = 10


def render(report: RestoreReport) -> Iterator[str]:
    groups = (
        ("Restored", "Would restore", "conversation", report.created),
        ("Brought up to date", "Would bring up to date", "conversation", report.fast_forwarded),
        ("Moved", "Would move", "conversation", report.relocated),
        ("Opened", "Would open", "fork", report.forks),
    )
    for done, planned, noun, restored in groups:
        if restored:
            total = size(sum(one.bytes for one in restored))
            yield f"{planned if report.dry_run else done} {count(len(restored), noun)} ({total}) in {report.home}:"
            yield from (f"  {one.session_id}  {one.cwd or ''}" for one in restored[:_LISTED])
            yield from [f"  and {len(restored) - _LISTED:,} more"] * (len(restored) > _LISTED)
    extras = [
        count(n, noun) for n, noun in ((len(report.attachments), "attachment"), (report.documents, "document")) if n
    ]
    if extras:
        yield f"{'Would write' if report.dry_run else 'Wrote'} {' and '.join(extras)}."
    elif not any(restored for *_, restored in groups):
        yield "Nothing was restored." if report.refused else "Nothing to restore."
    for label, sessions in (
        ("Already up to date", report.identical),
        ("Left out, as removed from this home or excluded (`keeper restore` brings them back)", report.left_out),
        ("Refused", report.refused),
    ):
        if sessions:
            yield f"{label}: {count(len(sessions), 'conversation')}."
