"""Creating, opening and removing a copy of a vault, and keeping its small files in step with its records."""

from __future__ import annotations

import os
from collections.abc import Container, Iterator
from typing import NamedTuple

from dsh_keeper.reports import KeeperError
from dsh_keeper.storage.store import Entry, Store
from dsh_keeper.vault import identity, slots
from dsh_keeper.vault.pack import FILE_NAME, MAX_BYTES
from dsh_keeper.vault.records import Slot, now
from dsh_keeper.vault.sealing import KEY_BYTES
from dsh_keeper.vault.vault import Vault

SET_ASIDE = "damaged"


class StaleFile(NamedTuple):
    """A marker or slot file that differs from what the records say. Without `content` it should not exist."""

    name: str
    content: bytes | None
    exists: bool


def new_vault(store: Store, vault_id: str, master_key: bytes | None = None) -> Vault:
    """An empty copy. It does not count as a vault until `write_small_files` has run."""
    store.make_folder(vault_id)
    return Vault(store, vault_id, master_key or os.urandom(KEY_BYTES)).refresh()


def open_vault(store: Store, vault_id: str, secret: str) -> tuple[Vault, str] | None:
    """The vault and the slot that opened it, or None if the secret is wrong."""
    unlocked = slots.unlock(store, vault_id, secret)
    if unlocked is None:
        return None
    vault = Vault(store, vault_id, unlocked[0]).refresh()
    return None if unlocked[1] in vault.catalogue.removed_slots else (vault, unlocked[1])


def make_slot(vault: Vault, device: str, secret: str, label: str, *, portable: bool) -> Slot:
    present = vault.catalogue.slots.values()
    typed = sum(slots.is_passphrase_slot(slot.file) for slot in present) + (not slots.is_generated(secret))
    if len(present) >= slots.MAX_SLOTS or typed > slots.MAX_PASSPHRASE_SLOTS:
        raise KeeperError("TOO_MANY_KEYS", "The vault has too many keys. Remove one with `keeper key remove`.")
    slot_id = os.urandom(8).hex()
    return Slot(device, now(), slot_id, slots.wrap(vault.id, slot_id, vault.master_key, secret), label, portable)


def stale_files(copy: Vault) -> Iterator[StaleFile]:
    """In a safe order: new slots, the marker, then removed slots."""
    catalogue = copy.catalogue
    files = slots.slot_files(copy.store, copy.id)
    by_name = {entry.name: entry for _, entry in files}
    for slot_id, slot in catalogue.slots.items():
        for name in slots.file_names(slot_id):
            entry = by_name.get(name)
            if entry is None or slots.read_slot(copy.store, copy.id, entry) != slot.file:
                yield StaleFile(f"keys/{name}", slot.file, entry is not None)
    if (marker := identity.read_marker(copy.store, copy.id)) != identity.marker(copy.id):
        yield StaleFile(identity.MARKER, identity.marker(copy.id), marker is not None)
    removed = catalogue.removed_slots
    yield from (StaleFile(f"keys/{entry.name}", None, True) for slot_id, entry in files if slot_id in removed)


def write_small_files(copy: Vault) -> int:
    stale = list(stale_files(copy))
    for file in stale:
        if file.content is None:
            copy.store.delete(f"{copy.id}/{file.name}")
        else:
            copy.store.write(f"{copy.id}/{file.name}", file.content)
    return len(stale)


def is_finished(copy: Vault) -> bool:
    return identity.read_marker(copy.store, copy.id) is not None


def send_slots_ahead(source: Vault, target: Vault) -> None:
    """A slot's file goes before its record, so that an interrupted copy lacks no key that it names."""
    wanted = source.catalogue.slots.keys() - target.catalogue.slots.keys() - target.catalogue.removed_slots
    for slot_id in sorted(wanted) if wanted and is_finished(target) else ():
        write_slot(target, source.catalogue.slots[slot_id])


def write_slot(copy: Vault, slot: Slot) -> None:
    for name in slots.file_names(slot.slot):
        copy.store.write(f"{copy.id}/keys/{name}", slot.file)


def unrecorded_slots(copy: Vault) -> list[tuple[str, Entry]]:
    """Files that would open the vault although no record lists them."""
    known = copy.catalogue.slots.keys() | copy.catalogue.removed_slots
    return [(slot_id, entry) for slot_id, entry in slots.slot_files(copy.store, copy.id) if slot_id not in known]


def retire(old: Vault, heir: Vault) -> None:
    """Delete a copy whose packs are in its heir. What repair set aside moves along, and a later pack stays."""
    store = old.store
    for entry in store.entries(f"{old.id}/{SET_ASIDE}"):
        if not entry.is_folder:
            data = store.read(f"{old.id}/{SET_ASIDE}/{entry.name}", 0, min(entry.size, MAX_BYTES))
            store.write(f"{heir.id}/{SET_ASIDE}/{entry.name}", data)
    remove_vault(store, old.id, only_packs=old.files.keys())


def remove_vault(store: Store, vault_id: str, only_packs: Container[bytes] | None = None) -> None:
    """Delete a copy whose content is safe elsewhere. The marker goes first, so that no half of it counts."""

    def goes(entry: Entry) -> bool:
        pack = FILE_NAME.fullmatch(entry.name) if folder.endswith("/packs") else None
        return not entry.is_folder and (not pack or only_packs is None or bytes.fromhex(pack[1]) in only_packs)

    store.delete(f"{vault_id}/{identity.MARKER}")
    for folder in (f"{vault_id}/keys", f"{vault_id}/packs", f"{vault_id}/{SET_ASIDE}", vault_id):
        store.delete(*(f"{folder}/{entry.name}" for entry in store.entries(folder) if goes(entry)))
        if not store.entries(folder):  # a WebDAV server would delete what it holds
            store.delete(f"{folder}/")
