"""An open vault: the packs that one copy holds now, and the catalogue that follows from them."""

from __future__ import annotations

import threading
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

from dsh_keeper.reports import KeeperError
from dsh_keeper.storage.store import Entry, Store
from dsh_keeper.vault import pack as packs
from dsh_keeper.vault.catalogue import Catalogue
from dsh_keeper.vault.pack import Pack, Piece, Read
from dsh_keeper.vault.records import AnyRecord, Forget, Stored, Undo


class DamageError(KeeperError):
    """Content that the catalogue lists cannot be read."""


class PackFile(NamedTuple):
    pack: Pack
    entry: Entry

    @property
    def is_complete(self) -> bool:
        return self.entry.size >= self.pack.size

    def records(self) -> list[AnyRecord]:
        """Those whose content has arrived."""
        if self.is_complete:
            return self.pack.index.records
        absent = {id(piece.record) for piece in self.pack.pieces() if piece.end > self.entry.size}
        return [record for record in self.pack.index.records if id(record) not in absent]


class Vault:
    def __init__(self, store: Store, vault_id: str, master_key: bytes) -> None:
        self.store, self.id, self.master_key = store, vault_id, master_key
        self.files: dict[bytes, list[Entry]] = {}  # every pack file by id, twins included
        self.strays: list[Entry] = []  # other files in the packs folder
        self.packs: dict[bytes, PackFile] = {}  # readable and not replaced
        self.replaced: set[bytes] = set()
        self.catalogue = Catalogue([])
        self._places: dict[bytes, list[tuple[PackFile, Piece]]] | None = None
        self._lock = threading.RLock()

    def path(self, name: str) -> str:
        return f"{self.id}/packs/{name}"

    def reader(self, entry: Entry) -> Read:
        return partial(self.store.read, self.path(entry.name))

    def list_files(self) -> None:
        files: dict[bytes, list[Entry]] = {}
        self.strays = []
        for entry in sorted(self.store.entries(f"{self.id}/packs"), key=lambda entry: (-entry.size, len(entry.name))):
            if not entry.is_folder and (match := packs.FILE_NAME.fullmatch(entry.name)):
                files.setdefault(bytes.fromhex(match[1]), []).append(entry)
            else:
                self.strays.append(entry)
        self.files = files

    def refresh(self, hint: Vault | None = None) -> Vault:
        """Catch up with the store. Packs are written once, so one that was read is not read again.

        Nor is one that `hint`, another copy, has read or knows to be replaced.
        """
        with self._lock:
            while not self._load(hint):
                pass
        return self

    def reopened(self) -> Vault:
        """The same copy with every index read again."""
        return Vault(self.store, self.id, self.master_key).refresh()

    def open_pack(self, pack_id: bytes, entry: Entry) -> PackFile | None:
        try:
            pack = packs.read_pack(self.master_key, pack_id, self.reader(entry), entry.size)
        except (FileNotFoundError, ConnectionError):
            raise
        except OSError:  # a bad sector, or a cloud placeholder that cannot be fetched
            return None
        return PackFile(pack, entry) if pack else None

    def adopt(self, written: list[Pack]) -> None:
        """Take in packs that this process has just written."""
        with self._lock:
            live = dict(self.packs)
            for pack in written:
                live[pack.id] = PackFile(pack, Entry(pack.name, pack.size, float("inf")))
                self.files[pack.id] = [live[pack.id].entry]
                self.replaced.update(pack.index.replaces)
            self._settle(live)

    @property
    def unreadable(self) -> set[bytes]:
        return self.files.keys() - self.packs.keys() - self.replaced

    @property
    def missing(self) -> set[bytes]:
        """Packs that others name and that this copy lacks."""
        named = {earlier for file in self.packs.values() for earlier in file.pack.index.after}
        return named - self.files.keys() - self.replaced - self.catalogue.written_off

    def heads(self, device: str) -> set[bytes]:
        """The newest packs of a device: normally one."""
        named = {earlier for file in self.packs.values() for earlier in file.pack.index.after}
        return {pack_id for pack_id, file in self.packs.items() if file.pack.index.device == device} - named

    def read(self, record: Stored) -> bytes:
        """The verified content of a record."""
        for attempt in range(2):
            for file, piece in self._find(record.content, thorough=bool(attempt)):
                try:
                    if (data := file.pack.open_piece(piece, self.reader(file.entry))) is not None:
                        return data
                except ConnectionError:
                    raise
                except OSError:
                    continue
        raise DamageError(
            "PIECE_DAMAGED", "part of it is damaged or missing in the vault. Run `keeper verify`, then `keeper repair`"
        )

    def _find(self, content: bytes, *, thorough: bool) -> Iterator[tuple[PackFile, Piece]]:
        if thorough:
            yield from self._find_afresh(content)
            return
        with self._lock:
            if self._places is None:
                self._places = {}
                for file in self.packs.values():
                    self._place(file)
            places = self._places.get(content, [])
        yield from places

    def _find_afresh(self, content: bytes) -> Iterator[tuple[PackFile, Piece]]:
        """Look in every file: another process may have compacted, and a twin or a replaced pack may be intact."""
        now = Vault(self.store, self.id, self.master_key)
        now.list_files()
        for pack_id, entries in now.files.items():
            for entry in entries:
                known = self.packs.get(pack_id)
                try:
                    file = PackFile(known.pack, entry) if known else now.open_pack(pack_id, entry)
                except FileNotFoundError:
                    continue
                for piece in file.pack.pieces() if file else ():
                    if file and piece.record.content == content and piece.end <= entry.size:
                        yield file, piece

    def _place(self, file: PackFile) -> None:
        if self._places is not None:
            for piece in file.pack.pieces():
                if piece.end <= file.entry.size:
                    self._places.setdefault(piece.record.content, []).append((file, piece))

    def _load(self, hint: Vault | None) -> bool:
        """False if a pack was collected between listing and reading."""
        self.list_files()
        live: dict[bytes, PackFile] = {}
        replaced: set[bytes] = set()
        for pack_id, entries in self.files.items():  # largest first, so that most replaced packs are never opened
            if pack_id in replaced or (hint and pack_id in hint.replaced):
                continue
            known = self.packs.get(pack_id) or (hint.packs.get(pack_id) if hint else None)
            try:
                if known and known.entry.size == entries[0].size:
                    file: PackFile | None = PackFile(known.pack, entries[0])
                else:
                    file = next(filter(None, (self.open_pack(pack_id, entry) for entry in entries)), None)
            except FileNotFoundError:
                listed = self.files
                self.list_files()
                if self.files.keys() != listed.keys():
                    return False
                continue
            if file:
                live[pack_id] = file
                if file.is_complete:
                    replaced.update(file.pack.index.replaces)
        self.replaced = replaced
        self._settle(live)
        return True

    def _settle(self, found: dict[bytes, PackFile]) -> None:
        live = {pack_id: file for pack_id, file in found.items() if pack_id not in self.replaced}
        kept = all(one in live and live[one].entry.size == file.entry.size for one, file in self.packs.items())
        new = [file for pack_id, file in live.items() if pack_id not in self.packs]
        records = [record for file in new for record in file.records()]
        if kept and self.packs and not any(isinstance(record, Forget | Undo) for record in records):
            self.catalogue.extend(records)
            for file in new:
                self._place(file)
        else:
            self.catalogue = Catalogue([record for file in live.values() for record in file.records()])
            self._places = None
        self.packs = live
