"""Carrying out what restore decided for the logs of conversations."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from itertools import chain, pairwise
from pathlib import Path
from typing import Literal, NamedTuple

from dsh_keeper.dsh import attachments, frames
from dsh_keeper.dsh.attachments import Reference
from dsh_keeper.dsh.frames import FileSource
from dsh_keeper.dsh.writer import HomeWriter, Log, Staged
from dsh_keeper.history import capture
from dsh_keeper.history.compare import tail
from dsh_keeper.history.context import Context
from dsh_keeper.history.conversations import Conversation
from dsh_keeper.history.local import LocalHome, LocalLog
from dsh_keeper.history.mapping import is_within
from dsh_keeper.history.survey import OpenLog, open_log, stamp
from dsh_keeper.reports import KeeperError, Problem, explained
from dsh_keeper.threads import batches, in_parallel
from dsh_keeper.vault.tree import Lineage
from dsh_keeper.vault.vault import DamageError

Action = Literal["created", "fast-forwarded", "relocated", "forked"]
_WAVE_BYTES = 512 << 20
_FLUSHERS = 16  # they wait for the disk, which can combine their flushes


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


class Outcome(NamedTuple):
    placement: Placement
    staged: Staged | None = None
    damage: Problem | None = None  # it is placed only in part
    refusal: KeeperError | None = None  # it is not placed


def place_all(ctx: Context, writer: HomeWriter, local: LocalHome, placements: list[Placement]) -> Iterator[Outcome]:
    """One that fails keeps no other from being placed."""

    def stage(batch: list[Placement]) -> list[Outcome]:
        return [_attempt(Outcome(placement), lambda one: _prepare(writer, one)) for placement in batch]

    def publish(batch: list[Outcome]) -> list[Outcome]:
        return [_attempt(outcome, lambda one: _publish(writer, one)) for outcome in batch]

    def weight(placement: Placement) -> int:
        return placement.size + 50_000

    # Flushes are far cheaper together than between writes.
    for wave in batches((one for one in placements if not one.existing), weight, _WAVE_BYTES):
        staged = list(in_parallel(stage, batches(wave, weight, 1 << 20)))
        yield from chain.from_iterable(in_parallel(publish, staged, _FLUSHERS))
    for placement in placements:
        if placement.existing:  # these may write to the vault, so they go one at a time
            secured = _attempt(Outcome(placement), lambda one: _secure_existing(ctx, local, one))
            yield from publish([_attempt(secured, lambda one: _prepare(writer, one))])


def _attempt(outcome: Outcome, step: Callable[[Outcome], Outcome]) -> Outcome:
    try:
        return outcome if outcome.refusal else step(outcome)
    except (KeeperError, OSError) as error:
        return outcome._replace(refusal=explained(error))


def _secure_existing(ctx: Context, local: LocalHome, outcome: Outcome) -> Outcome:
    """Put every byte of the logs that will be replaced into the vault."""
    placement = outcome.placement
    names = {log.name for log in placement.logs}
    for existing in placement.existing:
        if existing.file.name in names:
            with FileSource(existing.file.path) as source:
                if log := open_log(existing.file, source):
                    stored = local.survey.stored(log)
                    if placement.action == "relocated" and _has_turns_kept_out(ctx, log, len(stored)):
                        reason = "it has turns that an exclusion or quarantine may keep out. Capture them first"
                        raise KeeperError("NOT_CAPTURED", reason)
                    capture.keep_whole(local.survey.history, ctx.device.id, log, stored)
    return outcome


def _has_turns_kept_out(ctx: Context, log: OpenLog, stored: int) -> bool:
    is_screened = ctx.settings.on_secret == "quarantine" or log.key[0] in ctx.device.profile().quarantined
    is_limited = is_screened or is_within(log.header.cwd, ctx.settings.exclude_projects)
    return is_limited and not tail(log.body, stored, log.header.compressed).is_idle


def _prepare(writer: HomeWriter, outcome: Outcome) -> Outcome:
    """From a damaged vault a new session gets what is intact."""
    placement = outcome.placement
    try:
        return outcome._replace(staged=_stage(writer, placement, placement.logs))
    except DamageError as error:
        intact = [log._replace(lineage=_intact_part(log.lineage)) for log in placement.logs if log.lineage]
        if placement.action != "created" or not all(len(log.lineage or b"") for log in intact):
            raise
        message = f"{placement.session_id} is restored only up to the damage: {error}."
        problem = Problem(error.code, message, "error", placement.session_id)
        return outcome._replace(staged=_stage(writer, placement, intact), damage=problem)


def _publish(writer: HomeWriter, outcome: Outcome) -> Outcome:
    placement, staged = outcome.placement, outcome.staged
    assert staged is not None
    if not placement.existing:
        writer.add_session(staged)
        return outcome

    def is_unchanged() -> bool:
        now = {name for name in os.listdir(folder) if name in staged.names}
        known = {log.file.name for log in placement.existing}
        return now <= known and all(stamp(os.stat(log.file.path)) == log.stamp for log in placement.existing)

    folder = Path(placement.existing[0].file.path).parent
    writer.replace_logs(staged, folder, is_unchanged)
    return outcome


def lacking_paths(home: Path, references: Iterable[Reference]) -> Iterator[tuple[Reference, Path]]:
    for reference in sorted(references):
        yield from ((reference, path) for path in attachments.paths(home, reference) if not os.path.lexists(path))


def _stage(writer: HomeWriter, placement: Placement, wanted: list[Wanted]) -> Staged:
    with ExitStack() as files:
        logs = []
        for log in wanted:
            body = _read_ahead(log.lineage) if log.lineage else _local_body(placement, log.name, files)
            logs.append(Log(log.name, log.header, chain(body, [log.closing])))
        return writer.stage(logs, placement.session_id)


def _read_ahead(lineage: Lineage) -> Iterator[bytes]:
    """A long log is opened while its earlier part is written."""
    starts = [run[0].start for run in batches(lineage.segments, lambda segment: segment.size, 2 << 20)]
    spans = pairwise([*starts, len(lineage)])
    return chain.from_iterable(in_parallel(lambda span: list(lineage.chunks(*span)), spans, 1))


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
