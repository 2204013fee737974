"""The state that follows from a set of records, whatever their order."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable

from dsh_keeper.vault.records import (
    AnyRecord,
    BlobPart,
    DeviceName,
    FileVersion,
    Forget,
    Keepsake,
    Key,
    Predecessor,
    Preference,
    Record,
    Segment,
    Slot,
    SlotRemoval,
    Stored,
    StreamHeader,
    Undo,
    WriteOff,
)

ConversationRecord = Segment | StreamHeader | FileVersion | Preference


class Catalogue:
    def __init__(self, records: list[AnyRecord]) -> None:
        self.conversations: dict[Key, list[ConversationRecord]] = defaultdict(list)
        self.device_files: list[FileVersion] = []
        self.blob_parts: dict[str, list[BlobPart]] = defaultdict(list)
        self.keepsakes: dict[bytes, Keepsake] = {}
        self.devices: dict[str, DeviceName] = {}
        self.predecessors: dict[str, Predecessor] = {}
        self.written_off: set[bytes] = set()
        self._slots: dict[str, Slot] = {}
        self._removals: set[tuple[str, str]] = set()
        self.removal_records = {record.id: record for record in records if isinstance(record, Forget | Undo)}
        undone = {one for undo in self.removal_records.values() if isinstance(undo, Undo) for one in undo.forgets}
        self.forgets: dict[Key, list[Forget]] = {}
        self._forgotten: dict[bytes, set[Key]] = {}
        for forget_id, forget in self.removal_records.items():
            if isinstance(forget, Forget) and forget_id not in undone:
                self.forgets.setdefault(forget.conversation, []).append(forget)
                for record_id in forget.records:
                    self._forgotten.setdefault(record_id, set()).add(forget.conversation)
        self.extend(records)

    def extend(self, records: Iterable[AnyRecord]) -> None:
        """Take in more records. A forget or an undo changes earlier ones, and needs a new catalogue."""
        for record in records:
            if self._forgotten and self.is_forgotten(record):
                continue
            if isinstance(record, ConversationRecord):
                if record.conversation is not None:
                    self.conversations[record.conversation].append(record)
                elif isinstance(record, FileVersion):
                    self.device_files.append(record)
            elif isinstance(record, BlobPart):
                self.blob_parts[record.sha256].append(record)
            elif isinstance(record, DeviceName):
                known = self.devices.get(record.device, record)
                self.devices[record.device] = max(known, record, key=lambda one: (one.time, one.name))
            elif isinstance(record, Slot):
                self._slots[record.slot] = record
            elif isinstance(record, SlotRemoval):
                self._removals.add((record.slot, record.survivor))
            elif isinstance(record, Predecessor):
                if record.revoked or record.vault not in self.predecessors:
                    self.predecessors[record.vault] = record
            elif isinstance(record, WriteOff):
                self.written_off.add(record.pack)
            elif isinstance(record, Keepsake):
                self.keepsakes[record.id] = record

    def is_forgotten(self, record: Record) -> bool:
        if isinstance(record, Segment):  # a fork can have the very same segment
            return record.conversation in self.forgets and record.conversation in self._forgotten.get(record.id, ())
        return isinstance(record, Stored | Keepsake) and record.id in self._forgotten

    def blob(self, sha256: str) -> list[BlobPart] | None:
        """The parts of a blob in order, if all of them are here."""
        by_start = {part.start: part for part in self.blob_parts.get(sha256, ())}
        parts, at = [], 0
        while part := by_start.pop(at, None):
            parts.append(part)
            at += part.size
            if at == part.total:
                return parts
        return None

    def device_name(self, device: str) -> str:
        return self.devices[device].name if device in self.devices else device[:8]

    @property
    def removed_slots(self) -> set[str]:
        """Removals that only name each other's slots as survivors cancel out, so that a key always remains."""
        reach: dict[str, set[str]] = defaultdict(set)
        for slot, survivor in self._removals:
            reach[slot].add(survivor)
        for between in list(reach):
            for others in reach.values():
                if between in others:
                    others |= reach[between]
        return {slot for slot, others in reach.items() if any(slot not in reach.get(one, ()) for one in others)}

    @property
    def slots(self) -> dict[str, Slot]:
        removed = self.removed_slots
        return {slot_id: slot for slot_id, slot in sorted(self._slots.items()) if slot_id not in removed}
