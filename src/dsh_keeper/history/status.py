"""What the vault holds and, above all, what is not protected yet."""

from __future__ import annotations

from collections import Counter
from datetime import datetime

from msgspec import field

from dsh_keeper import wording
from dsh_keeper.dsh import layout
from dsh_keeper.dsh.frames import FileSource, LogError, cuts
from dsh_keeper.dsh.layout import LogFile
from dsh_keeper.history import plugin_health, remotes, sightings, upkeep
from dsh_keeper.history.context import Context
from dsh_keeper.history.conversations import Conversation, History
from dsh_keeper.history.digests import counts_as_secret, recorded
from dsh_keeper.history.gaps import gaps
from dsh_keeper.history.init import original_hint
from dsh_keeper.history.mapping import is_within
from dsh_keeper.history.plugin_health import PluginHealth
from dsh_keeper.history.remotes import Remote
from dsh_keeper.history.survey import Captured, Survey, open_log, stamp
from dsh_keeper.history.totals import Totals, totals
from dsh_keeper.reports import Data, Problem, Report
from dsh_keeper.vault import compaction
from dsh_keeper.vault.records import Segment
from dsh_keeper.vault.vault import Vault


class DeviceSummary(Data):
    id: str
    name: str
    sessions: int
    last_capture: datetime | None
    is_this_one: bool


class Compaction(Data):
    packs: int
    small_packs: int
    awaiting_deletion: int
    automatic: bool
    reason: str


class Unprotected(Data):
    """Session ids, or folder names where a header cannot be read."""

    uncaptured: list[str] = field(default_factory=list)
    uncaptured_bytes: int = 0
    unreadable: list[str] = field(default_factory=list)
    quarantined: dict[str, list[str]] = field(default_factory=dict)
    excluded: list[str] = field(default_factory=list)
    lacking_attachments: list[str] = field(default_factory=list)
    only_on_this_machine: bool = False
    not_yet_copied: list[str] = field(default_factory=list)


class StatusReport(Report):
    store: str
    store_id: str
    home: str
    key_source: str
    has_recovery: bool
    totals: Totals
    devices: list[DeviceSummary]
    last_capture: datetime | None
    compaction: Compaction
    secret_policy: str
    allowed_rules: list[str]
    flagged: list[str]
    forgotten: list[str]
    unprotected: Unprotected
    copies: list[str]
    remotes: list[Remote]
    plugin: PluginHealth


def status(ctx: Context) -> StatusReport:
    history, settings = ctx.history(), ctx.settings
    assert ctx.opened is not None
    vault, conversations, is_original = history.vault, list(history), ctx.opened.is_original
    copies = copies_elsewhere(ctx, vault)
    devices = _devices(ctx, history, conversations)
    report = StatusReport(
        store=ctx.store.location,
        store_id=vault.id,
        home=str(ctx.home),
        key_source=ctx.opened.secret.source,
        has_recovery=is_original or any(slot.portable for slot in vault.catalogue.slots.values()),
        totals=totals(conversations, vault),
        devices=devices,
        last_capture=max((device.last_capture for device in devices if device.last_capture), default=None),
        compaction=_compaction(ctx, vault),
        secret_policy=settings.on_secret if settings.secret_scan else "off",
        allowed_rules=list(settings.secret_scan_allow),
        flagged=[conversation.id for conversation in conversations if _is_flagged(ctx, conversation)],
        forgotten=sorted(key[0] for key in vault.catalogue.forgets),
        unprotected=unprotected(ctx, history),
        copies=[copy.location for copy in copies],
        remotes=remotes.remembered(ctx),
        plugin=plugin_health.health(ctx.keeper_dir, ctx.home),
        problems=[*ctx.notes, *gaps(ctx.keeper_dir, vault)],
    )
    if report.plugin.store not in (None, report.store):
        message = f"The plugin captures into {report.plugin.store}. `keeper plugin install --store` changes that."
        report.plugin.problems.append(Problem("OTHER_VAULT", message, "note"))
    report.problems += report.plugin.problems
    if is_original:
        command = f'keeper import --from "{ctx.store.location}" --apply'
        report.add("ORIGINAL_VAULT", f"This vault of dsh-history-keeper is only read. Bring it in: {command}", "note")
    elif vault.store.path:
        report.unprotected.only_on_this_machine = not copies
        report.unprotected.not_yet_copied = _not_yet_copied(vault, copies) if copies else []
    for conversation in conversations:
        if conversation.is_forgotten:
            message = f"{conversation.id} is forgotten, but turns arrived later. `keeper forget` removes those too."
            report.add("ARRIVED_AFTER_FORGET", message, "note", conversation.id)
    if conversations and next(layout.find_logs(ctx.home), None) is None:
        message = f"{ctx.home} has no conversations, and the vault has {len(conversations):,}. Run `keeper restore`."
        report.add("HOME_EMPTY", message, "note")
    if hint := original_hint(ctx):
        report.add("ORIGINAL_VAULT", hint, "note")
    return report


def copies_elsewhere(ctx: Context, vault: Vault) -> list[sightings.Sighting]:
    """One in the DSH home or in keeper's folder would be lost with it."""
    near = str(ctx.home), str(ctx.keeper_dir)
    return [copy for copy in sightings.other_copies(ctx.keeper_dir, vault) if not is_within(copy.location, near)]


def unprotected(ctx: Context, history: History) -> Unprotected:
    """What the home has and the vault has not."""
    survey, found = Survey(ctx, history), Unprotected(quarantined=ctx.device.profile().quarantined)
    for file in survey.files:
        try:
            known, new_bytes = (cached, 0) if (cached := survey.unchanged(file)) else _look_at(survey, file)
        except FileNotFoundError:
            continue
        except (OSError, LogError):
            found.unreadable.append(file.folder)
            continue
        if known is None or known.key in history.vault.catalogue.forgets:
            continue
        if is_within(known.cwd, ctx.settings.exclude_projects):
            found.excluded.append(known.key[0])
        elif new_bytes:
            found.uncaptured.append(known.key[0])
            found.uncaptured_bytes += new_bytes
        elif known.lacking:
            found.lacking_attachments.append(known.key[0])
    found.unreadable += (str(error.filename) for error in survey.unlisted)
    return found


def _look_at(survey: Survey, file: LogFile) -> tuple[Captured | None, int]:
    with FileSource(file.path) as source:
        log = open_log(file, source)
        if log is None:
            return None, 0
        stored = survey.stored(log)
        is_torn = next(cuts(log.body, len(stored), log.header.compressed, 1), None) is None
        new_bytes = 0 if is_torn else len(log.body) - len(stored)
        new_bytes += 0 if survey.history.get(log.key) else len(log.header.frame)
        return Captured(stamp(source.stat), log.key, log.header.cwd, stored.id, None), new_bytes


def _devices(ctx: Context, history: History, conversations: list[Conversation]) -> list[DeviceSummary]:
    owned, last = Counter(conversation.owner for conversation in conversations), dict[str, int]()
    for conversation in conversations:
        for record in conversation.records:
            if record.time > last.get(record.device, 0):
                last[record.device] = record.time
    own = ctx.device.known_id
    return [
        DeviceSummary(one, history.device_name(one), owned[one], wording.moment(last[one]), one == own)
        for one in sorted(last, key=history.device_name)
    ]


def _compaction(ctx: Context, vault: Vault) -> Compaction:
    reason = upkeep.plan(vault, ctx.device.known_id, ctx.settings.compact_min_packs).reason
    small, replaced = len(compaction.small_packs(vault)), len(vault.replaced & vault.files.keys())
    return Compaction(len(vault.packs), small, replaced, ctx.settings.auto_compact, reason)


def _is_flagged(ctx: Context, conversation: Conversation) -> bool:
    for segment in conversation.segments:
        digest = recorded(segment)
        if digest and digest.findings and any(counts_as_secret(finding, ctx.settings) for finding in digest.findings):
            return True
    return False


def _not_yet_copied(vault: Vault, copies: list[sightings.Sighting]) -> list[str]:
    copied, since = {pack_id for copy in copies for pack_id in copy.packs}, max(copy.time for copy in copies)
    sessions = set()
    for pack_id in vault.packs.keys() - copied:
        index = vault.packs[pack_id].pack.index
        for record in index.records:  # a compacted pack is new, but most of its records have travelled
            if isinstance(record, Segment) and (not index.replaces or record.time > since):
                sessions.add(record.conversation[0])
    return sorted(sessions)
