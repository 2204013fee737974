"""Carrying out what restore decided for one conversation: attachments first, then its logs."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from itertools import chain
from pathlib import Path
from typing import Literal, NamedTuple

from dsh_keeper.dsh import attachments, frames
from dsh_keeper.dsh.attachments import Reference
from dsh_keeper.dsh.frames import FileSource
from dsh_keeper.dsh.writer import HomeWriter, Log, Staged
from dsh_keeper.history import capture
from dsh_keeper.history.context import Context
from dsh_keeper.history.conversations import Conversation
from dsh_keeper.history.local import LocalHome, LocalLog
from dsh_keeper.history.survey import open_log, stamp
from dsh_keeper.reports import KeeperError, Problem
from dsh_keeper.vault.tree import Lineage
from dsh_keeper.vault.vault import DamageError

Action = Literal["created", "fast-forwarded", "relocated", "forked"]


class Wanted(NamedTuple):
    """A log to write. Without a lineage the local body stays, under a new header."""

    name: str
    header: bytes
    lineage: Lineage | None
    closing: bytes = b""


class Placement(NamedTuple):
    action: Action
    session_id: str
    conversation: Conversation
    cwd: str | None
    logs: list[Wanted]
    existing: list[LocalLog]
    is_optional: bool = False  # only an idle tail is at stake, so an open session is no refusal

    @property
    def size(self) -> int:
        return sum(len(log.header) + len(log.lineage or b"") for log in self.logs)


def secure_existing(ctx: Context, local: LocalHome, placement: Placement) -> None:
    """Put every byte of the logs that will be replaced into the vault. Not for threads."""
    names = {log.name for log in placement.logs}
    for existing in placement.existing:
        if existing.file.name in names:
            with FileSource(existing.file.path) as source:
                if log := open_log(existing.file, source):
                    capture.keep_whole(local.survey.history, ctx.device.id, log, local.survey.stored(log))


def place(writer: HomeWriter, placement: Placement) -> list[Problem]:
    """Raises if nothing was placed. From a damaged vault a new session gets what is intact."""
    problems = []
    try:
        staged = _stage(writer, placement, placement.logs)
    except DamageError as error:
        intact = [log._replace(lineage=_intact_part(log.lineage)) for log in placement.logs if log.lineage]
        if placement.action != "created" or not all(len(log.lineage or b"") for log in intact):
            raise
        staged = _stage(writer, placement, intact)
        message = f"{placement.session_id} is restored only up to the damage: {error}."
        problems.append(Problem(error.code, message, "error", placement.session_id))
    if not placement.existing:
        writer.add_session(staged)
        return problems

    def is_unchanged() -> bool:
        now = {name for name in os.listdir(folder) if name in staged.names}
        known = {log.file.name for log in placement.existing}
        return now <= known and all(stamp(os.stat(log.file.path)) == log.stamp for log in placement.existing)

    folder = Path(placement.existing[0].file.path).parent
    writer.replace_logs(staged, folder, is_unchanged)
    return problems


def lacking_paths(home: Path, references: Iterable[Reference]) -> Iterator[tuple[Reference, Path]]:
    for reference in sorted(references):
        yield from ((reference, path) for path in attachments.paths(home, reference) if not os.path.lexists(path))


def _stage(writer: HomeWriter, placement: Placement, wanted: list[Wanted]) -> Staged:
    with ExitStack() as files:
        logs = []
        for log in wanted:
            body = log.lineage.chunks() if log.lineage else _local_body(placement, log.name, files)
            logs.append(Log(log.name, log.header, chain(body, [log.closing])))
        return writer.stage(logs, placement.session_id)


def _local_body(placement: Placement, name: str, files: ExitStack) -> Iterator[bytes]:
    file = next(log.file for log in placement.existing if log.file.name == name)
    log = open_log(file, files.enter_context(FileSource(file.path)))
    if log is None:
        raise KeeperError("CHANGED_MEANWHILE", "its log changed while keeper was working. Try again")
    return frames.chunks(log.body)


def _intact_part(lineage: Lineage) -> Lineage:
    size = 0
    try:
        for chunk in lineage.chunks():
            size += len(chunk)
    except DamageError:
        return lineage.prefix(lineage.boundary_before(size))
    return lineage
