"""Whole files of any size, stored once under their SHA-256."""

from __future__ import annotations

from collections.abc import Iterator
from typing import BinaryIO

from dsh_keeper.reports import KeeperError
from dsh_keeper.vault.records import BlobPart, content_hash, now
from dsh_keeper.vault.vault import DamageError, Vault
from dsh_keeper.vault.writer import Writer

PART_BYTES = 1 << 20  # fixed, so that parts from different captures fit together


def store_blob(writer: Writer | None, sha256: str, file: BinaryIO, *, time: int | None = None) -> int:
    """Store a file that must have this hash, and return its size. Without a writer it is only checked."""
    from hashlib import sha256 as hasher

    whole = hasher()
    hashes: list[bytes] = []
    while (data := file.read(PART_BYTES)) or not hashes:
        whole.update(data)
        hashes.append(content_hash(data))
    total, time = file.tell(), now() if time is None else time
    mismatch = KeeperError("ATTACHMENT_MISMATCH", "does not match its hash")
    if whole.hexdigest() != sha256:
        raise mismatch
    if writer is None:
        return total
    file.seek(0)
    for number, content in enumerate(hashes):
        data = file.read(PART_BYTES)
        if content_hash(data) != content:
            raise mismatch
        writer.add(BlobPart(writer.device, time, content, len(data), sha256, total, number * PART_BYTES), data)
    return total


def read_blob(vault: Vault, sha256: str) -> Iterator[bytes]:
    """The bytes of a blob. Raises DamageError, at the latest after the last part, if they are not the right ones."""
    from hashlib import sha256 as hasher

    parts = vault.catalogue.blob(sha256)
    if parts is None:
        raise DamageError("ATTACHMENT_MISSING", "the vault lacks it")
    whole = hasher()
    for part in parts:
        data = vault.read(part)
        whole.update(data)
        yield data
    if whole.hexdigest() != sha256:
        raise DamageError("ATTACHMENT_MISMATCH", "it does not match its hash")
