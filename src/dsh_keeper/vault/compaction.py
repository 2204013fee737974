"""Rewriting packs into fewer, or without forgotten content, and deleting those that have been replaced."""

from __future__ import annotations

import time
from collections.abc import Iterator
from typing import NamedTuple

from dsh_keeper.storage.disk import TEMPORARY_SUFFIX
from dsh_keeper.storage.store import Entry
from dsh_keeper.threads import batches
from dsh_keeper.vault.pack import TARGET_BYTES, TARGET_RECORDS
from dsh_keeper.vault.records import AnyRecord, Record, Stored
from dsh_keeper.vault.vault import PackFile, Vault
from dsh_keeper.vault.writer import Writer

SMALL_BYTES = 4 << 20
ABANDONED_SECONDS = 7 * 86_400


class Collectable(NamedTuple):
    files: list[Entry]
    waiting: int  # replaced, but within their grace period or without a verified replacement


def is_sound(vault: Vault, file: PackFile) -> bool:
    try:
        return file.pack.check(vault.reader(file.entry), file.entry.size)[0]
    except FileNotFoundError:  # collected by another process
        return False


def small_packs(vault: Vault, device: str | None = None) -> list[PackFile]:
    """Smallest first; only those that one device wrote, if it is given."""
    small = (
        file
        for file in vault.packs.values()
        if file.is_complete
        and file.pack.size < SMALL_BYTES
        and len(file.pack.index.records) < TARGET_RECORDS // 2
        and device in (None, file.pack.index.device)
    )
    return sorted(small, key=lambda file: (file.pack.size, file.pack.id))


def worth_gathering(small: list[PackFile]) -> list[PackFile]:
    """Leave out each pack that outweighs all the smaller ones, so that a byte is rewritten only a few times."""
    chosen, total = list(small), sum(file.pack.size for file in small)
    while len(chosen) > 2 and 2 * chosen[-1].pack.size > total:
        total -= chosen.pop().pack.size
    return chosen


def gather(vault: Vault, device: str, files: list[PackFile]) -> list[PackFile]:
    """Replace these packs by fewer. Returns those replaced: a damaged one never is."""

    def weight(file: PackFile) -> int:
        return max(file.pack.size, len(file.pack.index.records) * TARGET_BYTES // TARGET_RECORDS)

    groups = [group for group in batches((f for f in files if is_sound(vault, f)), weight, TARGET_BYTES) if group[1:]]
    _rewrite(vault, device, groups)
    return [file for group in groups for file in group]


def holding_forgotten(vault: Vault) -> list[PackFile]:
    catalogue = vault.catalogue
    if not catalogue.forgets:
        return []
    return [file for file in vault.packs.values() if any(map(catalogue.is_forgotten, file.pack.index.records))]


def erase_forgotten(vault: Vault, device: str) -> list[PackFile]:
    """Rewrite each pack that holds forgotten content. Returns those that are too damaged for that."""
    holding = holding_forgotten(vault)
    damaged = [file for file in holding if not is_sound(vault, file)]
    _rewrite(vault, device, [[file] for file in holding if file not in damaged])
    return damaged


def collectable(copy: Vault, grace_seconds: float) -> Collectable:
    """Files that a pack in the same copy replaces. That pack is read and verified first."""
    now = time.time()
    doomed: set[bytes] = set()
    for file in copy.packs.values():
        is_ripe = not grace_seconds or now - file.entry.modified >= grace_seconds
        present = copy.files.keys() & (file.pack.index.replaces if is_ripe else file.pack.index.erases)
        if present - doomed and is_sound(copy, file):
            doomed |= present
    files = [entry for pack_id in sorted(doomed) for entry in copy.files[pack_id]]
    files += (e for e in copy.strays if e.name.endswith(TEMPORARY_SUFFIX) and now - e.modified > ABANDONED_SECONDS)
    return Collectable(files, len((copy.files.keys() & copy.replaced) - doomed))


def delete_files(copy: Vault, files: list[Entry]) -> None:
    if files:
        copy.store.delete(*(copy.path(entry.name) for entry in files))
        copy.list_files()


def _rewrite(vault: Vault, device: str, groups: list[list[PackFile]]) -> None:
    with Writer(vault, device) as writer:
        for group in groups:
            records = [record for file in group for record in file.pack.index.records]
            kept = [record for record in records if not vault.catalogue.is_forgotten(record)]
            writer.replace(group, with_content(vault, kept), erase=len(kept) < len(records))


def with_content(vault: Vault, records: list[AnyRecord]) -> Iterator[tuple[AnyRecord, bytes]]:
    """Each distinct record with its content."""
    distinct: dict[Record, AnyRecord] = {record: record for record in records}
    for record in distinct.values():
        yield record, vault.read(record) if isinstance(record, Stored) else b""
