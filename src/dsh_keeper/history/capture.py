"""Turns the new bytes of logs into segments: read here, hashed and digested in threads, sealed in order."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from dsh_keeper.dsh import frames
from dsh_keeper.dsh.frames import CHUNK_BYTES, FileSource, LogError
from dsh_keeper.dsh.tally import Fault
from dsh_keeper.history import digests
from dsh_keeper.history.conversations import History
from dsh_keeper.history.digests import Digest, Scan
from dsh_keeper.history.survey import OpenLog
from dsh_keeper.storage.disk import Buffer
from dsh_keeper.threads import CORES, batches, in_parallel
from dsh_keeper.vault.records import Ending, Segment, StreamHeader, content_hash, now
from dsh_keeper.vault.tree import Lineage
from dsh_keeper.vault.writer import Writer


class Addition:
    """What one log adds to the vault, filled in as its pieces pass."""

    def __init__(self, log: OpenLog, stored: Lineage) -> None:
        self.log, self.stored = log, stored
        self.last = stored.segments[-1].id if stored.segments else None
        self.lineage_id = stored.id
        self.segments = self.size = self.frames = 0
        self.digests: list[tuple[Digest, int]] = []
        self.is_torn = False
        self.fault: Fault | None = None
        self.error: OSError | None = None


class Piece(NamedTuple):
    addition: Addition
    data: Buffer
    start: int
    frames: int
    ending: Ending
    run_start: int


def pieces(addition: Addition, limit: int, *, torn_tail: bool = False) -> Iterator[Piece]:
    """The new bytes of a log. Bytes that are no frames follow as opaque pieces, and a torn tail only if asked."""
    log, last = addition.log, None
    at = run_start = len(addition.stored)
    try:
        try:
            for cut in frames.cuts(log.body, at, log.header.compressed, limit):
                if last:
                    yield last
                last = Piece(addition, cut.data, at, cut.frames, Ending(cut.whole), run_start)
                at += len(cut.data)
                run_start = at if cut.whole else run_start
        except LogError as error:
            addition.fault = Fault(error.code, str(error))
        if last:
            yield last._replace(ending=Ending.TIP) if last.ending == Ending.FRAME and not addition.fault else last
        addition.is_torn = at < len(log.body) and not addition.fault
        if addition.fault or torn_tail:
            for data in frames.chunks(log.body, at):
                yield Piece(addition, data, at, 0, Ending.OPAQUE if addition.fault else Ending.TORN, at)
                at += len(data)
    except OSError as error:
        addition.error = error


def examine(items: Iterable[Piece], scan: Scan | None) -> Iterator[tuple[Piece, bytes, Digest | None]]:
    """Each piece with its hash and digest. Without `scan` nothing is decoded."""

    def work(batch: list[Piece]) -> list[tuple[Piece, bytes, Digest | None]]:
        return [(piece, content_hash(piece.data), _digest(piece, scan) if scan else None) for piece in batch]

    for done in in_parallel(work, batches(items, lambda piece: len(piece.data) + 512, CHUNK_BYTES), CORES):
        yield from done


def store(history: History, writer: Writer | None, piece: Piece, content: bytes, digest: Digest | None) -> None:
    """Add a piece as the next segment of its log. Without a writer it is only counted."""
    addition, log = piece.addition, piece.addition.log
    segment = Segment(
        writer.device if writer else "",
        now(),
        content,
        len(piece.data),
        log.key,
        log.file.name,
        addition.last,
        piece.start,
        piece.frames,
        piece.ending,
        digests.encode(digest) if digest else b"",
    )
    addition.last = segment.id
    if piece.ending in (Ending.FRAME, Ending.TIP):
        addition.lineage_id = addition.last + segment.end.to_bytes(8)
    if digest:
        addition.digests.append((digest, segment.end))
    known = history.get(log.key) if piece.ending > Ending.TIP else None
    if known and addition.last in known.tree(log.file.name).segments:  # only frames were matched beforehand
        return
    addition.segments += 1
    addition.size += segment.size
    addition.frames += segment.frames
    if writer:
        writer.add(segment, piece.data)


def new_header(history: History, device: str, log: OpenLog) -> StreamHeader | None:
    """A record of the log's header, unless a restore on this device would already write the same bytes."""
    conversation, header = history.get(log.key), log.header
    known = conversation.header(log.file.name, device) if conversation else None
    if known and known.frame == header.frame:
        return None
    time = max(now(), known.time + 1) if known else now()
    facts = header.frame, header.cwd, header.parent, header.is_subagent
    return StreamHeader(device, time, log.key, log.file.name, *facts, is_claim=conversation is None)


def keep_whole(history: History, device: str, log: OpenLog, stored: Lineage, scan: Scan | None = None) -> None:
    """Make sure that the vault has every byte of a log that is about to be replaced, a torn tail included."""
    addition = Addition(log, stored)
    with Writer(history.vault, device) as writer:
        if header := new_header(history, device, log):
            writer.add(header)
        for piece, content, digest in examine(pieces(addition, CHUNK_BYTES, torn_tail=True), scan):
            store(history, writer, piece, content, digest)
    if addition.error:
        raise addition.error


def _digest(piece: Piece, scan: Scan) -> Digest | None:
    log = piece.addition.log
    if piece.ending not in (Ending.FRAME, Ending.TIP):
        return None
    if piece.run_start == piece.start:
        return digests.compute([piece.data], log.file.name, scan)
    try:  # one frame, too large to hold: its earlier parts are read again
        with FileSource(log.file.path, log.body.start) as body:
            if body.stat.st_ino != log.body.stat.st_ino:
                return None
            parts = frames.chunks(body, piece.run_start, piece.start + len(piece.data))
            return digests.compute(parts, log.file.name, scan)
    except OSError:
        return None
