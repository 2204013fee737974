"""What the manifest chains of all devices say, taken together."""

from __future__ import annotations

from collections.abc import Iterator
from datetime import datetime
from typing import Annotated, NamedTuple

from msgspec import Meta

from dsh_keeper.history.original.sealed import Objects, OriginalError, Pointer, Shape, parse, read_file
from dsh_keeper.vault.records import Count

MANIFEST_FORMAT = "dsh-history-keeper/manifest/1"


class Chunk(Shape, frozen=True):
    seq: Count
    object_id: str
    cipher_sha256: str
    plain_sha256: str
    prefix_sha256: str
    end_sha256: str
    byte_from: Count
    byte_to: Count
    frame_from: Count
    frame_to: Count


class Blob(Shape, frozen=True):
    object_id: str
    cipher_sha256: str
    bytes: Count


class _Device(Shape, frozen=True):
    device_id: str | None = None
    device_name: str | None = None


class _Head(_Device, frozen=True):
    head: Pointer | None = None


class _Entry(Shape, frozen=True):
    chunks: tuple[Chunk, ...] = ()
    format_version: Annotated[int, Meta(ge=0, le=9999)] | None = None
    origin: _Device | None = None
    session_id: str | None = None


class _Manifest(Shape, frozen=True):
    format: str
    device_id: str | None = None
    created_at: str | Count | None = None
    prev: Pointer | None = None
    sessions: dict[str, _Entry] | None = None
    archived: dict[str, _Entry] | None = None
    attachments: dict[str, Blob] | None = None
    reset: dict[str, bool] | None = None


class Author(NamedTuple):
    device: str
    time: int


class Listing(NamedTuple):
    """Every chunk listed for a session or for one of its archived sides, in reading order."""

    session_id: str
    version: int
    chunks: dict[Chunk, Author]


class Union:
    """A chain that breaks costs what lies behind the break. The other chains are still read."""

    def __init__(self, objects: Objects) -> None:
        self.sessions: dict[str, Listing] = {}
        self.archived: dict[str, Listing] = {}
        self.attachments: dict[str, Blob] = {}
        self.device_names: dict[str, str] = {}
        self.faults: list[OriginalError] = []
        self._objects = objects
        self._reset: set[str] = set()
        self._visited: set[str] = set()
        for head in list(self._heads()):
            try:
                self._follow(head)
            except OriginalError as error:
                self.faults.append(error)

    def _heads(self) -> Iterator[Pointer | None]:
        description = self._objects.description
        self._name(_Device(description.device_id, description.device_name))
        yield description.manifest
        for path in sorted(self._objects.folder.glob("devices/*.json"), key=lambda path: path.name):
            if path.name.startswith("."):  # macOS leaves `._name` files on sticks
                continue
            try:
                head = parse(read_file(path), _Head, f"devices/{path.name}")
            except OriginalError as error:
                self.faults.append(error)
                continue
            self._name(head)
            yield head.head

    def _follow(self, pointer: Pointer | None) -> None:
        chain: set[str] = set()
        while pointer and pointer.id not in self._visited:
            data = self._objects.read(pointer.id, pointer.cipher_sha256, failure="CHAIN_FAILED")
            manifest = parse(data, _Manifest, f"the manifest {pointer.id}")
            if manifest.format != MANIFEST_FORMAT:
                raise OriginalError("BAD_FORMAT", f"the manifest {pointer.id} has the format {manifest.format[:60]!r}")
            self._visited.add(pointer.id)
            chain.add(pointer.id)
            self._take(manifest)
            pointer = manifest.prev
        if pointer and pointer.id in chain:
            raise OriginalError("CHAIN_LOOP", f"the manifest {pointer.id} precedes itself")

    def _take(self, manifest: _Manifest) -> None:
        for session_id, entry in (manifest.sessions or {}).items():
            if session_id not in self._reset:
                self._list(self.sessions, session_id, entry, manifest)
            if manifest.reset and manifest.reset.get(session_id):
                self._reset.add(session_id)
        for key, entry in (manifest.archived or {}).items():  # the original lets a reset hide these too; we keep them
            self._list(self.archived, key, entry, manifest)
        for digest, blob in (manifest.attachments or {}).items():
            self.attachments.setdefault(digest, blob)

    def _list(self, listings: dict[str, Listing], key: str, entry: _Entry, manifest: _Manifest) -> None:
        version = 4 if entry.format_version is None else entry.format_version
        listing = listings.setdefault(key, Listing(entry.session_id or key, version, {}))
        origin = entry.origin or _Device()
        self._name(origin)
        author = Author(origin.device_id or manifest.device_id or "unknown", _milliseconds(manifest.created_at))
        for chunk in entry.chunks:
            listing.chunks.setdefault(chunk, author)

    def _name(self, device: _Device) -> None:
        if device.device_id and device.device_name:
            self.device_names.setdefault(device.device_id, device.device_name)


def _milliseconds(time: str | int | None) -> int:
    try:
        return round(datetime.fromisoformat(time).timestamp() * 1000) if isinstance(time, str) else time or 0
    except (ValueError, OverflowError, OSError):  # no check of the original's depends on it
        return 0
