"""The report of `sync`."""

from __future__ import annotations

from collections.abc import Iterator

from dsh_keeper.history.sync import SyncReport
from dsh_keeper.text import restore, snapshot
from dsh_keeper.wording import size


def render(report: SyncReport) -> Iterator[str]:
    if report.snapshot:
        yield next(snapshot.render(report.snapshot))
    for remote in report.remotes:
        if remote.joined:
            yield f"Joined the vault in {remote.location}."
        if remote.sent.files or remote.received.files:
            yield f"{remote.location}: sent {size(remote.sent.bytes)}, received {size(remote.received.bytes)}."
        else:
            yield f"{remote.location}: already in step."
    if report.restore:
        yield from restore.render(report.restore)
