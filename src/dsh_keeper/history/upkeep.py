"""Keeping the number of files bounded: `compact`, `gc`, and their automatic runs."""

from __future__ import annotations

from typing import NamedTuple

from dsh_keeper import wording
from dsh_keeper.history import sightings
from dsh_keeper.history.context import Context
from dsh_keeper.reports import KeeperError, Report, explained
from dsh_keeper.vault import compaction
from dsh_keeper.vault.vault import PackFile, Vault

GRACE_SECONDS = 86_400  # cloud folders deliver a deletion before the file that replaces it
OWN_GRACE_SECONDS = 600  # in keeper's own folder, only a slow reader needs protecting
FREE_SPACE_FACTOR = 2


class Plan(NamedTuple):
    packs: list[PackFile]
    reason: str


class CompactReport(Report):
    dry_run: bool
    compacted: bool
    reason: str
    packs_before: int
    packs_after: int
    gathered: int
    bytes: int


class GcReport(Report):
    dry_run: bool
    present: int
    removable: int
    bytes: int
    deleted: int
    kept: int


def plan(vault: Vault, device: str | None, minimum: int) -> Plan:
    """A function of the vault's shape and the free space. With a `device`, only its own packs count."""
    small = compaction.small_packs(vault, device)
    if len(small) < minimum:
        return Plan([], f"{wording.count(len(small), 'small pack')}; gathering starts at {minimum}")
    chosen = compaction.worth_gathering(small) if device else small
    needed = FREE_SPACE_FACTOR * sum(file.pack.size for file in chosen)
    if vault.store.path:
        from shutil import disk_usage

        if (free := disk_usage(vault.store.path).free) < needed:
            return Plan([], f"it needs {wording.size(needed)} of free space and there is {wording.size(free)}")
    return Plan(chosen, f"{wording.count(len(small), 'small pack')}, which reaches the threshold of {minimum}")


def compact(ctx: Context, *, dry_run: bool = False) -> CompactReport:
    with ctx.exclusively("upkeep"):
        vault = ctx.vault(write=True)
        before, (chosen, reason) = len(vault.packs), plan(vault, None, 2)
        gathered = chosen if dry_run else compaction.gather(vault, ctx.device.id, chosen)
    size = sum(file.pack.size for file in gathered)
    report = CompactReport(
        dry_run, bool(gathered) and not dry_run, reason, before, len(vault.packs), len(gathered), size
    )
    for file in chosen:
        if file not in gathered and not compaction.is_sound(vault, file):
            report.add("PACK_DAMAGED", f"{file.entry.name} is damaged and was left alone. Run `keeper repair`.")
    if report.compacted:
        sightings.remember(ctx.keeper_dir, vault)
    return report


def gc(ctx: Context, *, yes: bool = False) -> GcReport:
    vault = ctx.vault(write=True)
    present, (files, unproven) = sum(map(len, vault.files.values())), compaction.collectable(vault, 0)
    if yes:
        compaction.delete_files(vault, files)
    deleted = len(files) if yes else 0
    report = GcReport(not yes, present, len(files), sum(file.size for file in files), deleted, present - deleted)
    if unproven:
        message = f"{wording.count(unproven, 'replaced pack')} kept: the replacement is damaged. Run `keeper repair`."
        report.add("REPLACEMENT_DAMAGED", message)
    return report


def tidy(ctx: Context, vault: Vault, report: Report) -> None:
    """What follows a snapshot or sync. Its failure takes nothing from what came before, so it is only a note.

    Each device gathers only its own packs: two that gathered the same ones would both keep the result.
    """
    device, minimum = ctx.device.id, ctx.settings.compact_min_packs
    try:
        if ctx.settings.auto_compact and plan(vault, device, minimum).packs:
            with ctx.exclusively("upkeep"):
                compaction.gather(vault, device, plan(vault.refresh(), device, minimum).packs)
        if not vault.missing and not vault.unreadable:  # an undo may be in a pack that has not arrived
            erase_forgotten(ctx, vault, report)
        collect(ctx, vault)
    except (OSError, KeeperError) as error:
        report.add("UPKEEP_FAILED", f"The vault could not be tidied this time: {explained(error)}", "note")


def erase_forgotten(ctx: Context, vault: Vault, report: Report) -> None:
    if compaction.holding_forgotten(vault):
        with ctx.exclusively("upkeep"):
            for file in compaction.erase_forgotten(vault.refresh(), ctx.device.id):
                message = f"{file.entry.name} is damaged and still holds forgotten content. Run `keeper repair`."
                report.add("NOT_ERASED", message)


def collect(ctx: Context, copy: Vault) -> int:
    """Delete what is past its grace period or holds forgotten content."""
    is_ours = copy.store.path is not None and copy.store.path.is_relative_to(ctx.keeper_dir)
    files = compaction.collectable(copy, OWN_GRACE_SECONDS if is_ours else GRACE_SECONDS).files
    compaction.delete_files(copy, files)
    return len(files)
