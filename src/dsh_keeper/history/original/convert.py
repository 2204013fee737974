"""Pours an original vault into one of ours, with its devices, its authorship and its choice of the visible side."""

from __future__ import annotations

import io
from collections.abc import Iterator
from hashlib import sha256

from msgspec.structs import replace

from dsh_keeper.dsh import frames, layout
from dsh_keeper.dsh.frames import LogError
from dsh_keeper.dsh.header import Header, read_header
from dsh_keeper.history import digests
from dsh_keeper.history.conversations import History
from dsh_keeper.history.original import chains
from dsh_keeper.history.original.manifests import Blob, Chunk, Listing, Union
from dsh_keeper.history.original.sealed import Objects, OriginalError
from dsh_keeper.reports import Problem, Report
from dsh_keeper.storage.disk import Buffer
from dsh_keeper.vault.blobs import store_blob
from dsh_keeper.vault.records import DeviceName, Ending, Key, Preference, Segment, StreamHeader, content_hash
from dsh_keeper.vault.vault import Vault
from dsh_keeper.vault.writer import Writer, record

_DEVICE = "original"  # of records that no device of the original wrote


def convert(objects: Objects, vault: Vault) -> list[Problem]:
    """Times come from the manifests, so that a second conversion gives the same records."""
    union = Union(objects)
    with Writer(vault, _DEVICE) as writer:
        job = _Conversion(objects, writer)
        for fault in union.faults:
            job.fail(fault, "Part of the list of conversations cannot be read")
        for listing in union.sessions.values():
            job.add_session(listing, is_archived=False)
        for listing in union.archived.values():
            job.add_session(listing, is_archived=True)
        for digest, blob in union.attachments.items():
            job.add_attachment(digest, blob)
        for device in sorted(job.devices & union.device_names.keys()):
            writer.add(DeviceName(device, 0, union.device_names[device][:200]))
    history = History(vault)
    record(vault, _DEVICE, *(choice for tip in job.shown.values() for choice in _preference(history, tip)))
    return job.report.problems


class _Conversion:
    def __init__(self, objects: Objects, writer: Writer) -> None:
        self.objects, self.writer = objects, writer
        self.report = Report()
        self.devices: set[str] = set()
        self.shown: dict[Key, Segment] = {}  # the end of each log that the original would restore
        self._headers: dict[Key, set[bytes]] = {}
        self._stored: set[tuple[Key, str, bytes, str]] = set()

    def fail(self, error: OriginalError, subject: str, session_id: str | None = None) -> None:
        message = f"{subject} in {self.objects.folder}: {error}. Another copy of that vault may have it."
        self.report.add(error.code, message, "error", session_id)

    def add_session(self, listing: Listing, *, is_archived: bool) -> None:
        name = f"An archived side of {listing.session_id}" if is_archived else listing.session_id
        try:
            main, *hidden = chains.sides(listing.chunks)
        except OriginalError as error:
            self.fail(error, f"{name} cannot be read", listing.session_id)
            return
        tip, fault = self._add_log(listing, main)
        if tip and not is_archived:
            self.shown[tip.conversation] = tip
        if fault:
            self.fail(
                fault, f"{name} can be read only in part" if tip else f"{name} cannot be read", listing.session_id
            )
        for chain in hidden:
            self._add_log(listing, chain)  # a fault here is none of the vault's: the original collects such objects

    def add_attachment(self, digest: str, blob: Blob) -> None:
        subject = f"The attachment {digest[:12]} cannot be read"
        try:
            data = self.objects.read(blob.object_id, blob.cipher_sha256)
        except OriginalError as error:
            self.fail(OriginalError("ATTACHMENT_OBJECT_FAILED", str(error)), subject)
            return
        if sha256(data).hexdigest() != digest:
            self.fail(OriginalError("ATTACHMENT_MISMATCH", "it does not match its hash"), subject)
            return
        if len(data) != blob.bytes:
            self.fail(OriginalError("ATTACHMENT_LENGTH", "it has another length than listed"), subject)
            return
        store_blob(self.writer, digest, io.BytesIO(data), time=0)

    def _add_log(self, listing: Listing, chain: list[Chunk]) -> tuple[Segment | None, OriginalError | None]:
        """Store a chain up to its first fault. Each segment waits for the next, since the last is marked as such."""
        last, last_data, fault = None, b"", None
        try:
            for segment, data in self._segments(listing, chain):
                if last:
                    self._store(last, last_data)
                last, last_data = segment, bytes(data)
        except OriginalError as error:
            fault = error
        if last:
            self._store(replace(last, ending=Ending.TIP), last_data)
        return last, fault

    def _segments(self, listing: Listing, chain: list[Chunk]) -> Iterator[tuple[Segment, Buffer]]:
        first, parent, at, at_frame_start = None, None, 0, True
        for chunk, data in chains.checked(self.objects, chain):
            device, time = listing.chunks[chunk]
            self.devices.add(device)
            if first is None:
                first = self._add_header(_header(data, listing.session_id), listing, device, time)
                data = data[len(first.frame) :]
            if frames.whole_frames(data, compressed=True)[0] < len(data):
                raise OriginalError("FRAME_GAP", f"chunk {chunk.seq} is not made of whole frames")
            for cut in frames.cuts(data, 0, compressed=True):
                digest = b""  # that of a frame in several parts is computed when it is needed
                if cut.whole and at_frame_start:
                    digest = digests.encode(digests.compute([cut.data], first.stream, digests.Scan(secrets=True)))
                segment = Segment(
                    device,
                    time,
                    content_hash(cut.data),
                    len(cut.data),
                    first.conversation,
                    first.stream,
                    parent,
                    at,
                    cut.frames,
                    Ending(cut.whole),
                    digest,
                )
                yield segment, cut.data
                parent, at, at_frame_start = segment.id, segment.end, cut.whole

    def _add_header(self, header: Header, listing: Listing, device: str, time: int) -> StreamHeader:
        # A file name that disagrees with its header disables the host, so the header outranks the manifest.
        version = header.fields.get("version")
        stream = layout.log_name(version if type(version) is int and 0 <= version <= 9999 else listing.version)
        key = header.id, header.created_at
        known = self._headers.setdefault(key, set())
        facts = header.frame, header.cwd, header.parent, header.is_subagent
        described = StreamHeader(device, time, key, stream, *facts, is_claim=not known)
        if header.frame not in known:
            known.add(header.frame)
            self.writer.add(described)
        return described

    def _store(self, segment: Segment, data: Buffer) -> None:
        """Sides share their beginning, which is stored once."""
        identity = segment.conversation, segment.stream, segment.id, segment.device
        if identity not in self._stored:
            self._stored.add(identity)
            self.writer.add(segment, data)


def _header(data: bytes, session_id: str) -> Header:
    try:
        header = read_header(data, compressed=True)
    except LogError as error:
        raise OriginalError("HEADER_INVALID", str(error)) from None
    if header is None:
        raise OriginalError("HEADER_INVALID", "it has no whole first frame")
    if header.id != session_id:
        raise OriginalError("HEADER_MISMATCH", "its header names another session")
    return header


def _preference(history: History, tip: Segment) -> Iterator[Preference]:
    """A choice of the side that the original shows, where our own rules would show another."""
    conversation = history.get(tip.conversation)
    if conversation and len((tree := conversation.tree(tip.stream)).leaves()) > 1:
        shown = tree.lineage_to(tip.id)
        holder = next(
            (b for b in conversation.branches_of(tip.stream) if b.lineage.shared_with(shown) == len(shown)), None
        )
        if holder and holder.kind == "archived":
            yield Preference(tip.device, tip.time, tip.conversation, holder.id, ())
