"""Adds records to a vault, in as few packs as fit."""

from __future__ import annotations

from collections.abc import Iterable
from types import TracebackType
from typing import Self

from dsh_keeper.storage.disk import Buffer
from dsh_keeper.threads import Background
from dsh_keeper.vault.pack import TARGET_BYTES, TARGET_RECORDS, Pack, PackBuilder
from dsh_keeper.vault.records import AnyRecord
from dsh_keeper.vault.vault import PackFile, Vault


class Writer:
    """On leaving the `with` block everything is durable, and in the vault's catalogue."""

    def __init__(self, vault: Vault, device: str) -> None:
        self.vault, self.device = vault, device
        self.written: list[Pack] = []
        self._after = vault.heads(device)
        self._builder = PackBuilder(vault.master_key)
        self._saving: Background[None] | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type | None, error: BaseException | None, trace: TracebackType | None) -> None:
        try:
            if kind is None and self._builder.records:
                self.seal()
            self._wait()
        finally:
            self.vault.adopt(self.written)

    def add(self, record: AnyRecord, data: Buffer = b"") -> None:
        if self._builder.size >= TARGET_BYTES or len(self._builder.records) >= TARGET_RECORDS:
            self.seal()
        self._builder.add(record, data)

    def replace(self, old: list[PackFile], records: Iterable[tuple[AnyRecord, Buffer]], *, erase: bool) -> None:
        """Write one pack that stands in for the old ones, and inherits the names that they hold."""
        for record, data in records:
            self._builder.add(record, data)
        indexes = [file.pack.index for file in old]
        replaces = frozenset(file.pack.id for file in old).union(*(index.replaces for index in indexes))
        erases = replaces if erase else frozenset().union(*(index.erases for index in indexes))
        self._after = self._after.union(*(index.after for index in indexes)) - replaces - self.vault.replaced
        self.seal(replaces, erases)

    def seal(self, replaces: frozenset[bytes] = frozenset(), erases: frozenset[bytes] = frozenset()) -> None:
        """Close the current pack. It is saved while the next one fills."""
        pack, parts = self._builder.finish(self.device, self._after, replaces, erases)
        self._builder, self._after = PackBuilder(self.vault.master_key), {pack.id}
        self._wait()
        self._saving = Background(lambda: self._save(pack, parts))

    def _save(self, pack: Pack, parts: list[bytes]) -> None:
        self.vault.store.write(self.vault.path(pack.name), *parts)
        parts.clear()
        self.written.append(pack)

    def _wait(self) -> None:
        saving, self._saving = self._saving, None
        if saving:
            saving.result()


def record(vault: Vault, device: str, *records: AnyRecord) -> None:
    """Add records that have no content."""
    with Writer(vault, device) as writer:
        for one in records:
            writer.add(one)
