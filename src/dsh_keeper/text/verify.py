"""The report of `verify`."""

from __future__ import annotations

from collections.abc import Iterator

from dsh_keeper.history.totals import Totals
from dsh_keeper.history.verify import VerifyReport
from dsh_keeper.wording import count, size


def render(report: VerifyReport) -> Iterator[str]:
    read = f"{count(report.packs, 'pack')}, {size(report.stored_bytes)}"
    if report.exit_code:
        affected = {problem.session_id for problem in report.problems if problem.severity == "error"} - {None}
        yield f"The vault in {report.store} is DAMAGED ({read} read; {count(len(affected), 'conversation')} affected)."
    else:
        yield f"The vault in {report.store} is sound ({read})."
    yield f"It holds {holdings(report.totals)}."


def holdings(totals: Totals) -> str:
    parts = [f"{count(totals.sessions, 'conversation')} ({size(totals.bytes)})"]
    parts += [count(totals.archived, "archived branch", "archived branches")] if totals.archived else []
    parts += [f"{count(totals.attachments, 'attachment')} ({size(totals.attachment_bytes)})"] * bool(totals.attachments)
    return ", ".join(parts)
