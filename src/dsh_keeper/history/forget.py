"""Removing a conversation from the vault and, through sync, from every copy. Nothing else deletes captured bytes."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress

from msgspec import field
from msgspec.structs import replace

from dsh_keeper.dsh import layout
from dsh_keeper.history import sightings, upkeep
from dsh_keeper.history.context import Context
from dsh_keeper.history.conversations import Conversation, History
from dsh_keeper.history.local import LocalHome
from dsh_keeper.history.masking import Masking
from dsh_keeper.history.reseal import lineage_marks
from dsh_keeper.reports import Report, UsageError
from dsh_keeper.storage.store import open_store
from dsh_keeper.vault import lifecycle
from dsh_keeper.vault.records import Forget, Key, Stored, Undo, now
from dsh_keeper.vault.vault import DamageError
from dsh_keeper.vault.writer import record


class ForgetReport(Report):
    dry_run: bool
    undone: bool
    sessions: list[str]
    title: str = ""
    bytes: int = 0
    attachments: int = 0
    forks: list[str] = field(default_factory=list)
    still_on_disk: list[str] = field(default_factory=list)
    copies: list[str] = field(default_factory=list)


def forget(ctx: Context, name: str, *, yes: bool = False) -> ForgetReport:
    history = ctx.history(write=True)
    vault, earlier = history.vault, _forgotten_as(history, name, exactly=True)
    # Naming a conversation that is already forgotten finishes an erasure that was interrupted.
    chosen = [] if earlier and not any(map(history.get, earlier)) else history.with_subagents([history.find(name)])
    sessions = [conversation.id for conversation in chosen] or [key[0] for key in earlier]
    report = ForgetReport(not yes, False, sessions, Masking(ctx).title(chosen[0]) if chosen else "", problems=ctx.notes)
    history.prepare(everything := list(history))
    others = [conversation for conversation in everything if conversation not in chosen]
    shared = {reference.sha256 for conversation in others for reference in conversation.references}
    forgets = [_forget(ctx, history, conversation, shared, report) for conversation in chosen]
    report.forks = [c.id for c in others if c.origin.parent_session in sessions and not c.origin.is_subagent]
    report.copies = [copy.location for copy in sightings.other_copies(ctx.keeper_dir, vault)]
    report.still_on_disk = list(_still_on_disk(ctx, history, sessions, report.copies))
    if yes:
        time = now()
        record(vault, ctx.device.id, *(replace(one, time=time) for one in forgets))
        history.derived.clear()
        upkeep.erase_forgotten(ctx, vault, report)
        upkeep.collect(ctx, vault)
        sightings.remember(ctx.keeper_dir, vault)
    return report


def undo(ctx: Context, name: str) -> ForgetReport:
    """Lift the exclusion. What was erased comes back only from a home that still has it."""
    history = ctx.history(write=True)
    keys, forgets = _forgotten_as(history, name, exactly=False), history.vault.catalogue.forgets
    if len({key[0] for key in keys}) != 1:
        message = f"{len(keys)} forgotten conversations fit {name!r}. `keeper status --json` lists their ids."
        raise UsageError("UNKNOWN_SESSION", message)
    acts = {(one.device, one.time) for key in keys for one in forgets[key]}  # its subagents went in the same act
    undone = [one for some in forgets.values() for one in some if (one.device, one.time) in acts]
    record(history.vault, ctx.device.id, Undo(ctx.device.id, now(), tuple(sorted(one.id for one in undone))))
    sightings.remember(ctx.keeper_dir, history.vault)
    return ForgetReport(False, True, sorted({one.conversation[0] for one in undone}), problems=ctx.notes)


def _forget(ctx: Context, history: History, conversation: Conversation, kept: set[str], report: ForgetReport) -> Forget:
    catalogue = history.vault.catalogue
    keepsakes = [one for one in catalogue.keepsakes.values() if one.session == conversation.id]
    blobs = ({reference.sha256 for reference in conversation.references} & catalogue.blob_parts.keys()) - kept
    report.attachments += len(blobs)
    kept |= blobs  # a subagent may refer to the same one
    stored: list[Stored] = [record for record in conversation.records if isinstance(record, Stored)]
    stored += (part for one in blobs | {k.sha256 for k in keepsakes} for part in catalogue.blob_parts.get(one, ()))
    report.bytes += sum(record.size for record in stored)
    marks: set[tuple[int, bytes]] = set()
    for leaf in (leaf for stream in conversation.streams for leaf in conversation.tree(stream).leaves()):
        with suppress(DamageError):
            marks.update(() if leaf.start or report.dry_run else lineage_marks(leaf))
    named = tuple(sorted({record.id for record in (*stored, *keepsakes)}))
    return Forget(ctx.device.id, 0, conversation.key, named, tuple(sorted(marks)))


def _forgotten_as(history: History, name: str, *, exactly: bool) -> list[Key]:
    keys = history.vault.catalogue.forgets
    found = [key for key in keys if name in (key[0], f"{key[0]}@{key[1]}")]
    return found if found or exactly else [key for key in keys if key[0].startswith((name, f"session-{name}"))]


def _still_on_disk(ctx: Context, history: History, sessions: list[str], copies: list[str]) -> Iterator[str]:
    """Files that keeper leaves alone and that may hold the text."""
    local, vault = LocalHome(ctx, history), history.vault
    for session in sessions:
        yield from (log.file.path for log in local.logs(session))
        yield from map(str, sorted(layout.set_aside(ctx.home).glob(f"*/*/{layout.session_folder(session)}")))
    damaged = vault.store.entries(f"{vault.id}/{lifecycle.SET_ASIDE}")
    yield from (f"{vault.store.location}/{vault.id}/{lifecycle.SET_ASIDE}/{entry.name}" for entry in damaged)
    for folder in filter(None, (open_store(location).path for location in copies)):
        yield from map(str, sorted(folder.parent.glob("vault.replaced-*")))
