"""How much a vault holds."""

from __future__ import annotations

from dsh_keeper.history.conversations import Conversation
from dsh_keeper.reports import Data
from dsh_keeper.vault.vault import Vault


class Totals(Data):
    """Bytes and frames count every branch, and what branches share only once."""

    sessions: int
    archived: int
    frames: int
    bytes: int
    attachments: int
    attachment_bytes: int


def totals(conversations: list[Conversation], vault: Vault) -> Totals:
    frames = size = archived = 0
    for conversation in conversations:
        archived += len(conversation.archived)
        for stream in conversation.streams:
            header = conversation.header(stream)
            frames, size = frames + 1, size + len(header.frame if header else b"")
            for segment in conversation.tree(stream).segments.values():
                frames, size = frames + segment.frames, size + segment.size
    attached = vault.catalogue.blob_parts.keys() - {one.sha256 for one in vault.catalogue.keepsakes.values()}
    blobs = [parts[0].total for sha256 in attached if (parts := vault.catalogue.blob(sha256))]
    return Totals(len(conversations), archived, frames, size, len(blobs), sum(blobs))
