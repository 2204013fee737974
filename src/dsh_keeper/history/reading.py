"""The text of a branch, as much of it as can still be read."""

from __future__ import annotations

from collections.abc import Iterator

from dsh_keeper.dsh import frames, layout
from dsh_keeper.dsh.frames import LogError
from dsh_keeper.history.conversations import Conversation
from dsh_keeper.history.digests import Run
from dsh_keeper.reports import KeeperError, Problem
from dsh_keeper.vault.tree import Lineage
from dsh_keeper.vault.vault import DamageError


def blocks(lineage: Lineage, run: Run) -> Iterator[bytes | KeeperError]:
    """The whole lines of a run, and an error in place of each part that cannot be read."""
    compressed, given = layout.is_compressed(run.segment.stream), 0
    try:
        try:
            for block in frames.decode(lineage.chunks(run.start, run.end), compressed):
                given += len(block)
                yield block
        except LogError:
            for rescued in _frame_by_frame(lineage.buffered(), run, compressed):
                if isinstance(rescued, LogError):
                    yield rescued
                else:
                    yield rescued[given:]
                    given = max(given - len(rescued), 0)
    except (DamageError, LogError) as error:
        yield error


def unreadable(conversation: Conversation, error: KeeperError) -> Problem:
    """Damage to the vault is an error. A log that was captured broken is not the vault's fault."""
    if isinstance(error, DamageError):
        return Problem(error.code, f"Some of {conversation.id} is left out: {error}.", "error", conversation.id)
    message = f"Some of {conversation.id} is left out, because its log was captured damaged: {error}."
    return Problem(error.code, message, "skip", conversation.id)


def _frame_by_frame(lineage: Lineage, run: Run, compressed: bool) -> Iterator[bytes | LogError]:
    """Slower, but a bad frame costs no other."""
    at = run.start
    while at < run.end and (end := frames.frame_end(lineage, at, compressed)):
        try:
            yield from frames.decode(lineage.chunks(at, end), compressed)
        except LogError as error:
            yield error
        at = end
