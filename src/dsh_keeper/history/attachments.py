"""Capturing the images and files that conversations refer to."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path

from dsh_keeper.dsh import attachments
from dsh_keeper.dsh.attachments import Reference
from dsh_keeper.history import sightings
from dsh_keeper.history.context import Context
from dsh_keeper.reports import Data, KeeperError, Report, Severity
from dsh_keeper.vault.blobs import store_blob
from dsh_keeper.vault.vault import Vault
from dsh_keeper.vault.writer import Writer


class Attachment(Data):
    hash: str
    bytes: int


class AttachmentsReport(Report):
    dry_run: bool
    referenced: int
    attachments: list[Attachment]


class Collector:
    """Stores each blob once. Without a writer it only finds out what it would store."""

    def __init__(self, home: Path, vault: Vault, writer: Writer | None, report: Report) -> None:
        self._home, self._vault, self._writer, self._report = home, vault, writer, report
        self.taken: dict[str, Attachment] = {}

    def collect(self, session: str, references: Iterable[Reference], severity: Severity = "skip") -> list[Reference]:
        """Returns those that the vault still lacks, each of which is reported."""
        lacking = []
        for reference in sorted(references):
            digest = reference.sha256
            if digest not in self.taken and not self._vault.catalogue.blob(digest):
                try:
                    self.taken[digest] = Attachment(digest, self._take(reference))
                except KeeperError as error:
                    lacking.append(reference)
                    message = f"{session}: attachment {digest[:12]} {error}, so the vault does not have it."
                    self._report.add(error.code, message, severity, session)
        return lacking

    def _take(self, reference: Reference) -> int:
        failure = KeeperError("ATTACHMENT_MISSING", "is not on disk")
        for path in attachments.paths(self._home, reference):
            if not path.is_file():
                continue
            try:
                file = path.open("rb")
            except OSError as error:
                failure = KeeperError("ATTACHMENT_READ_FAILED", f"cannot be read ({error.strerror})")
                continue
            with file:
                try:
                    return store_blob(self._writer, reference.sha256, file)
                except KeeperError as error:
                    failure = error
        raise failure


def backfill(ctx: Context, *, dry_run: bool = False) -> AttachmentsReport:
    """Capture what any conversation in the vault refers to, wherever and whenever it was captured."""
    history = ctx.history(write=True)
    conversations = list(history)
    referenced: set[str] = set()
    history.prepare(conversations)
    report = AttachmentsReport(dry_run, 0, [], problems=ctx.notes)
    with Writer(history.vault, ctx.device.id) as writer:
        collector = Collector(ctx.home, history.vault, None if dry_run else writer, report)
        for conversation in conversations:
            if not conversation.is_forgotten:
                collector.collect(conversation.id, conversation.references)
                referenced.update(reference.sha256 for reference in conversation.references)
    report.referenced, report.attachments = len(referenced), list(collector.taken.values())
    sightings.remember(ctx.keeper_dir, history.vault)
    return report
