"""Key slots: small files that each wrap the master key under one secret."""

from __future__ import annotations

import errno
import os
import re
import unicodedata
from typing import Annotated

import msgspec
from msgspec import Meta, Struct

from dsh_keeper.reports import KeeperError
from dsh_keeper.storage.store import Entry, Store
from dsh_keeper.vault.sealing import KEY_BYTES, Sealer, subkey

MAX_SLOT_BYTES = 4096
MAX_SLOTS = 1000
MAX_PASSPHRASE_SLOTS = 32
_GENERATED = re.compile(r"keeper-key-[0-9a-f]{64}")
_FILE_NAME = re.compile(r"([0-9a-f]{16})\b.*\.json")


class Argon2id(Struct, rename="camel", frozen=True):
    """The defaults are RFC 9106's choice for modest memory. The bounds cap what a foreign vault can cost us."""

    memory_kib: Annotated[int, Meta(ge=128, le=512 << 10)] = 64 << 10
    passes: Annotated[int, Meta(ge=1, le=10)] = 3
    lanes: Annotated[int, Meta(ge=1, le=16)] = 4


PASSPHRASE_COST = Argon2id()
_WORK_LIMIT = MAX_PASSPHRASE_SLOTS * Argon2id().memory_kib * Argon2id().passes


class SlotFile(Struct, frozen=True):
    argon2id: Argon2id | None
    salt: Annotated[bytes, Meta(min_length=16, max_length=16)]
    sealed: bytes


def generate_key() -> str:
    return f"keeper-key-{os.urandom(KEY_BYTES).hex()}"


def is_generated(secret: str) -> bool:
    return _GENERATED.fullmatch(secret.strip()) is not None


def is_passphrase_slot(file: bytes) -> bool:
    return msgspec.json.decode(file, type=SlotFile).argon2id is not None


def wrap(vault_id: str, slot_id: str, master_key: bytes, secret: str) -> bytes:
    cost, salt = None if is_generated(secret) else PASSPHRASE_COST, os.urandom(16)
    sealed = _sealer(secret, cost, salt).seal(0, master_key, f"{vault_id}{slot_id}".encode())
    return msgspec.json.encode(SlotFile(cost, salt, sealed)) + b"\n"


def file_names(slot_id: str) -> tuple[str, str]:
    """Each slot stands twice: a vault may have only one, and a flipped bit in it would lose everything."""
    return f"{slot_id}.json", f"{slot_id}.copy.json"


def slot_files(store: Store, vault_id: str) -> list[tuple[str, Entry]]:
    """Slot ids with their files, the twins that cloud folders make included."""
    matches = ((_FILE_NAME.fullmatch(entry.name), entry) for entry in store.entries(f"{vault_id}/keys"))
    return sorted((match[1], entry) for match, entry in matches if match and not entry.is_folder)


def read_slot(store: Store, vault_id: str, entry: Entry) -> bytes:
    try:
        return store.read(f"{vault_id}/keys/{entry.name}", 0, min(entry.size, MAX_SLOT_BYTES))
    except OSError as error:
        if error.errno not in (errno.ENOENT, errno.EIO):
            raise
        return b""


def unlock(store: Store, vault_id: str, secret: str) -> tuple[bytes, str] | None:
    """The master key and the slot that gave it, or None if the secret fits no slot."""
    files, broken, work = slot_files(store, vault_id), "", 0
    tried = set()
    for slot_id, entry in files[: 2 * MAX_SLOTS]:
        if (slot_id, text := read_slot(store, vault_id, entry)) in tried:
            continue
        tried.add((slot_id, text))
        try:
            slot = msgspec.json.decode(text, type=SlotFile)
        except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
            broken = f"keys/{entry.name} is damaged or asks for too much ({error})"
            continue
        if is_generated(secret) != (slot.argon2id is None):
            continue
        work += slot.argon2id.memory_kib * slot.argon2id.passes if slot.argon2id else 0
        if work > _WORK_LIMIT:
            broken = "its slots ask for more key derivation than any real vault needs"
            break
        if key := _sealer(secret, slot.argon2id, slot.salt).open(0, slot.sealed, f"{vault_id}{slot_id}".encode()):
            return key, slot_id
    if broken or not files:
        raise KeeperError(
            "BAD_SLOT",
            f"No key slot of {store.location} opens: {broken or 'its keys folder is empty'}. "
            "Try another key, or copy the keys folder from another copy of this vault.",
        )
    return None


def _sealer(secret: str, cost: Argon2id | None, salt: bytes) -> Sealer:
    material = unicodedata.normalize("NFKC", secret).strip().encode(errors="surrogatepass")
    if cost is None:
        return Sealer(subkey("generated key", salt + material))
    from cryptography.hazmat.primitives.kdf import argon2

    kdf = argon2.Argon2id(
        salt=salt, length=KEY_BYTES, iterations=cost.passes, lanes=cost.lanes, memory_cost=cost.memory_kib
    )
    return Sealer(kdf.derive(material))
