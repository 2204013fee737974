"""The secrets that conversations hold, without their values."""

from __future__ import annotations

from datetime import datetime

from dsh_keeper.history.context import Context
from dsh_keeper.history.conversations import Conversation
from dsh_keeper.history.digests import Scan, counts_as_secret, runs
from dsh_keeper.history.masking import Masking
from dsh_keeper.history.selection import last_activity
from dsh_keeper.reports import Data, Report
from dsh_keeper.wording import moment


class Place(Data):
    """The first line of a log that holds the value."""

    session_id: str
    title: str
    branch: str | None  # None for the visible one
    line: int
    last_activity: datetime


class Secret(Data):
    """One value. `hint` is the prefix that all tokens of its kind share."""

    rule: str
    hint: str
    places: list[Place]


class SecretsReport(Report):
    secrets: list[Secret]
    quarantined: dict[str, list[str]]  # sessions that this device holds back, and the rules that stopped them
    conversations: int


def secrets(ctx: Context, sessions: list[str]) -> SecretsReport:
    """What was captured unscanned, or under older rules, is scanned now."""
    history, scan = ctx.history(), Scan(secrets=True, entropy=ctx.settings.secret_scan_entropy)
    chosen = history.with_subagents([history.find(name) for name in sessions]) if sessions else list(history)
    history.digests.prepare((branch.lineage for one in chosen for branch in one.branches), scan)
    report = SecretsReport([], {} if sessions else ctx.device.profile().quarantined, len(chosen), problems=ctx.notes)
    masking = Masking(ctx)
    found: dict[bytes, Secret] = {}
    for conversation in sorted(chosen, key=last_activity, reverse=True):
        seen: set[bytes] = set()
        for branch in conversation.branches:
            for finding in history.digests.summary(branch.lineage, scan).findings:
                if finding.fingerprint not in seen and counts_as_secret(finding, ctx.settings):
                    seen.add(finding.fingerprint)
                    name, when = None if branch.kind == "visible" else branch.id, moment(last_activity(conversation))
                    secret = found.setdefault(finding.fingerprint, Secret(finding.rule, finding.hint, []))
                    secret.places.append(Place(conversation.id, masking.title(conversation), name, finding.line, when))
        if not _is_scanned(conversation, scan):
            message = f"Some of {conversation.id} cannot be read, so it is not scanned. Run `keeper verify`."
            report.add("PIECE_DAMAGED", message, "error", conversation.id)
    report.secrets = list(found.values())
    return report


def _is_scanned(conversation: Conversation, scan: Scan) -> bool:
    known = conversation.history.digests.known
    return all(known(run, scan) for branch in conversation.branches for run in runs(branch.lineage))
