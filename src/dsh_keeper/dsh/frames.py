"""The framing of a log: where its frames end, and the text that they hold.

In a plain log each line counts as a frame.
"""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, Protocol, Self

from dsh_keeper.reports import KeeperError
from dsh_keeper.storage.disk import Buffer

if TYPE_CHECKING:
    from zstandard import ZstdDecompressor

CHUNK_BYTES = 1 << 20
MAX_LINE_BYTES = 64 << 20
_HEAD_BYTES = 16 << 10
_DECODE_BYTES = 512 << 10
MAGIC = b"\x28\xb5\x2f\xfd"
_MAX_BLOCK_BYTES = 128 << 10
# The length of a frame's header follows from its fifth byte: window, dictionary id and content size.
_HEADER_BYTES = {
    MAGIC + bytes([flags]): 5 + (not flags & 32) + (0, 1, 2, 4)[flags & 3] + (flags >> 5 & 1, 2, 4, 8)[flags >> 6]
    for flags in range(256)
}
_idle_decoders: list[tuple[ZstdDecompressor, bytearray]] = []  # new ones would cost a third as much as the decoding


class Source(Protocol):
    """Bytes that can be sliced without being held in memory. `bytes` is one."""

    def __len__(self) -> int: ...
    def __getitem__(self, span: slice, /) -> bytes: ...


class LogError(KeeperError):
    """The bytes of a log are not what the host writes."""


class Cut(NamedTuple):
    """A run of whole frames, or a part of one frame that is too large for a run. Only its last part is `whole`."""

    data: Buffer
    frames: int
    whole: bool = True


class FileSource:
    """A file from `start` to where it ended when it was opened. The host may be appending meanwhile."""

    def __init__(self, path: str | Path, start: int = 0) -> None:
        self._file = open(path, "rb", buffering=0)  # noqa: SIM115 - closed by __exit__
        try:
            self.stat = os.fstat(self._file.fileno())
            self._head = self._file.read(_HEAD_BYTES)  # the header is read in many small slices
        except OSError:
            self._file.close()
            raise
        self.start = start

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._file.close()
        self._head = b""

    def __len__(self) -> int:
        return max(self.stat.st_size - self.start, 0)

    def __getitem__(self, span: slice, /) -> bytes:
        start, stop, _ = span.indices(len(self))
        if self.start + stop <= len(self._head):
            return self._head[self.start + start : self.start + stop]
        self._file.seek(self.start + start)
        return self._file.read(max(stop - start, 0))


def chunks(source: Source, start: int = 0, stop: int | None = None) -> Iterator[bytes]:
    stop = len(source) if stop is None else stop
    for at in range(start, stop, CHUNK_BYTES):
        yield source[at : min(at + CHUNK_BYTES, stop)]


def frame_end(source: Source, start: int, compressed: bool) -> int | None:
    """Where the frame at `start` ends, or None if it is torn. Raises LogError if there is no frame."""
    if compressed:
        return _zstd_frame_end(source, start, len(source))
    step = 4096
    while data := source[start : start + step]:
        if (found := data.find(b"\n")) >= 0:
            return start + found + 1
        start, step = start + len(data), min(step * 4, CHUNK_BYTES)
    return None


def whole_frames(data: bytes, compressed: bool) -> tuple[int, int]:
    """The length and number of the whole frames that `data` starts with."""
    if not compressed:
        return data.rfind(b"\n") + 1, data.count(b"\n")
    at, frames, size = 0, 0, len(data)
    try:
        while end := _zstd_frame_end(data, at, size):
            at, frames = end, frames + 1
    except LogError:
        pass
    return at, frames


def cuts(source: Source, start: int, compressed: bool, limit: int = CHUNK_BYTES) -> Iterator[Cut]:
    """Runs of at most `limit` bytes, up to the last whole frame. Raises LogError on reaching bytes that are none."""
    while start < len(source):
        data = source[start : start + limit]
        size, frames = whole_frames(data, compressed)
        if size:
            yield Cut(memoryview(data)[:size], frames)
            start += size
            continue
        end = frame_end(source, start, compressed)
        if end is None:
            return
        for part in chunks(source, start, end):
            start += len(part)
            yield Cut(part, int(start == end), start == end)
        if start != end:  # the host took back a failed append while we were reading
            return


def decode(parts: Iterable[Buffer], compressed: bool) -> Iterator[bytes]:
    """The text of whole frames, in blocks of whole lines. Memory stays bounded however much they expand."""
    rest: list[bytes] = []
    waiting = 0
    for data, size in _decompress(parts) if compressed else ((bytes(part), len(part)) for part in parts):
        view, cut = memoryview(data), data.rfind(b"\n", 0, size) + 1
        if cut:
            yield b"".join((*rest, view[:cut]))
            rest, waiting = [], 0
        rest.append(bytes(view[cut:size]))
        waiting += size - cut
        if waiting > MAX_LINE_BYTES:
            raise LogError("LINE_TOO_LONG", f"it has a line of more than {MAX_LINE_BYTES >> 20} MiB")
    if waiting:
        yield b"".join(rest)


def encode(text: bytes, compressed: bool) -> bytes:
    """One frame as the host writes them: with a checksum and no content size."""
    if not compressed:
        return text
    from zstandard import ZstdCompressor

    return ZstdCompressor(write_checksum=True, write_content_size=False).compress(text)


class _Reader:
    def __init__(self, parts: Iterable[Buffer]) -> None:
        self._parts = filter(len, parts)

    def read(self, _: int) -> Buffer:
        return next(self._parts, b"")


def _decompress(parts: Iterable[Buffer]) -> Iterator[tuple[bytearray, int]]:
    """One buffer again and again, and how much of it is filled."""
    from zstandard import ZstdDecompressor, ZstdError

    try:
        decoder, buffer = _idle_decoders.pop()
    except IndexError:
        decoder, buffer = ZstdDecompressor(), bytearray(_DECODE_BYTES)
    try:
        reader = decoder.stream_reader(_Reader(parts), read_across_frames=True)  # type: ignore[arg-type]
        while size := reader.readinto(buffer):
            yield buffer, size
    except ZstdError as error:
        code = "CHECKSUM_FAILED" if "checksum" in str(error) else "BAD_FRAME"
        raise LogError(code, f"a frame does not decode ({error})") from None
    finally:
        _idle_decoders.append((decoder, buffer))


def _zstd_frame_end(data: Source, at: int, size: int) -> int | None:
    """Follows the block headers of RFC 8878, section 3.1.1, without decoding anything."""
    head = data[at : at + 5]
    if head not in _HEADER_BYTES:
        if MAGIC.startswith(head):
            return None
        raise LogError("BAD_FRAME", "it holds bytes that are not a frame")
    at += _HEADER_BYTES[head]
    while at + 3 <= size:
        block = int.from_bytes(data[at : at + 3], "little")
        kind, length = block & 6, block >> 3
        if kind == 6 or length > _MAX_BLOCK_BYTES or not block:
            raise LogError("BAD_FRAME", "a frame has a broken block header")
        at += 4 if kind == 2 else 3 + length
        if block & 1:
            at += head[4] & 4  # its checksum
            return at if at <= size else None
    return None
