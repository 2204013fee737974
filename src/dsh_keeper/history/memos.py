"""Local files that speed things up or remember what was seen. They are sealed, so they hold nothing in clear."""

from __future__ import annotations

from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec

from dsh_keeper import __version__
from dsh_keeper.storage import disk
from dsh_keeper.vault.sealing import Sealer, subkey
from dsh_keeper.vault.vault import Vault


class Memo:
    def __init__(self, path: Path, vault: Vault, version: str = __version__) -> None:
        self.path = path
        self._sealer = Sealer(subkey("local memo", vault.master_key))
        self._identity = f"{path.name} {version}".encode()

    def load(self, kind: Any) -> Any:
        """The value, or None if the file is absent, damaged or from another version."""
        with suppress(OSError, msgspec.DecodeError):
            if data := self._sealer.open_alone(self.path.read_bytes(), self._identity):
                return msgspec.msgpack.decode(data, type=kind)
        return None

    def save(self, value: object) -> None:
        with suppress(OSError):  # losing a memo loses no history
            disk.save(self.path, self._sealer.seal_alone(msgspec.msgpack.encode(value), self._identity), durable=False)


def cache_folder(keeper_dir: Path, vault_id: str) -> Path:
    return keeper_dir / "cache" / vault_id


class Derived:
    """Answers that cost reading content, by a key that names that content."""

    def __init__(self, keeper_dir: Path | None, vault: Vault) -> None:
        self._memo = Memo(cache_folder(keeper_dir, vault.id) / "derived", vault) if keeper_dir else None
        self._answers: dict[bytes, bytes] | None = None
        self._changed = False

    def get(self, key: bytes, kind: Any) -> Any:
        found = self._loaded().get(key)
        return None if found is None else msgspec.msgpack.decode(found, type=kind)

    def put(self, key: bytes, value: object) -> None:
        self._loaded()[key] = msgspec.msgpack.encode(value)
        self._changed = True

    def save(self) -> None:
        if self._memo and self._changed:
            self._memo.save(self._answers)
        self._changed = False

    def clear(self) -> None:
        """Titles of a forgotten conversation must not outlive it here."""
        self._answers, self._changed = {}, False
        if self._memo:
            disk.delete(self._memo.path)

    def _loaded(self) -> dict[bytes, bytes]:
        if self._answers is None:
            self._answers = (self._memo and self._memo.load(dict[bytes, bytes])) or {}
        return self._answers
