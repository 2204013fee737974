"""Everything that a vault can say. Its state is a function of the set of these records.

The order of fields is part of the format (docs/vault-format.md).
"""

from __future__ import annotations

import time
from enum import IntEnum
from typing import Annotated

import msgspec
from blake3 import blake3
from msgspec import Meta, Struct

MAX_PIECE_BYTES = 8 << 20

Key = tuple[str, int]  # a conversation: session id and creation time
Id = Annotated[bytes, Meta(min_length=16, max_length=16)]
Count = Annotated[int, Meta(ge=0, le=2**53)]
Sha256 = Annotated[str, Meta(pattern=r"\A[0-9a-f]{64}\Z")]
ShortId = Annotated[str, Meta(pattern=r"\A[0-9a-f]{16}\Z")]


def now() -> int:
    return time.time_ns() // 1_000_000


def content_hash(data: bytes | bytearray | memoryview) -> bytes:
    return blake3(data).digest()


class Record(Struct, frozen=True, array_like=True, gc=False, forbid_unknown_fields=True):
    device: str
    time: int

    @property
    def id(self) -> bytes:
        return blake3(msgspec.msgpack.encode(self)).digest(16)


class Stored(Record, frozen=True):
    """A record whose piece of content lies in the same pack."""

    content: Annotated[bytes, Meta(min_length=32, max_length=32)]
    size: Annotated[int, Meta(ge=0, le=MAX_PIECE_BYTES)]


class Ending(IntEnum):
    """What is known of the place where a segment ends."""

    MID_FRAME = 0
    FRAME = 1
    TIP = 2  # the log ended here when it was captured
    TORN = 3  # the segment is part of a frame that was never finished
    OPAQUE = 4  # the segment is bytes that are no frames


class Segment(Stored, frozen=True, tag=1):
    """Bytes of a stream's body from `start` on. `parent` holds the byte before, and may go on differently."""

    conversation: Key
    stream: str
    parent: Id | None
    start: Count
    frames: Count
    ending: Ending
    digest: bytes = b""

    @property
    def id(self) -> bytes:
        return blake3((self.parent or b"") + self.start.to_bytes(8) + self.content).digest(16)

    @property
    def end(self) -> int:
        return self.start + self.size


class BlobPart(Stored, frozen=True, tag=2):
    sha256: Sha256
    total: Count
    start: Count


class FileVersion(Stored, frozen=True, tag=3):
    """One state of a file that changes. Without a conversation it belongs to its device."""

    conversation: Key | None
    path: str
    parents: tuple[Id, ...]


class StreamHeader(Record, frozen=True, tag=4):
    """A stream's first frame as this device had it. `is_claim` says that the conversation was new to the vault."""

    conversation: Key
    stream: str
    frame: bytes
    cwd: str | None
    parent_session: str | None
    is_subagent: bool
    is_claim: bool


class Preference(Record, frozen=True, tag=5):
    conversation: Key
    branch: str
    supersedes: tuple[Id, ...]


class Forget(Record, frozen=True, tag=6):
    """Names what it saw: records by id, and lineages by length and hash, which hold however they are cut."""

    conversation: Key
    records: tuple[Id, ...]
    lineages: tuple[tuple[Count, bytes], ...]


class Undo(Record, frozen=True, tag=7):
    forgets: tuple[Id, ...]


class DeviceName(Record, frozen=True, tag=8):
    name: str


class Slot(Record, frozen=True, tag=9):
    """A key slot and the bytes of its file. It is `portable` if a person holds its key, not just a machine."""

    slot: ShortId
    file: bytes
    label: str
    portable: bool


class SlotRemoval(Record, frozen=True, tag=10):
    slot: ShortId
    survivor: ShortId


class Predecessor(Record, frozen=True, tag=11):
    """A vault that this one took over, with its key, so that copies of it can be taken over too."""

    vault: ShortId
    master_key: Annotated[bytes, Meta(min_length=32, max_length=32)]
    revoked: bool


class WriteOff(Record, frozen=True, tag=12):
    """The user has been told that this pack is lost. A good copy of it is still welcome."""

    pack: Id


class Keepsake(Record, frozen=True, tag=13):
    """A broken file that was set aside, kept whole as a blob."""

    session: str
    path: str
    sha256: Sha256


AnyRecord = (
    Segment
    | BlobPart
    | FileVersion
    | StreamHeader
    | Preference
    | Forget
    | Undo
    | DeviceName
    | Slot
    | SlotRemoval
    | Predecessor
    | WriteOff
    | Keepsake
)
