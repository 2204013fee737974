"""Reading every byte of a vault afresh."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from dsh_keeper.history import sightings
from dsh_keeper.history.context import Context
from dsh_keeper.history.conversations import History
from dsh_keeper.history.gaps import ADVICE, about_pack, gaps
from dsh_keeper.history.totals import Totals, totals
from dsh_keeper.reports import Problem, Report, Severity
from dsh_keeper.storage.store import Entry
from dsh_keeper.threads import CORES, batches, in_parallel
from dsh_keeper.vault import lifecycle
from dsh_keeper.vault.pack import Pack, Piece
from dsh_keeper.vault.records import BlobPart, FileVersion, Segment, Stored
from dsh_keeper.vault.vault import PackFile, Vault

_REPAIR = "Run `keeper repair`, with --from if you have another copy."


class VerifyReport(Report):
    store: str
    store_id: str
    packs: int
    stored_bytes: int
    totals: Totals


class Damage(NamedTuple):
    pack: Pack
    entry: Entry
    lost: list[Piece]


def verify(ctx: Context) -> VerifyReport:
    was_open, opened = ctx.opened is not None, ctx.open()
    report = verify_copy(ctx, opened.vault.reopened() if was_open else opened.vault, remembered=not opened.is_original)
    report.problems[:0] = ctx.notes
    return report


def verify_copy(ctx: Context, vault: Vault, *, remembered: bool = True) -> VerifyReport:
    """For a vault that has just been opened. `remembered`: compare with, and update, what was seen before."""
    while True:
        history = History(vault)
        try:
            problems = list(_problems(ctx, history, remembered))
        except FileNotFoundError:  # another process has collected a pack that it had compacted
            if not _has_changed(vault):
                raise
        else:
            if not any(problem.severity == "error" for problem in problems) or not _has_changed(vault):
                break
        vault = vault.reopened()
    if remembered and lifecycle.is_finished(vault):
        sightings.remember(ctx.keeper_dir, vault)
    size = sum(file.entry.size for file in vault.packs.values())
    counted = totals(list(history), vault)
    history.release()
    return VerifyReport(vault.store.location, vault.id, len(vault.packs), size, counted, problems=problems)


def find_damage(ctx: Context, vault: Vault) -> list[Damage]:
    """Check the file of every pack in force."""

    def check(batch: list[PackFile]) -> tuple[int, list[Damage]]:
        checked = ((pack, entry, pack.check(vault.reader(entry), entry.size)) for pack, entry in batch)
        damage = [Damage(pack, entry, lost) for pack, entry, (is_whole, lost) in checked if not is_whole]
        return sum(entry.size for _, entry in batch), damage

    found = []
    with ctx.progress("Verifying", sum(file.entry.size for file in vault.packs.values())) as advance:
        work = batches(vault.packs.values(), lambda file: file.entry.size, 1 << 20)
        for size, damage in in_parallel(check, work, CORES):
            advance(size)
            found += damage
    return found


def _has_changed(vault: Vault) -> bool:
    before = set(vault.files)
    vault.list_files()
    return vault.files.keys() != before


def _problems(ctx: Context, history: History, remembered: bool) -> Iterator[Problem]:
    vault = history.vault
    yield from gaps(ctx.keeper_dir if remembered else None, vault)
    for pack, entry, lost in find_damage(ctx, vault):
        if entry.size < pack.size:
            continue  # reported as cut short
        if lost:
            fact = f"Pack {entry.name} has {len(lost)} altered or unreadable piece{'s' * (len(lost) > 1)}."
            yield from about_pack("PIECE_DAMAGED", fact, affected(history, [piece.record for piece in lost]), _REPAIR)
        else:
            yield from about_pack("PACK_DAMAGED", f"Pack {entry.name} is altered, but nothing is lost.", [], _REPAIR)
    was_whole = lifecycle.is_finished(vault) or (remembered and sightings.last_seen(ctx.keeper_dir, vault))
    for file in lifecycle.stale_files(vault):
        if file.content is not None and (file.exists or was_whole):
            code = "SLOT_DAMAGED" if file.name.startswith("keys/") else "MARKER_DAMAGED"
            yield Problem(code, f"{file.name} is {'altered' if file.exists else 'missing'}. {_REPAIR}", "error")
        elif file.content is not None:
            message = f"{file.name} is missing, as in a copy that was not finished. The next write to it adds the file."
            yield Problem("COPY_UNFINISHED", message, "note")
    yield from _broken_chains(history)


def affected(history: History, records: list[Stored]) -> list[str]:
    """The conversations that need these records."""
    sessions = {r.conversation[0] for r in records if isinstance(r, Segment | FileVersion) and r.conversation}
    if blobs := {record.sha256 for record in records if isinstance(record, BlobPart)}:
        referring = (c for c in history if any(reference.sha256 in blobs for reference in c.references))
        sessions.update(conversation.id for conversation in referring)
    return sorted(sessions)


def _broken_chains(history: History) -> Iterator[Problem]:
    catalogue = history.vault.catalogue
    # Once the user has been told of a loss, what is left of its chains is no new damage.
    severity: Severity = "note" if catalogue.written_off else "error"
    for key in catalogue.conversations:
        conversation = history.get(key)
        if key in catalogue.forgets:
            if conversation:
                message = f"{key[0]} is forgotten, but turns arrived later. `keeper forget` removes those too."
                yield Problem("ARRIVED_AFTER_FORGET", message, "note", key[0])
            continue
        if conversation is None or any(branch.kind == "fragment" for branch in conversation.branches):
            is_undone = any(getattr(r, "conversation", None) == key for r in catalogue.removal_records.values())
            message = f"Part of {key[0]} has no beginning in this copy. {ADVICE}"
            yield Problem("CHAIN_BROKEN", message, "note" if is_undone else severity, key[0])
