"""Subkeys and authenticated encryption."""

from __future__ import annotations

import os

from blake3 import blake3
from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from dsh_keeper.storage.disk import Buffer

KEY_BYTES = 32
NONCE_BYTES = 12
TAG_BYTES = 16


def subkey(purpose: str, material: bytes) -> bytes:
    return blake3(material, derive_key_context=f"dsh-keeper/1 {purpose}").digest()


class Sealer:
    """AES-256-GCM under one key. `identity` is bound to the bytes, so that they open as nothing else."""

    def __init__(self, key: bytes) -> None:
        self._cipher = AESGCM(key)

    def seal(self, number: int, data: Buffer, identity: bytes) -> bytes:
        """The caller never uses one `number` for different data."""
        return self._cipher.encrypt(number.to_bytes(NONCE_BYTES), data, identity)

    def open(self, number: int, sealed: Buffer, identity: bytes) -> bytes | None:
        try:
            return self._cipher.decrypt(number.to_bytes(NONCE_BYTES), sealed, identity)
        except InvalidTag:
            return None

    def seal_alone(self, data: Buffer, identity: bytes) -> bytes:
        """Seal under a random nonce, which goes in front."""
        nonce = os.urandom(NONCE_BYTES)
        return nonce + self.seal(int.from_bytes(nonce), data, identity)

    def open_alone(self, sealed: bytes, identity: bytes) -> bytes | None:
        return self.open(int.from_bytes(sealed[:NONCE_BYTES]), memoryview(sealed)[NONCE_BYTES:], identity)
