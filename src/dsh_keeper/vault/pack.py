"""One pack file: `magic | id | length | index | pieces | index | length`.

The index stands twice, so that neither a flipped bit nor a cut-off end loses a pack's records.
"""

from __future__ import annotations

import os
import re
import zlib
from collections.abc import Callable, Iterator
from typing import NamedTuple

import msgspec
from msgspec import Struct

from dsh_keeper.reports import KeeperError
from dsh_keeper.storage.disk import Buffer
from dsh_keeper.threads import batches
from dsh_keeper.vault.records import AnyRecord, Id, Stored, content_hash
from dsh_keeper.vault.sealing import TAG_BYTES, Sealer, subkey

MAGIC = b"KEEPPACK"
TARGET_BYTES = 16 << 20
TARGET_RECORDS = 20_000
MAX_BYTES = 128 << 20
MAX_INDEX_BYTES = 64 << 20
FILE_NAME = re.compile(r"([0-9a-f]{32})\b.*\.pack")  # cloud folders add words such as "conflicted copy"
_HEAD_BYTES = len(MAGIC) + 16 + 4
_FIRST_READ = 4096
_READ_BYTES = 256 << 10  # small pieces are read together
_FRONT, _BACK, _FIRST_PIECE = 0, 1, 2  # nonces

Read = Callable[[int, int], Buffer]


class Index(Struct, frozen=True, array_like=True, forbid_unknown_fields=True):
    device: str
    after: tuple[Id, ...]  # packs that must exist, or have been replaced
    replaces: tuple[Id, ...]
    erases: tuple[Id, ...]  # replaced packs that hold forgotten content, and get no grace period
    records: list[AnyRecord]


_decode_index = msgspec.msgpack.Decoder(Index).decode


class Piece(NamedTuple):
    record: Stored
    number: int
    offset: int

    @property
    def end(self) -> int:
        return self.offset + self.record.size + TAG_BYTES


class Pack:
    """A pack whose index is known."""

    def __init__(self, pack_id: bytes, sealer: Sealer, index: Index, packed_index: bytes) -> None:
        self.id, self.index, self._sealer, self._packed_index = pack_id, index, sealer, packed_index
        self._first_offset = _HEAD_BYTES + len(packed_index) + TAG_BYTES
        content = sum(record.size + TAG_BYTES for record in index.records if isinstance(record, Stored))
        self.size = self._first_offset + content + len(packed_index) + TAG_BYTES + 4

    @property
    def name(self) -> str:
        return file_name(self.id)

    def pieces(self) -> Iterator[Piece]:
        offset, number = self._first_offset, _FIRST_PIECE
        for record in self.index.records:
            if isinstance(record, Stored):
                yield Piece(record, number, offset)
                offset, number = offset + record.size + TAG_BYTES, number + 1

    def open_piece(self, piece: Piece, read: Read) -> bytes | None:
        data = self._sealer.open(piece.number, read(piece.offset, piece.end - piece.offset), piece.record.content)
        return data if data is not None and content_hash(data) == piece.record.content else None

    def seal_piece(self, piece: Piece, data: Buffer) -> bytes:
        """The bytes that a piece had in this pack. Its nonce is used again, so the data must be the same."""
        if content_hash(data) != piece.record.content:
            raise ValueError("not the content of this piece")
        return self._sealer.seal(piece.number, data, piece.record.content)

    def front(self) -> bytes:
        sealed = self._sealer.seal(_FRONT, self._packed_index, b"index")
        return MAGIC + self.id + len(sealed).to_bytes(4) + sealed

    def back(self) -> bytes:
        sealed = self._sealer.seal(_BACK, self._packed_index, b"index")
        return sealed + len(sealed).to_bytes(4)

    def check(self, read: Read, size: int) -> tuple[bool, list[Piece]]:
        """Whether a file of this size is exactly this pack, and the pieces that it cannot give."""
        read = tolerant(read)
        lost: list[Piece] = []
        for run in batches(self.pieces(), lambda piece: piece.end - piece.offset, _READ_BYTES):
            start = min(run[0].offset, size)
            held = reader_of(data, start) if (data := read(start, min(run[-1].end, size) - start)) else read
            lost += (piece for piece in run if piece.end > size or self.open_piece(piece, held) is None)
        front, back = self.front(), self.back()
        whole = size == self.size and read(0, len(front)) == front and read(size - len(back), len(back)) == back
        return whole and not lost, lost


class PackBuilder:
    def __init__(self, master_key: bytes) -> None:
        self._id = os.urandom(16)
        self._sealer = _pack_sealer(master_key, self._id)
        self._sealed: list[bytes] = []
        self.records: list[AnyRecord] = []
        self.size = 0

    def add(self, record: AnyRecord, data: Buffer = b"") -> None:
        self.records.append(record)
        if isinstance(record, Stored):
            self._sealed.append(self._sealer.seal(_FIRST_PIECE + len(self._sealed), data, record.content))
            self.size += record.size

    def finish(
        self, device: str, after: set[bytes], replaces: frozenset[bytes], erases: frozenset[bytes]
    ) -> tuple[Pack, list[bytes]]:
        """The pack, and the parts of its file."""
        index = Index(device, tuple(sorted(after)), tuple(sorted(replaces)), tuple(sorted(erases)), self.records)
        encoded = msgspec.msgpack.encode(index)
        if len(encoded) > MAX_INDEX_BYTES:
            raise KeeperError("INDEX_TOO_LARGE", "The records exceed 64 MiB. Capture fewer sessions with --session.")
        _decode_index(encoded)  # a record that cannot be read back would cost the whole pack
        pack = Pack(self._id, self._sealer, index, zlib.compress(encoded, 2))
        return pack, [pack.front(), *self._sealed, pack.back()]


def tolerant(read: Read) -> Read:
    """A bad sector reads as nothing, and so counts as damage."""

    def attempt(offset: int, size: int) -> Buffer:
        try:
            return read(offset, size)
        except (FileNotFoundError, ConnectionError, PermissionError):
            raise
        except OSError:
            return b""

    return attempt


def reader_of(data: Buffer, start: int = 0) -> Read:
    """For the part of a file from `start` on that is in memory."""
    return lambda offset, size: memoryview(data)[offset - start : offset - start + size]


def file_name(pack_id: bytes) -> str:
    return f"{pack_id.hex()}.pack"


def read_pack(master_key: bytes, pack_id: bytes, read: Read, size: int) -> Pack | None:
    """The pack in a file of this size, or None if neither copy of its index opens."""
    if not _HEAD_BYTES < size <= MAX_BYTES:
        return None
    sealer, packed = _pack_sealer(master_key, pack_id), None
    start = read(0, min(size, _FIRST_READ))
    end = _HEAD_BYTES + int.from_bytes(start[_HEAD_BYTES - 4 : _HEAD_BYTES])
    if end <= size:
        sealed = start[_HEAD_BYTES:end] if end <= len(start) else read(_HEAD_BYTES, end - _HEAD_BYTES)
        packed = sealer.open(_FRONT, sealed, b"index")
    if packed is None and (length := int.from_bytes(read(size - 4, 4))) <= size - 4:
        packed = sealer.open(_BACK, read(size - 4 - length, length), b"index")
    if packed is None:
        return None
    try:
        index = _decode_index(zlib.decompressobj().decompress(packed, MAX_INDEX_BYTES))
    except (zlib.error, msgspec.DecodeError, UnicodeError, RecursionError):
        return None
    return Pack(pack_id, sealer, index, packed)


def _pack_sealer(master_key: bytes, pack_id: bytes) -> Sealer:
    # The random id salts the key, so that cloned machines cannot repeat a nonce.
    return Sealer(subkey("pack", master_key + pack_id))
