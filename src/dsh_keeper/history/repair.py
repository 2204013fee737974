"""Healing a vault from its other copies and from the live files, and saying exactly what stays lost."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from msgspec import field

from dsh_keeper.dsh import attachments
from dsh_keeper.dsh.frames import FileSource, LogError
from dsh_keeper.history import access, remotes, sightings, snapshot, upkeep
from dsh_keeper.history.context import Context
from dsh_keeper.history.conversations import History
from dsh_keeper.history.importing import find_source
from dsh_keeper.history.local import LocalHome
from dsh_keeper.history.survey import open_log
from dsh_keeper.history.transfer import transfer
from dsh_keeper.history.verify import Damage, affected, find_damage, verify_copy
from dsh_keeper.reports import Data, KeeperError, Report
from dsh_keeper.storage.disk import Buffer
from dsh_keeper.storage.store import Entry, open_store
from dsh_keeper.vault import compaction, copying, lifecycle, slots
from dsh_keeper.vault.pack import MAX_BYTES, file_name, tolerant
from dsh_keeper.vault.records import BlobPart, Segment, Slot, Stored, WriteOff, content_hash, now
from dsh_keeper.vault.vault import DamageError, PackFile, Vault
from dsh_keeper.vault.writer import Writer

_BLOCK_BYTES = 256 << 10


class Loss(Data):
    session_id: str | None
    what: str


class RepairReport(Report):
    sources: list[str] = field(default_factory=list)
    healed: list[str] = field(default_factory=list)
    recaptured: list[str] = field(default_factory=list)
    set_aside: list[str] = field(default_factory=list)
    lost: list[Loss] = field(default_factory=list)


def repair(ctx: Context, source: str | None = None, source_key: Path | None = None) -> RepairReport:
    """Remembered remotes that can be reached are sources too."""
    report = RepairReport()
    sources = _sources(ctx, source, source_key)
    report.sources = [copy.store.location for copy in sources]
    with ctx.exclusively("upkeep"):
        job = _Repair(ctx, ctx.vault(write=True), sources, report)
        job.heal()
        job.write_off()
    if job.vault.catalogue.written_off:  # by this run, or by one that was interrupted
        job.recapture()
    upkeep.tidy(ctx, job.vault, report)
    report.include(verify_copy(ctx, job.vault.reopened()))
    for loss in report.lost:
        report.add("NOT_RECOVERED", f"Not recovered: {loss.what}.", "error", loss.session_id)
    return report


def _sources(ctx: Context, source: str | None, source_key: Path | None) -> list[Vault]:
    store, own_id = find_source(source) if source else None, access.current_id(ctx.store)
    if store and own_id and own_id == access.current_id(store) and not source_key:
        # Open it through the copy, in case it is the key slots that are damaged here.
        opened = access.open_other(ctx, store, None, "--from-key")
        ctx.opened = opened._replace(vault=Vault(ctx.store, own_id, opened.vault.master_key))
    vault = ctx.vault(write=True)
    found = [access.open_other(ctx, store, source_key, "--from-key").vault] if store else []
    for remote in remotes.remembered(ctx):
        with suppress(KeeperError, OSError):
            other = open_store(remote.location)
            if (not store or other.location != store.location) and access.current_id(other) == vault.id:
                found.append(Vault(other, vault.id, vault.master_key).refresh())
    return found


class _Repair:
    def __init__(self, ctx: Context, vault: Vault, sources: list[Vault], report: RepairReport) -> None:
        self.ctx, self.vault, self.sources, self.report = ctx, vault, sources, report
        self.local = LocalHome(ctx, History(vault))
        self.beyond_repair: list[tuple[Damage, list[Stored]]] = []
        self.lost_records: list[tuple[Stored, list[str]]] = []
        self.lost_packs: dict[bytes, list[str]] = {}

    def heal(self) -> None:
        vault, report = self.vault, self.report
        for source in self.sources if self._absent() else ():
            if source.id == vault.id:
                wanted = copying.lacking(source, vault)
                copied = copying.copy_packs(source, vault, wanted, lambda _: None)
                report.healed += (file.pack.name for file in wanted if file not in copied.unsound)
                for file in copied.unsound:  # damaged there too, but perhaps in other places than the live files
                    if file.pack.id not in vault.packs:
                        entry = vault.files.get(file.pack.id, [Entry(file.pack.name, 0, 0)])[0]
                        self._rebuild(Damage(file.pack, entry, list(file.pack.pieces())))
        for damage in find_damage(self.ctx, vault.refresh()):
            self._rebuild(damage)
        report.healed += (file.name for file in lifecycle.stale_files(vault.refresh()) if file.content)
        lifecycle.write_small_files(vault)

    def write_off(self) -> None:
        """Keep what is intact of the rest. A write-off replaces nothing, so a good copy elsewhere stays wanted."""
        vault, device, history = self.vault, self.ctx.device.id, History(self.vault)
        seen, salvaged = sightings.last_seen(self.ctx.keeper_dir, vault), {d.pack.id for d, _ in self.beyond_repair}
        self.lost_packs = {pack_id: seen.get(pack_id, []) for pack_id in self._absent() - salvaged}
        given_up = {*self.lost_packs, *salvaged}
        with Writer(vault, device) as writer:
            for damage, lost in self.beyond_repair:
                self.lost_records += ((record, affected(history, [record])) for record in lost)
                given_up.update(set(damage.pack.index.replaces) - vault.files.keys())
                for record in damage.pack.index.records:
                    data = self._find(record) if isinstance(record, Stored) else b""
                    if data is not None and not vault.catalogue.is_forgotten(record):
                        writer.add(record, data)
            for slot in _slots_without_record(vault, device) if self.lost_packs else ():
                writer.add(slot)
            for pack_id in sorted(given_up):
                writer.add(WriteOff(device, now(), pack_id))
        for entry in (entry for pack_id in given_up for entry in vault.files.get(pack_id, ())):
            name = f"{vault.id}/{lifecycle.SET_ASIDE}/{entry.name}"
            vault.store.write(name, *_readable(vault, entry))
            self.report.set_aside.append(name)
            vault.store.delete(vault.path(entry.name))
        lifecycle.write_small_files(vault.refresh())

    def recapture(self) -> None:
        ctx, vault, report = self.ctx, self.vault, self.report
        for source in self.sources:
            if source.id != vault.id:
                transfer(ctx, source, vault, [], "Re-sealing")
        captured = snapshot.snapshot(ctx)
        report.recaptured = sorted({session.session_id for session in captured.sessions})
        history = ctx.history()
        for record, sessions in self.lost_records:
            if not _is_held(history, record):
                report.lost += [Loss(one, _describe(record, one)) for one in sessions] or [
                    Loss(None, _describe(record))
                ]
        local, known = LocalHome(ctx, history), {conversation.id for conversation in history}
        for pack_id, sessions in self.lost_packs.items():
            name = file_name(pack_id)
            for session in sessions:
                if not (local.logs(session) and session in known) and not self._is_in_other_vault(session):
                    report.lost.append(Loss(session, f"what pack {name} held of {session}, which is not in this home"))
            if not sessions:
                message = f"This machine knows of no conversation in the lost pack {name}. Another copy may have it."
                report.add("LOSS_UNKNOWN", message)

    def _is_in_other_vault(self, session: str) -> bool:
        others = (source for source in self.sources if source.id != self.vault.id)
        return any(key[0] == session for source in others for key in source.catalogue.conversations)

    def _absent(self) -> set[bytes]:
        vault = self.vault
        seen = sightings.last_seen(self.ctx.keeper_dir, vault).keys() - vault.catalogue.written_off
        return vault.missing | vault.unreadable | (seen - vault.files.keys() - vault.replaced)

    def _rebuild(self, damage: Damage) -> None:
        """Sealing is deterministic, so with every piece in hand the pack comes back bit for bit."""
        pack = damage.pack
        found = [(piece, self._find(piece.record)) for piece in pack.pieces()]
        self.beyond_repair = [one for one in self.beyond_repair if one[0].pack.id != pack.id]
        if lost := [piece.record for piece, data in found if data is None]:
            self.beyond_repair.append((damage, lost))
            return
        sealed = (pack.seal_piece(piece, data) for piece, data in found if data is not None)
        self.vault.store.write(self.vault.path(damage.entry.name), pack.front(), *sealed, pack.back())
        if compaction.is_sound(self.vault, PackFile(pack, damage.entry._replace(size=pack.size))):
            self.report.healed.append(damage.entry.name)

    def _find(self, record: Stored) -> bytes | None:
        for vault in (self.vault, *self.sources):
            with suppress(DamageError):
                return vault.read(record)
        return next((data for data in self._live(record) if content_hash(data) == record.content), None)

    def _live(self, record: Stored) -> Iterator[bytes]:
        """Bytes in the home that may be this record's content."""
        with suppress(OSError, LogError, KeeperError):
            if isinstance(record, Segment):
                for log in self.local.logs(record.conversation[0]):
                    with FileSource(log.file.path) as source:
                        if log.file.name == record.stream and open_log(log.file, source):
                            yield source[record.start : record.end]
            elif isinstance(record, BlobPart):
                for name in ("", "file"):
                    path = attachments.paths(self.ctx.home, attachments.Reference(record.sha256, name))[0]
                    if path.is_file():
                        with FileSource(path) as source:
                            yield source[record.start : record.start + record.size]


def _slots_without_record(vault: Vault, device: str) -> Iterator[Slot]:
    """A lost pack may have held the record of a key that still works."""
    for slot_id, entry in dict(lifecycle.unrecorded_slots(vault)).items():
        file = slots.read_slot(vault.store, vault.id, entry)
        with suppress(ValueError):
            yield Slot(device, now(), slot_id, file, "recovered", slots.is_passphrase_slot(file))


def _readable(vault: Vault, entry: Entry) -> Iterator[Buffer]:
    """A file with zeros for its bad sectors."""
    read, size = tolerant(vault.reader(entry)), min(entry.size, MAX_BYTES)
    for start in range(0, size, _BLOCK_BYTES):
        length = min(_BLOCK_BYTES, size - start)
        yield read(start, length) or bytes(length)


def _is_held(history: History, record: Stored) -> bool:
    """Whether the vault has these bytes again, however they are cut."""
    with suppress(DamageError):
        if isinstance(record, Segment) and (conversation := history.get(record.conversation)):
            leaves = conversation.tree(record.stream).leaves()
            return any(content_hash(leaf[record.start : record.end]) == record.content for leaf in leaves)
        return history.vault.catalogue.is_forgotten(record) or history.vault.read(record) is not None
    return False


def _describe(record: Stored, session: str | None = None) -> str:
    if isinstance(record, Segment):
        return f"bytes {record.start:,} to {record.end:,} of {session}'s {record.stream}"
    if isinstance(record, BlobPart):
        return f"attachment {record.sha256[:12]}" + (f" of {session}" if session else "")
    return f"a version of {getattr(record, 'path', '')} of {session}" if session else "a version of a workspace list"
