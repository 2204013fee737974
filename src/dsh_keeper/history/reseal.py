"""Between different vaults: seal again what the target lacks, keeping authors, times and forgets."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from blake3 import blake3
from msgspec.structs import replace

from dsh_keeper.dsh import frames, layout
from dsh_keeper.history.compare import whole_prefix
from dsh_keeper.history.context import Advance
from dsh_keeper.history.conversations import History
from dsh_keeper.reports import Data, Problem
from dsh_keeper.vault.catalogue import Catalogue
from dsh_keeper.vault.records import (
    AnyRecord,
    Ending,
    FileVersion,
    Forget,
    Key,
    Segment,
    Stored,
    WriteOff,
    content_hash,
)
from dsh_keeper.vault.tree import Lineage, Tree
from dsh_keeper.vault.vault import DamageError
from dsh_keeper.vault.writer import Writer


class Resealed(Data):
    sealed_bytes: int = 0
    shared_bytes: int = 0  # the target had them already, so they are not stored twice


def reseal(
    source: History,
    target: History,
    writer: Writer | None,
    problems: list[Problem],
    advance: Advance,
    *,
    with_forgets: bool = True,
) -> Resealed:
    """Without a writer it only counts. What cannot be read is reported, and the rest still goes."""
    job = _Reseal(source, target, writer, problems, advance)
    theirs, ours = source.vault.catalogue, target.vault.catalogue
    job.copy(theirs.devices.values(), ours.devices.values())
    job.copy((WriteOff("", 0, pack) for pack in sorted(theirs.written_off - ours.written_off)), ())
    if with_forgets:
        job.copy([*theirs.removal_records.values(), *_restated(theirs, target)], ours.removal_records.values())
    for key in sorted(theirs.conversations):
        job.conversation(key)
    job.copy(theirs.device_files, ours.device_files)
    job.copy(theirs.keepsakes.values(), ours.keepsakes.values())
    unwanted = _only_for_forgotten(source, ours)
    for sha256 in sorted(theirs.blob_parts.keys() - unwanted):
        if parts := theirs.blob(sha256):
            job.copy(parts, parts if ours.blob(sha256) else ())
    return job.result


def lineage_marks(lineage: Lineage) -> Iterator[tuple[int, bytes]]:
    """The length and hash of each state of a lineage that was captured. These hold however the bytes are cut."""
    whole = blake3()
    for (segment, end), data in zip(lineage.spans(), lineage.chunks(), strict=True):
        whole.update(data)
        if end == len(lineage) or (end == segment.end and segment.ending == Ending.TIP):
            yield end, whole.digest()


def forgotten_prefix(forgets: list[Forget], lineage: Lineage) -> int:
    """How much of a lineage these forgets saw."""
    named = {record_id for forget in forgets for record_id in forget.records}
    seen = max((end for segment, end in lineage.spans() if segment.id in named), default=0)
    whole, at = blake3(), 0
    for size, digest in sorted({mark for forget in forgets for mark in forget.lineages}):
        if not lineage.start and size <= len(lineage):
            for data in lineage.chunks(at, size):
                whole.update(data)
            at, seen = size, max(seen, size if whole.digest() == digest else 0)
    return seen


class _Reseal:
    def __init__(
        self, source: History, target: History, writer: Writer | None, problems: list[Problem], advance: Advance
    ) -> None:
        self.source, self.target, self.writer, self.problems, self.advance = source, target, writer, problems, advance
        self.result = Resealed()

    def copy(self, records: Iterable[AnyRecord], present: Iterable[AnyRecord]) -> None:
        """Records that go as they are."""
        known = {record.id for record in present}
        for record in records:
            if record.id in known:
                self.result.shared_bytes += record.size if isinstance(record, Stored) else 0
            elif not self.target.vault.catalogue.is_forgotten(record):
                known.add(record.id)
                self._add(record, record)

    def conversation(self, key: Key) -> None:
        records, ours = self.source.vault.catalogue.conversations[key], self.target.vault.catalogue
        forgets, present = ours.forgets.get(key, []), ours.conversations.get(key, [])
        left_out = (Segment, FileVersion) if forgets else Segment
        self.copy((record for record in records if not isinstance(record, left_out)), present)
        for stream in sorted({record.stream for record in records if isinstance(record, Segment)}):
            tree, stored = (
                Tree(history.vault.read, (one for one in found if isinstance(one, Segment) and one.stream == stream))
                for history, found in ((self.source, records), (self.target, present))
            )
            before, added = self.result.sealed_bytes, set(stored.segments)
            owner = conversation.owner if (conversation := self.source.get(key)) else ""
            for one, segment in tree.segments.items():  # of several authors, the one that decides a fork must stay
                if owner in tree.authors(segment):
                    tree.segments[one] = replace(segment, device=owner)
            for leaf in tree.leaves():
                self._lineage(leaf, stored, forgets, added)
            total = sum(segment.size for segment in tree.segments.values())
            self.result.shared_bytes += 0 if forgets else max(total - (self.result.sealed_bytes - before), 0)

    def _lineage(self, leaf: Lineage, stored: Tree, forgets: list[Forget], added: set[bytes]) -> None:
        last = leaf.segments[-1]
        if last.id in stored.segments:
            return
        compressed, covered, parent = layout.is_compressed(last.stream), leaf.start, leaf.segments[0].parent
        try:
            if forgets and (seen := forgotten_prefix(forgets, leaf)):  # later turns are kept, as a fragment
                covered, parent = seen, leaf.segment_at(seen - 1).id
            elif stored.segments and not leaf.start:
                match = stored.longest_match(leaf.buffered())
                covered = len(match) if len(match) == len(leaf) else whole_prefix(match, len(match), compressed)
                parent = match.segment_at(covered - 1).id if covered else None
        except DamageError:
            pass
        for segment, end in leaf.spans(covered):
            if end <= covered:
                continue
            moved, data = replace(segment, parent=parent), None
            if segment.start < covered:
                if (data := self._read(segment)) is None:
                    return
                data = data[covered - segment.start :]
                facts = {"frames": frames.whole_frames(data, compressed)[1], "digest": b""}
                moved = replace(moved, start=covered, content=content_hash(data), size=len(data), **facts)
            parent = moved.id
            if parent not in added:
                added.add(parent)
                self._add(moved, segment, data)

    def _add(self, record: AnyRecord, original: AnyRecord, data: bytes | None = None) -> None:
        if isinstance(record, Stored) and isinstance(original, Stored):
            if self.writer and data is None and (data := self._read(original)) is None:
                return
            self.result.sealed_bytes += record.size
            self.advance(record.size)
        if self.writer:
            self.writer.add(record, data or b"")

    def _read(self, record: Stored) -> bytes | None:
        try:
            return self.source.vault.read(record)
        except DamageError as error:
            key = record.conversation if isinstance(record, Segment | FileVersion) else None
            message = f"{key[0] if key else 'An attachment or list'} in {self.source.vault.store.location}: {error}."
            self.problems.append(Problem(error.code, message, "error", key[0] if key else None))
            return None


def _restated(theirs: Catalogue, target: History) -> Iterator[Forget]:
    """Each forget again, naming the segments that hold the same bytes in the target."""
    for key, forgets in theirs.forgets.items():
        conversation = target.get(key)
        if conversation is None or forgets[0].id in target.vault.catalogue.removal_records:
            continue
        named: set[bytes] = set()
        for leaf in (leaf for stream in conversation.streams for leaf in conversation.tree(stream).leaves()):
            seen = forgotten_prefix(forgets, leaf)
            named.update(segment.id for segment in leaf.segments if segment.end <= seen)
        if named:
            yield replace(forgets[0], records=tuple(sorted(named)))


def _only_for_forgotten(source: History, ours: Catalogue) -> set[str]:
    if not ours.forgets.keys() & source.vault.catalogue.conversations.keys():
        return set()
    unwanted, wanted = set[str](), set[str]()
    for conversation in source:
        (unwanted if conversation.key in ours.forgets else wanted).update(r.sha256 for r in conversation.references)
    return unwanted - wanted
