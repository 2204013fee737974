"""The secret policy of a snapshot: flagging what is captured, or holding a session back."""

from __future__ import annotations

from dsh_keeper.history import capture
from dsh_keeper.history.capture import Addition
from dsh_keeper.history.context import Context
from dsh_keeper.history.conversations import History
from dsh_keeper.history.digests import Finding, Scan, Summary, counts_as_secret
from dsh_keeper.reports import Data, Report


class Flag(Data):
    session_id: str
    rule: str
    line: int


class Screening:
    def __init__(self, ctx: Context, history: History, report: Report, *, force: bool) -> None:
        self._history, self._settings, self._report = history, ctx.settings, report
        self._may_hold = ctx.settings.secret_scan and not force
        self._held = ctx.device.profile().quarantined  # it stays so, although the option lasted one run
        self.flagged: list[Flag] = []
        self.quarantined: dict[str, list[str]] = {}  # session id: rules

    def holds_back(self, additions: list[Addition], scan: Scan | None) -> bool:
        """For the logs of one session. Quarantine must know before anything is written, so it pays for a pass."""
        session = additions[0].log.key[0]
        is_gated = self._may_hold and (self._settings.on_secret == "quarantine" or session in self._held)
        for addition in additions if is_gated else ():
            trial = Addition(addition.log, addition.stored)
            for piece, content, digest in capture.examine(capture.pieces(trial, self._settings.max_chunk_bytes), scan):
                capture.store(self._history, None, piece, content, digest)
            if findings := self._findings(trial):
                self.quarantined[session] = sorted({finding.rule for finding in findings})
                advice = "Rotate the secret and capture it with `keeper snapshot --force`, or use --allow-rule"
                message = f"{session} is NOT captured: {_list(findings)}. {advice}."
                self._report.add("QUARANTINED", message, "skip", session)
                return True
        return False

    def flag(self, addition: Addition) -> None:
        if findings := self._findings(addition):
            session = addition.log.key[0]
            message = f"{session} is captured and flagged: {_list(findings)}. `keeper secrets` lists what to rotate."
            self._report.add("SECRET_FOUND", message, "note", session)

    def _findings(self, addition: Addition) -> list[Finding]:
        if not any(digest.findings for digest, _ in addition.digests):
            return []
        summary = Summary()
        summary.lines = self._history.digests.summary(addition.stored).lines
        for digest, end in addition.digests:
            summary.add(digest, end)
        findings = [one for one in summary.findings if counts_as_secret(one, self._settings)]
        self.flagged += (Flag(addition.log.key[0], one.rule, one.line) for one in findings)
        return findings


def _list(findings: list[Finding]) -> str:
    more = f" and {len(findings) - 3} more" if len(findings) > 3 else ""
    return ", ".join(f"{finding.rule} on line {finding.line}" for finding in findings[:3]) + more
