"""The reports of `doctor`."""

from __future__ import annotations

from collections.abc import Iterator

from dsh_keeper.history.doctor import DoctorReport
from dsh_keeper.history.doctor.keeping import OriginalsReport
from dsh_keeper.history.doctor.mending import Fix
from dsh_keeper.wording import count, local_time, size


def render(report: DoctorReport | OriginalsReport) -> Iterator[str]:
    if isinstance(report, OriginalsReport):
        yield from report.files
        yield f"Wrote {count(len(report.files), 'file')} to {report.folder}, unencrypted and unmasked."
        return
    for fix in report.fixed:
        yield f"{'Fixed' if fix.log else 'Set aside'} {fix.session_id} [{', '.join(fix.codes)}]"
        yield from (f"  {line}" for line in _details(fix))
    yield from (f"Put back {path}" for path in report.attachments)
    errors = sum(problem.severity == "error" for problem in report.problems)
    verdict = count(errors, "fault") if errors else f"no fault{' remains' * bool(report.fixed or report.attachments)}"
    yield f"Checked {count(report.sessions, 'conversation')} ({size(report.bytes)}) in {report.home}: {verdict}."
    if report.fixed:
        yield "If DSH is running and still shows the fault, restart it."


def _details(fix: Fix) -> Iterator[str]:
    if not fix.log:
        yield "It holds no conversation that can be opened, and the vault has none in its place."
    else:
        until = f", up to {local_time(fix.last_event)}" if fix.last_event else ""
        restored = f" ({fix.from_vault:,} from the vault)" * bool(fix.from_vault)
        yield f"{fix.log} has {count(fix.events, 'event')}{restored}{until}."
        if fix.left_out:
            turns = f", with {count(fix.left_out_turns, 'turn')}" * bool(fix.left_out_turns)
            yield f"Left out: {count(fix.left_out, 'readable event')}{turns}."
        if fix.may_lack_more:
            yield "Part of it could not be read. If that part held events, no backup has them."
        elif not fix.left_out:
            yield "Nothing was left out."
    if fix.header_guessed:
        yield "Its header was lost. The new one is made from the name of its folder."
    if fix.branches and fix.in_vault:
        yield f"The vault keeps {count(fix.branches, 'other side')} of it, which `keeper restore --forks` opens."
    yield from (f"Kept: {path}" for path in fix.set_aside)
    if fix.set_aside and not fix.in_vault:
        yield "The vault has no copy of that: the conversation is forgotten, excluded or quarantined."
