"""From a session's chunks to the checked bytes of its log."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from hashlib import sha256

from dsh_keeper.history.original.manifests import Chunk
from dsh_keeper.history.original.sealed import Objects, OriginalError

MAX_SIDES = 100
_NOTHING = sha256().hexdigest()


def sides(chunks: Iterable[Chunk]) -> list[list[Chunk]]:
    """The chain that the original restores, then those that it hides when two devices wrote one chunk number."""
    by_seq: dict[int, Chunk] = {}
    following: dict[str, list[Chunk]] = {}
    for chunk in chunks:
        by_seq.setdefault(chunk.seq, chunk)
        following.setdefault(chunk.prefix_sha256, []).append(chunk)
    listed = [by_seq[seq] for seq in sorted(by_seq)]
    linked, reached = _linked(following)
    ends = [_NOTHING, *(chunk.end_sha256 for chunk in listed)]
    is_mixed = any(chunk.prefix_sha256 != end for chunk, end in zip(listed, ends, strict=False))
    if is_mixed and reached.issuperset(ends):  # nothing is lost: the first chunk of each number is from another side
        return linked
    return [listed, *(chain for chain in linked if chain[-1].end_sha256 not in ends)]


def _linked(following: dict[str, list[Chunk]]) -> tuple[list[list[Chunk]], set[str]]:
    """The chains that hashes link, those met first coming first, and every hash on the way."""
    chains: list[list[Chunk]] = []
    path: list[Chunk] = []
    reached = {_NOTHING}
    waiting = [(0, chunk) for chunk in reversed(following.get(_NOTHING, ()))]
    while waiting:
        depth, chunk = waiting.pop()
        if chunk.end_sha256 in reached:
            continue
        reached.add(chunk.end_sha256)
        path[depth:] = [chunk]
        waiting.extend((depth + 1, child) for child in reversed(following.get(chunk.end_sha256, ())))
        if chunk.end_sha256 not in following:
            chains.append(list(path))
        if len(chains) > MAX_SIDES:
            raise OriginalError("BAD_FORMAT", f"it has more than {MAX_SIDES} sides")
    return chains, reached


def checked(objects: Objects, chain: list[Chunk]) -> Iterator[tuple[Chunk, bytes]]:
    """Each chunk with its bytes, up to the first that fails one of the original's checks."""
    whole, size, frames = sha256(), 0, 0
    for number, chunk in enumerate(chain, 1):
        _require(chunk.seq == number, "SEQ_GAP", number, "is not listed")
        _require(chunk.byte_from == size, "BYTE_GAP", number, "does not start at the byte where the one before ends")
        _require(chunk.frame_from == frames, "FRAME_GAP", number, "does not start at the next frame")
        _require(chunk.prefix_sha256 == whole.hexdigest(), "PREFIX_MISMATCH", number, "continues other bytes")
        data = objects.read(chunk.object_id, chunk.cipher_sha256)
        _require(chunk.plain_sha256 == sha256(data).hexdigest(), "PLAINTEXT_MISMATCH", number, "has another hash")
        whole.update(data)
        size, frames = size + len(data), chunk.frame_to
        _require(chunk.end_sha256 == whole.hexdigest(), "END_MISMATCH", number, "does not lead to the log's hash")
        _require(chunk.byte_to == size, "LENGTH_MISMATCH", number, "has another length than listed")
        yield chunk, data


def _require(holds: bool, code: str, number: int, reason: str) -> None:
    if not holds:
        raise OriginalError(code, f"chunk {number} {reason}")
