"""What one decoding pass learns from a run of frames. Digests are derived: a missing one is computed again."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import NamedTuple

import msgspec
from blake3 import blake3
from msgspec import Struct

from dsh_keeper import scanning
from dsh_keeper.dsh import attachments, events, frames, layout
from dsh_keeper.dsh.attachments import Reference
from dsh_keeper.dsh.frames import LogError
from dsh_keeper.dsh.tally import Fault, Tally, sequence_fault
from dsh_keeper.history.memos import Derived
from dsh_keeper.settings.history import HistorySettings
from dsh_keeper.storage.disk import Buffer
from dsh_keeper.threads import batches, in_parallel
from dsh_keeper.vault.records import Ending, Segment
from dsh_keeper.vault.tree import Lineage
from dsh_keeper.vault.vault import DamageError

MAX_FINDINGS = 500  # distinct values in one run
ENTROPY_RULE = "high-entropy"
_MARKER = attachments.MARKER.decode()
_TITLE_BYTES = 200
_UNFRAMED, _MID_FRAME = (Ending.TORN, Ending.OPAQUE), Ending.MID_FRAME
_NO_TYPES = frozenset[str]()


class Scan(NamedTuple):
    """Which secret rules a digest must have applied."""

    secrets: bool = False
    entropy: bool = False


NO_SCAN = Scan()


class Finding(Struct, frozen=True, array_like=True):
    """A secret, without its value. `fingerprint` tells repeats of one value from different values."""

    rule: str
    line: int
    hint: str
    fingerprint: bytes


class Digest(Struct, frozen=True, array_like=True, gc=False):
    rules_version: int  # 0 if not scanned
    entropy: bool
    lines: int
    first_seq: int | None
    next_seq: int | None
    last_time: int
    title: str | None
    types: tuple[str, ...]
    references: list[Reference]
    findings: list[Finding]
    fault: Fault | None

    def covers(self, scan: Scan) -> bool:
        return not scan.secrets or (self.rules_version == scanning.RULES_VERSION and self.entropy >= scan.entropy)


class Run(NamedTuple):
    """Whole frames of a lineage. `segment` holds their last byte."""

    start: int
    end: int
    segment: Segment
    is_recorded: bool  # the segment's own digest speaks of exactly these bytes


class Summary:
    """The digests of a lineage, added up. Lines count from 1, the header's included."""

    def __init__(self, *, from_start: bool = True) -> None:
        self.title: str | None = None
        self.last_time = 0
        self.lines = 1
        self.next_seq: int | None = 0 if from_start else None
        self.types: frozenset[str] = _NO_TYPES
        self.references: set[Reference] = set()
        self.findings: list[Finding] = []
        self.fault: Fault | None = None
        self.sound_bytes = 0  # up to the end of the last run before a fault

    @property
    def masked_title(self) -> str:
        mask = scanning.mask_cut if self.findings else scanning.mask  # the host cuts titles short
        return mask(self.title or "")

    def add(self, digest: Digest, end: int) -> None:
        if digest.findings:
            known = {finding.fingerprint for finding in self.findings}
            fresh = (finding for finding in digest.findings if finding.fingerprint not in known)
            self.findings += (msgspec.structs.replace(one, line=one.line + self.lines) for one in fresh)
        if not self.fault and digest.first_seq is not None and self.next_seq not in (None, digest.first_seq):
            self.fault = sequence_fault(digest.first_seq, self.next_seq or 0)
        self.fault = self.fault or digest.fault
        if not self.fault:
            self.sound_bytes = end
        self.title = self.title if digest.title is None else digest.title
        self.next_seq = self.next_seq if digest.next_seq is None else digest.next_seq
        self.last_time = digest.last_time or self.last_time
        self.lines += digest.lines
        self.types = _with_types(self.types, digest.types)
        self.references.update(digest.references)


encode = msgspec.msgpack.encode
_decode = msgspec.msgpack.Decoder(Digest).decode


def compute(parts: Iterable[Buffer], stream: str, scan: Scan) -> Digest:
    tally = Tally(layout.generation(stream), has_checksums=layout.is_compressed(stream))
    references: set[Reference] = set()
    findings: dict[bytes, Finding] = {}
    values: list[bytes] = []
    try:
        for block in frames.decode(parts, layout.is_compressed(stream)):
            marks, line, counted = [], tally.lines + 1, 0
            for match in scanning.scan(block, entropy=scan.entropy, markers=(_MARKER,)) if scan.secrets else ():
                if match.rule == _MARKER:
                    marks.append(match.start)
                    continue
                value = block[match.start : match.end]
                fingerprint = blake3(value).digest(8)
                # The host cuts its title from the first message, and half a secret is not another one.
                is_new = fingerprint not in findings and len(findings) < MAX_FINDINGS
                if is_new and not any(earlier.startswith(value) for earlier in values):
                    values.append(value[:_TITLE_BYTES])
                    line, counted = line + block.count(b"\n", counted, match.start), match.start
                    findings[fingerprint] = Finding(match.rule, line, scanning.hint(match, block), fingerprint)
            if marks or not scan.secrets:
                references.update(_references(block, marks[0] if marks else 0))
            tally.feed(block)
    except LogError as error:
        tally.fail(error.code, str(error))
    return Digest(
        scanning.RULES_VERSION if scan.secrets else 0,
        scan.secrets and scan.entropy,
        tally.lines,
        tally.first_seq,
        tally.next_seq,
        tally.last_time,
        tally.title,
        tuple(sorted(kind.decode(errors="replace") for kind in tally.types)),
        sorted(references),
        list(findings.values()),
        tally.fault,
    )


def counts_as_secret(finding: Finding, settings: HistorySettings) -> bool:
    is_wanted = finding.rule != ENTROPY_RULE or settings.secret_scan_entropy
    return is_wanted and finding.rule not in settings.secret_scan_allow


def recorded(segment: Segment) -> Digest | None:
    try:
        return _decode(segment.digest) if segment.digest else None
    except (msgspec.DecodeError, UnicodeError):
        return None


def runs(lineage: Lineage, start: int = 0) -> Iterator[Run]:
    """The whole frames of a lineage from the run that holds `start`, as they were cut."""
    begin = lineage.boundary_before(start) if start else lineage.start
    for segment, end in lineage.spans(begin):
        if segment.ending in _UNFRAMED:
            return
        is_whole = end == segment.start + segment.size
        if end > begin and (not is_whole or segment.ending != _MID_FRAME):
            yield Run(begin, end, segment, is_whole)
            begin = end


class Digests:
    def __init__(self, derived: Derived) -> None:
        self._derived = derived

    def known(self, run: Run, scan: Scan = NO_SCAN) -> Digest | None:
        """A digest that costs no decoding."""
        if run.is_recorded and (digest := recorded(run.segment)) and digest.covers(scan):
            return digest
        derived: Digest | None = self._derived.get(_key(run), Digest)
        return derived if derived and derived.covers(scan) else None

    def of(self, lineage: Lineage, run: Run, scan: Scan = NO_SCAN) -> Digest:
        digest = self.known(run, scan)
        if digest is None:
            digest = compute(lineage.chunks(run.start, run.end), run.segment.stream, scan)
            self._derived.put(_key(run), digest)
        return digest

    def summary(self, lineage: Lineage, scan: Scan = NO_SCAN, *, decode: bool = True) -> Summary:
        """Runs that cannot be read, or would need decoding when that is not wanted, are left out."""
        summary = Summary(from_start=not lineage.start)
        for run in runs(lineage):
            try:
                digest = self.of(lineage, run, scan) if decode else self.known(run, scan)
            except DamageError:
                digest = None
            if digest:
                summary.add(digest, run.end)
            else:
                summary.next_seq = None
                summary.sound_bytes = summary.sound_bytes if summary.fault else run.end
        return summary

    def prepare(self, lineages: Iterable[Lineage], scan: Scan = NO_SCAN) -> None:
        """Compute the missing digests of many lineages in threads."""

        def lacking() -> Iterator[tuple[Lineage, Run]]:
            for lineage in lineages:
                for run in runs(lineage):
                    is_plain_hit = run.is_recorded and run.segment.digest and not scan.secrets
                    if not is_plain_hit and not self.known(run, scan):
                        yield lineage, run

        def work(batch: list[tuple[Lineage, Run]]) -> None:
            for lineage, run in batch:
                try:
                    self.of(lineage, run, scan)
                except DamageError:
                    continue

        for _ in in_parallel(work, batches(lacking(), lambda item: item[1].end - item[1].start, frames.CHUNK_BYTES)):
            pass


@lru_cache(1024)
def _with_types(known: frozenset[str], more: tuple[str, ...]) -> frozenset[str]:
    """Conversations share a few sets of types, which would otherwise be the bulk of their summaries."""
    return known.union(more)


def _key(run: Run) -> bytes:
    return b"digest" + run.segment.id + run.end.to_bytes(8)


def _references(block: bytes, start: int) -> Iterator[Reference]:
    while (found := block.find(attachments.MARKER, start)) >= 0:
        start = block.find(b"\n", found) + 1 or len(block)
        try:
            yield from attachments.references(events.parse(block[block.rfind(b"\n", 0, found) + 1 : start]))
        except LogError:
            continue
