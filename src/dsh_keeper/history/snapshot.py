"""Capture what is new in the home."""

from __future__ import annotations

import os
from collections import deque
from collections.abc import Collection, Iterator
from contextlib import ExitStack
from datetime import datetime
from itertools import groupby
from typing import NamedTuple

from msgspec import field

from dsh_keeper import wording
from dsh_keeper.dsh import layout
from dsh_keeper.dsh.frames import FileSource, LogError
from dsh_keeper.dsh.layout import LogFile
from dsh_keeper.history import capture, side_files, sightings
from dsh_keeper.history.attachments import Attachment, Collector
from dsh_keeper.history.capture import Addition, Piece
from dsh_keeper.history.context import Context
from dsh_keeper.history.conversations import History
from dsh_keeper.history.digests import Scan, Summary, runs
from dsh_keeper.history.mapping import is_within
from dsh_keeper.history.presence import Presence
from dsh_keeper.history.screening import Flag, Screening
from dsh_keeper.history.survey import Captured, OpenLog, Survey, open_log, stamp
from dsh_keeper.history.upkeep import tidy
from dsh_keeper.history.versions import Bases
from dsh_keeper.reports import Data, Report, UsageError
from dsh_keeper.vault.records import DeviceName, Key, now
from dsh_keeper.vault.writer import Writer


class Options(NamedTuple):
    sessions: Collection[str] = ()  # ids, prefixes or titles; all if empty
    min_interval_ms: int = 0
    force: bool = False  # neither the interval nor quarantine applies
    releases: bool = False  # quarantine does not apply
    dry_run: bool = False
    open_sessions: Collection[str] = ()  # held by the calling host, which only appends to them


class CapturedSession(Data):
    session_id: str
    stream: str
    chunks: int
    bytes: int
    frames: int
    torn_tail: bool


class Skipped(Data):
    session_id: str
    code: str


class SnapshotReport(Report):
    home: str
    store: str
    created_at: datetime
    dry_run: bool
    sessions: list[CapturedSession] = field(default_factory=list)
    up_to_date: int = 0
    skipped: list[Skipped] = field(default_factory=list)
    flagged: list[Flag] = field(default_factory=list)
    quarantined: list[str] = field(default_factory=list)
    attachments: list[Attachment] = field(default_factory=list)
    documents: int = 0
    chunks: int = 0
    bytes: int = 0
    packs: int = 0
    due_in_ms: int | None = None  # when the first throttled session may be captured


def snapshot(ctx: Context, options: Options = Options()) -> SnapshotReport:  # noqa: B008
    ctx.require_limits()
    history = ctx.history_or_nothing() if options.dry_run else ctx.history(write=True, create=True)
    job = _Snapshot(ctx, history, options)
    job.run()
    if job.report.packs:
        tidy(ctx, history.vault, job.report)
    if not options.dry_run:
        sightings.remember(ctx.keeper_dir, history.vault)
    return job.report


class _Snapshot:
    def __init__(self, ctx: Context, history: History, options: Options) -> None:
        settings = ctx.settings
        self.ctx, self.history, self.options, self.settings = ctx, history, options, settings
        self.device = ctx.device.known_id if options.dry_run else ctx.device.id
        self.survey = Survey(ctx, history)
        decodes = settings.secret_scan or settings.capture_attachments
        self.scan = Scan(settings.secret_scan, settings.secret_scan_entropy) if decodes else None
        self.report = SnapshotReport(
            str(ctx.home), ctx.store.location, wording.moment(now()), options.dry_run, problems=ctx.notes
        )
        self.additions: deque[Addition] = deque()  # planned, and not yet concluded
        self.settled: list[tuple[LogFile, Captured]] = []
        self.screening = Screening(ctx, history, self.report, force=options.force or options.releases)
        self.writer: Writer | None = None

    def run(self) -> None:
        ctx, report, vault = self.ctx, self.report, self.history.vault
        files = self._chosen_files()
        changed = [file for file in files if not self._is_settled(file)]
        bases = Bases(ctx.device)
        with Writer(vault, self.device) as writer:
            self.writer = None if self.options.dry_run else writer
            collector = Collector(ctx.home, vault, self.writer, report)
            self._retry_attachments(collector)
            with ctx.progress("Capturing", sum(map(_size, changed))) as advance:
                for piece, content, digest in capture.examine(self._new_pieces(changed), self.scan):
                    while self.additions[0] is not piece.addition:
                        self._conclude(self.additions.popleft(), collector)
                    capture.store(self.history, self.writer, piece, content, digest)
                    advance(len(piece.data))
            for addition in self.additions:
                self._conclude(addition, collector)
            report.attachments = list(collector.taken.values())
            places = {captured.key: captured.cwd for _, captured in self.settled}
            report.documents = side_files.capture(ctx, self.history, self.writer, bases, places, report)
            self._name_device()
        report.flagged, report.quarantined = self.screening.flagged, list(self.screening.quarantined)
        report.packs = len(writer.written)
        if self.writer:
            bases.save()
            self._remember(files)

    def _chosen_files(self) -> list[LogFile]:
        files, report = self.survey.files, self.report
        for error in self.survey.unlisted:
            report.add("READ_FAILED", f"{error.filename} cannot be listed ({error.strerror}), so it is not captured.")
        if not files and not self.ctx.home.is_dir():
            report.add("NO_HOME", f"There is no DSH home at {self.ctx.home}. Give --home if it is elsewhere.", "note")
        if not self.options.sessions:
            return files
        folders = {file.folder for file in files}
        chosen = {self._folder_of(name, folders) for name in self.options.sessions}
        return [file for file in files if file.folder in chosen]

    def _folder_of(self, name: str, folders: set[str]) -> str:
        folder = layout.session_folder(name)
        if folder in folders or name in self.options.open_sessions:
            return folder
        fitting = [one for one in folders if name and one.startswith((folder, f"session-{folder}"))]
        if len(fitting) > 1:
            raise UsageError("AMBIGUOUS_SESSION", f"{name!r} fits {len(fitting)} sessions. Give more of the id.")
        folder = fitting[0] if fitting else layout.session_folder(self.history.find(name).id)
        if folder not in folders:
            raise UsageError("UNKNOWN_SESSION", f"{name!r} is not in this home. `keeper restore` brings it back.")
        return folder

    def _is_settled(self, file: LogFile) -> bool:
        try:
            known = self.survey.unchanged(file)
        except OSError:
            return False
        if not known or (known.lacking is None and self.settings.capture_attachments):
            return False
        if not self._is_left_out(known.key, known.cwd):
            self.report.up_to_date += 1
            self.settled.append((file, known))
        return True

    def _is_left_out(self, key: Key, cwd: str | None) -> bool:
        forgotten = key in self.history.vault.catalogue.forgets
        if forgotten or is_within(cwd, self.settings.exclude_projects):
            self.report.skipped.append(Skipped(key[0], "FORGOTTEN" if forgotten else "EXCLUDED"))
            return True
        return False

    def _new_pieces(self, files: list[LogFile]) -> Iterator[Piece]:
        for _, session in groupby(files, lambda file: (file.project, file.folder)):
            with ExitStack() as open_files:
                additions = list(filter(None, (self._plan(file, open_files) for file in session)))
                if additions and not self.screening.holds_back(additions, self.scan):
                    for addition in additions:
                        header = capture.new_header(self.history, self.device, addition.log)
                        if header and self.writer:
                            self.writer.add(header)
                        self.additions.append(addition)
                        yield from capture.pieces(addition, self.settings.max_chunk_bytes)

    def _plan(self, file: LogFile, open_files: ExitStack) -> Addition | None:
        try:
            log = open_log(file, open_files.enter_context(FileSource(file.path)))
            if log is None:
                self.report.skipped.append(Skipped(file.folder, "NO_COMPLETE_FRAMES"))
            elif not self._is_left_out(log.key, log.header.cwd) and not self._is_throttled(log):
                return Addition(log, self.survey.stored(log, only_appended=log.key[0] in self.options.open_sessions))
        except FileNotFoundError:
            pass  # deleted since it was listed
        except OSError as error:
            self._unreadable(file, error)
        except LogError as error:
            code = error.code if error.code in ("BAD_FIRST_FRAME", "VERSION_MISMATCH") else "BAD_HEADER"
            message = f"{file.path} is not captured: {error}. Run `keeper doctor`."
            self.report.add(code, message, session_id=file.folder)
        return None

    def _unreadable(self, file: LogFile, error: OSError) -> None:
        message = f"{file.path} cannot be read ({error.strerror}), so it is not captured. Check its permissions."
        self.report.add("READ_FAILED", message, session_id=file.folder)

    def _is_throttled(self, log: OpenLog) -> bool:
        interval, known = self.options.min_interval_ms, self.history.get(log.key)
        if self.options.force or not interval or not known:
            return False
        last = max((segment.time for segment in known.segments if segment.device == self.device), default=0)
        wait = last + interval - now()
        if not 0 < wait <= interval:  # more than the interval means that the clock was set back
            return False
        self.report.skipped.append(Skipped(log.key[0], "THROTTLED"))
        self.report.due_in_ms = min(wait, self.report.due_in_ms or wait)
        return True

    def _conclude(self, addition: Addition, collector: Collector) -> None:
        log, report = addition.log, self.report
        session, summary = log.key[0], Summary(from_start=not addition.stored.size)
        if addition.digests and addition.stored.size:
            for run in runs(addition.stored, addition.stored.size - 1):
                before = self.history.digests.known(run)
                summary.next_seq = before.next_seq if before else None
        for digest, end in addition.digests:
            summary.add(digest, end)
        if fault := addition.fault or summary.fault:
            message = f"{session} is captured, but its log is damaged: {fault.reason}. Run `keeper doctor`."
            report.add("BAD_LOG", message, "skip", session)
        self.screening.flag(addition)
        if addition.segments or self.history.get(log.key) is None:
            facts = addition.segments, addition.size, addition.frames, addition.is_torn
            report.sessions.append(CapturedSession(session, log.file.name, *facts))
            report.chunks += addition.segments
            report.bytes += addition.size
        else:
            report.up_to_date += 1
        lacking = None
        if self.settings.capture_attachments:
            earlier = self.survey.earlier(log.file)
            if earlier and earlier.lacking is not None and earlier.lineage == addition.stored.id:
                summary.references.update(earlier.lacking)
            else:
                summary.references.update(self.history.digests.summary(addition.stored).references)
            lacking = collector.collect(session, summary.references)
        if addition.error:
            self._unreadable(log.file, addition.error)
        else:
            captured = Captured(stamp(log.body.stat), log.key, log.header.cwd, addition.lineage_id, lacking)
            self.settled.append((log.file, captured))
            self.survey.note(log.file, captured)

    def _retry_attachments(self, collector: Collector) -> None:
        for file, known in self.settled:
            if known.lacking and self.settings.capture_attachments:
                lacking = collector.collect(known.key[0], known.lacking, "note")
                self.survey.note(file, Captured(known.stamp, known.key, known.cwd, known.lineage, lacking))

    def _name_device(self) -> None:
        known = self.history.vault.catalogue.devices.get(self.device)
        chosen = self.settings.device_name or self.ctx.device.profile().name
        if self.writer and (chosen and chosen != known.name if known else self.report.sessions):
            self.writer.add(
                DeviceName(self.device, max(now(), known.time + 1 if known else 0), self.ctx.device.name(chosen))
            )

    def _remember(self, examined: list[LogFile]) -> None:
        device = self.ctx.device
        self.survey.save()
        Presence(device).observe(self.ctx.home, self.survey)
        undecided = {file.folder for file in self.survey.files} - {file.folder for file in examined}
        undecided.update(
            layout.session_folder(one.session_id) for one in self.report.skipped if one.code == "THROTTLED"
        )
        still = {s: rules for s, rules in device.profile().quarantined.items() if layout.session_folder(s) in undecided}
        device.remember(quarantined=still | self.screening.quarantined)


def _size(file: LogFile) -> int:
    try:
        return os.path.getsize(file.path)
    except OSError:
        return 0
