"""The report of `status`."""

from __future__ import annotations

from collections.abc import Iterator

from dsh_keeper.history.remotes import Remote
from dsh_keeper.history.status import StatusReport
from dsh_keeper.text.verify import holdings
from dsh_keeper.wording import count, local_time, size

_POLICIES = {"flag": "captured and flagged", "quarantine": "held back (quarantine)", "off": "not looked for"}


def render(report: StatusReport) -> Iterator[str]:
    risks = list(_risks(report))
    yield "Not yet protected:" if risks else "Everything in this home is captured, and copied elsewhere."
    yield from (f"  - {risk}" for risk in risks)
    yield ""
    for label, text in _facts(report):
        yield f"{label:<14}{text}"


def describe_remote(remote: Remote) -> str:
    failure = f"; last attempt: {remote.failure}" if remote.failure else ""
    return f"{remote.location}, synced {local_time(remote.last_sync)}{failure}"


def _risks(report: StatusReport) -> Iterator[str]:
    open_ = report.unprotected
    if uncaptured := [session for session in open_.uncaptured if session not in open_.quarantined]:
        new = f"{count(len(set(uncaptured)), 'conversation')} with {size(open_.uncaptured_bytes)} not captured"
        is_watched = report.plugin.hooks == "attached" and not report.plugin.problems
        yield f"{new}. {'The plugin captures them shortly' if is_watched else 'Run `keeper snapshot`'}."
    for session, rules in open_.quarantined.items():
        yield f"{session} is quarantined for {', '.join(rules)}. Rotate the secret, then `keeper snapshot --force`."
    if open_.unreadable:
        yield f"Damaged or unreadable: {_some(open_.unreadable)}. Run `keeper doctor`."
    if open_.lacking_attachments:
        yield f"Attachments are missing for {_some(open_.lacking_attachments)}. See `keeper attachments`."
    if open_.excluded:
        yield f"{count(len(set(open_.excluded)), 'conversation')} in excluded projects."
    if open_.only_on_this_machine:
        yield "The history is only on this machine. Run `keeper sync REMOTE` or `keeper export --to DIR`."
    if open_.not_yet_copied:
        waiting = count(len(open_.not_yet_copied), "conversation")
        yield f"New turns of {waiting} are only on this machine. Run `keeper sync` or `keeper export`."


def _facts(report: StatusReport) -> Iterator[tuple[str, str]]:
    yield "Vault", report.store
    yield "Holds", holdings(report.totals)
    yield "Last capture", local_time(report.last_capture)
    for number, device in enumerate(report.devices):
        name = f"{device.name}{' (this one)' if device.is_this_one else ''}"
        yield "" if number else "Devices", f"{name}: {count(device.sessions, 'conversation')}"
    yield "Key", f"from {report.key_source}{'' if report.has_recovery else '; no recovery passphrase'}"
    allowed = f"; allowed: {', '.join(report.allowed_rules)}" if report.allowed_rules else ""
    flagged = f"; flagged: {_some(report.flagged)} (`keeper secrets`)" if report.flagged else ""
    yield "Secrets", f"{_POLICIES[report.secret_policy]}{allowed}{flagged}"
    if report.forgotten:
        yield "Excluded", f"{_some(report.forgotten)} (forgotten)"
    packs = report.compaction
    waiting = f", {packs.awaiting_deletion} replaced" if packs.awaiting_deletion else ""
    automatic = f"this device has {packs.reason}" if packs.automatic else "automatic compaction is off"
    yield "Compaction", f"{count(packs.packs, 'pack')}{waiting}; {automatic}"
    yield from (("Remote", describe_remote(remote)) for remote in report.remotes)
    synced = {remote.location for remote in report.remotes}
    yield from (("Copy", location) for location in report.copies if location not in synced)
    plugin = report.plugin
    state = f"installed, hooks {plugin.hooks}, last seen {local_time(plugin.last_seen)}"
    state = state if plugin.last_seen else "installed; DSH has not loaded it yet"
    yield "Plugin", state if plugin.installed else "not installed (`keeper plugin install` captures by itself)"


def _some(names: list[str]) -> str:
    distinct = list(dict.fromkeys(names))
    return ", ".join(distinct[:5]) + (f" and {len(distinct) - 5:,} more" if len(distinct) > 5 else "")
