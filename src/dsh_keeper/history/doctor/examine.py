"""Reading each file that the host would read, to learn whose log it is and whether its bytes are sound."""

from __future__ import annotations

import os
from codecs import BOM_UTF8
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from dsh_keeper.dsh import events, frames, layout, tally
from dsh_keeper.dsh.frames import FileSource, LogError, Source
from dsh_keeper.dsh.header import MAX_HEADER_BYTES, Header, header_fields, read_header
from dsh_keeper.dsh.layout import LogFile
from dsh_keeper.dsh.tally import Fault
from dsh_keeper.history import digests
from dsh_keeper.history.context import Progress
from dsh_keeper.history.digests import NO_SCAN, Summary
from dsh_keeper.history.doctor.rows import SEED_END, intact_runs
from dsh_keeper.history.survey import OpenLog, Stamp, Survey, stamp
from dsh_keeper.threads import batches, in_parallel

_ZEROS = bytes(64)


@dataclass(eq=False)
class Specimen:
    """One file. Directly in a project folder, its `file.folder` is empty."""

    file: LogFile
    stamp: Stamp
    compressed: bool  # by its content, where that tells
    header: Header | None = None  # a sound frame, also where the file's own is not
    fault: Fault | None = None
    summary: Summary = field(default_factory=Summary)

    @property
    def path(self) -> Path:
        return Path(self.file.path)

    @property
    def version(self) -> int:
        declared = self.header.fields["version"] if self.header else None
        return layout.generation(self.file.name) if declared is None else int(declared)

    @property
    def session_folder(self) -> str:
        """The name of the folder that it belongs in."""
        return layout.session_folder(self.header.id) if self.header else self.file.folder or self.file.name

    @property
    def session_id(self) -> str:
        return self.header.id if self.header else self.session_folder

    def lies_in(self, folder: Path) -> bool:
        """The host compares real paths, so letter case counts only where the disk says so."""
        with suppress(OSError):
            return self.path.parent == folder or self.path.parent.samefile(folder)
        return False


def examine_home(home: Path, survey: Survey, progress: Progress, failures: list[OSError]) -> list[Specimen]:
    def size(file: LogFile) -> int:
        with suppress(OSError):
            return os.stat(file.path).st_size
        return 0

    def work(batch: list[LogFile]) -> list[Specimen]:
        done = []
        for file in batch:
            try:
                done.append(examine(file, survey))
            except FileNotFoundError:
                continue
            except OSError as error:
                error.filename = file.path
                failures.append(error)
        return done

    sizes = {file: size(file) for file in _files(home, failures)}
    found: list[Specimen] = []
    with progress("Checking", sum(sizes.values())) as advance:
        for done in in_parallel(work, batches(sizes, lambda file: sizes[file] + 4096, frames.CHUNK_BYTES)):
            found += done
            advance(sum(one.stamp[0] for one in done))
    return found


def examine(file: LogFile, survey: Survey) -> Specimen:
    with FileSource(file.path) as source:
        found = Specimen(file, stamp(source.stat), layout.is_compressed(file.name))
        try:
            found.header = _versioned(read_header(source, found.compressed))
        except LogError as error:
            _examine_beginning(found, source, error)
            return found
        source.start = len(found.header.frame)
        log = OpenLog(file._replace(name=layout.log_name(found.version, found.compressed)), found.header, source)
        summary = _recalled(log, survey)
        found.summary = summary if summary and not summary.fault else _decoded(log, Summary(), 0)
        found.fault = _fault(log, found.summary)
        return found


def _files(home: Path, failures: list[OSError]) -> Iterator[LogFile]:
    """What the host's listing meets. It follows no link below `sessions`."""
    root = os.path.realpath(layout.sessions(home))

    @cache
    def is_real(*names: str) -> bool:
        return os.path.realpath(path := os.path.join(root, *names)) == path

    yield from (file for file in layout.find_logs(home, failures) if is_real(file.project, file.folder))
    for path in sorted(layout.sessions(home).glob("*/*.jsonl*")):
        project = path.parent.name
        if path.name.endswith((".jsonl", ".jsonl.zstd")) and path.is_file() and is_real(project, path.name):
            yield LogFile(str(path), project, "", path.name)


def _versioned(header: Header | None) -> Header:
    if header is None:
        raise LogError("BAD_HEADER", "it is empty, or ends within its header")
    version = header.fields.get("version")
    if type(version) is not int or not 0 <= version < 10**9:
        raise LogError("BAD_HEADER", "its header names no log format")
    if not layout.is_usable_name(layout.session_folder(header.id)):
        raise LogError("BAD_HEADER", "its id cannot name a folder on this system")
    return header


def _examine_beginning(found: Specimen, source: Source, error: LogError) -> None:
    """The header may be there all the same: in a frame with more, after an editor's mark, or under the wrong suffix."""
    start = source[:MAX_HEADER_BYTES]
    found.fault = Fault(error.code, str(error))
    if start and not start[:8].strip(b"\0"):
        found.fault = Fault("ZERO_FILLED", "its beginning is filled with zero bytes")
    if start.startswith((frames.MAGIC, b"{", BOM_UTF8)) and start.startswith(frames.MAGIC) != found.compressed:
        found.compressed = not found.compressed
        found.fault = Fault("BAD_HEADER", f"it is {'' if found.compressed else 'not '}compressed, against its name")
    with suppress(LogError):
        first = next(intact_runs(source, found.compressed), None)
        if first and not first.start:
            line = next(events.lines(frames.chunks(source, *first), found.compressed), b"").removeprefix(BOM_UTF8)
            frame = frames.encode(line.rstrip() + b"\n", found.compressed)
            found.header = _versioned(Header(frame, found.compressed, header_fields(line)))


def _recalled(log: OpenLog, survey: Survey) -> Summary | None:
    """Bytes that hash like the vault's need no decoding, since their digests are recorded."""
    stored = survey.stored(log)
    return _decoded(log, survey.history.digests.summary(stored), len(stored)) if len(stored) else None


def _decoded(log: OpenLog, summary: Summary, start: int) -> Summary:
    if start < len(log.body):
        parts = (cut.data for cut in frames.cuts(log.body, start, log.header.compressed))
        digest = digests.compute(parts, log.file.name, NO_SCAN)
        summary.add(digest, len(log.body))
    return summary


def _fault(log: OpenLog, summary: Summary) -> Fault | None:
    body, compressed, version = log.body, log.header.compressed, layout.generation(log.file.name)
    if summary.fault:
        at, first = tally.valid_prefix(body, version, compressed)
        if compressed and summary.fault.code in ("BAD_FRAME", "CHECKSUM_FAILED") and _has_zeros(body, at):
            return Fault("ZERO_FILLED", "part of it is filled with zero bytes")
        return first or summary.fault
    if compressed and _hides_frames(body):
        return Fault("BAD_FRAME", "a broken frame hides later ones, which DSH would cut off")
    if not compressed and version <= tally.NEWEST_KNOWN_FORMAT:
        try:  # no checksum protects a plain log, and a digest reads only the start of each line
            for line in events.lines((cut.data for cut in frames.cuts(body, 0, False)), False):
                events.parse(line)
        except LogError as error:
            return Fault(error.code, str(error))
    if log.header.fields.get("isSeeded") and version <= tally.NEWEST_KNOWN_FORMAT and SEED_END not in summary.types:
        return Fault("FORK_CUT_SHORT", "it is a fork that ends within the part that it inherited")
    return None


def _has_zeros(body: Source, start: int) -> bool:
    end = len(body)
    with suppress(LogError):
        end = frames.frame_end(body, start, True) or end
    around = body[start : min(end, start + frames.CHUNK_BYTES)]
    return _ZEROS in around or not around[:8].strip(b"\0") or not around[-8:].strip(b"\0")


def _hides_frames(body: Source) -> bool:
    """A torn tail is normal after a crash, and the host mends it. Not so a frame that only seems to run to the end."""
    end = sum(len(cut.data) for cut in frames.cuts(body, 0, True))
    return any(run.start > end for run in intact_runs(body, True, end))
