"""What a fix puts into the vault before it touches the home, and getting the broken originals out again."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path

from dsh_keeper.dsh import frames, layout
from dsh_keeper.dsh.frames import FileSource
from dsh_keeper.dsh.layout import LogFile
from dsh_keeper.history import capture, digests
from dsh_keeper.history.context import Context
from dsh_keeper.history.conversations import History
from dsh_keeper.history.digests import Scan
from dsh_keeper.history.doctor.examine import Specimen
from dsh_keeper.history.doctor.rows import read_rows
from dsh_keeper.history.local import LocalHome, LocalLog
from dsh_keeper.history.mapping import is_within
from dsh_keeper.history.survey import Survey, open_log
from dsh_keeper.reports import KeeperError, Report, explained
from dsh_keeper.storage import disk
from dsh_keeper.vault.blobs import read_blob, store_blob
from dsh_keeper.vault.records import Keepsake, Key, Preference, now
from dsh_keeper.vault.writer import Writer, record


class Keeper:
    def __init__(self, ctx: Context, history: History) -> None:
        self.ctx, self.history, self.local = ctx, history, LocalHome(ctx, history)
        self._scan = Scan(ctx.settings.secret_scan, ctx.settings.secret_scan_entropy)

    @property
    def survey(self) -> Survey:
        return self.local.survey

    def is_barred(self, session: str, specimens: list[Specimen], staged: Iterable[Path] = ()) -> bool:
        """Whether the user keeps this conversation out of the vault. A fix is no reason to let it in."""
        settings = self.ctx.settings
        projects = {layout.project_folder(folder)[:-2] for folder in settings.exclude_projects}
        for one in specimens:
            if is_within(one.header.cwd, settings.exclude_projects) if one.header else _in(one.file.project, projects):
                return True
        created = {one.header.created_at for one in specimens if one.header}
        for name, time in self.history.vault.catalogue.forgets:
            if session in (name, layout.session_folder(name)) and (not created or time in created):
                return True
        if settings.on_secret != "quarantine" or not settings.secret_scan:
            return False
        return session in self.ctx.device.profile().quarantined or any(map(self._has_new_secret, staged))

    def keep_originals(self, session: str, paths: Iterable[Path]) -> None:
        from hashlib import file_digest

        vault, device = self.history.vault, self.ctx.device.id
        kept = {one.sha256 for one in vault.catalogue.keepsakes.values() if one.session == session}
        with Writer(vault, device) as writer:
            for path in paths:
                with path.open("rb") as file:
                    sha256 = file_digest(file, "sha256").hexdigest()
                    if sha256 not in kept or not vault.catalogue.blob(sha256):
                        kept.add(sha256)
                        file.seek(0)
                        store_blob(writer, sha256, file)
                        name = path.name.encode(errors="replace").decode()
                        writer.add(Keepsake(device, now(), session, name, sha256))

    def keep_state(self, path: Path) -> Key:
        """Capture a staged log, as a snapshot would."""
        with FileSource(path) as source:
            log = open_log(LogFile(str(path), "", "", path.name), source)
            assert log is not None
            capture.keep_whole(self.history, self.ctx.device.id, log, self.survey.stored(log), self._scan)
            return log.key

    def make_visible(self, key: Key, path: Path, seen: set[bytes]) -> None:
        """Where the broken files had several sides, the vault must show the one that the home now has.

        A visible branch that they did not hold is another machine's, and stays visible.
        """
        conversation = self.history.get(key)
        if conversation is None or len(conversation.branches_of(path.name)) < 2:
            return
        log = LocalLog(LogFile(str(path), "", "", path.name), None, key, None)
        branch, visible = self.local.followed(log, conversation)[0], conversation.visible_in(path.name)
        if branch and visible and branch is not visible and path.name == conversation.streams[0]:
            rows = read_rows(visible.lineage.buffered(), layout.is_compressed(path.name), layout.generation(path.name))
            if not rows or rows[-1].mark in seen:
                device, earlier = self.ctx.device.id, tuple(sorted(one.id for one in conversation.preferences))
                record(self.history.vault, device, Preference(device, now(), key, branch.id, earlier))

    def _has_new_secret(self, path: Path) -> bool:
        with FileSource(path) as source:
            log = open_log(LogFile(str(path), "", "", path.name), source)
            assert log is not None
            parts = (cut.data for cut in frames.cuts(source, len(self.survey.stored(log)), log.header.compressed))
            findings = digests.compute(parts, path.name, self._scan).findings
        return any(digests.counts_as_secret(one, self.ctx.settings) for one in findings)


def _in(project: str, prefixes: set[str]) -> bool:
    return any(project.startswith(prefix + "-") for prefix in prefixes)


class OriginalsReport(Report):
    folder: str
    files: list[str]


def write_originals(ctx: Context, folder: Path) -> OriginalsReport:
    """Write out every broken file that a fix has captured, on any machine."""
    vault = ctx.vault()
    report = OriginalsReport(str(folder), [], problems=ctx.notes)
    if layout.is_among_sessions(ctx.home, folder):
        raise KeeperError("BAD_FOLDER", "Broken files inside `sessions` would disable DSH. Choose another folder.")
    for one in sorted(vault.catalogue.keepsakes.values(), key=lambda one: one.time):
        names = layout.session_folder(one.session), one.path
        path = folder.joinpath(one.sha256[:12], *(name if layout.is_usable_name(name) else "_" for name in names))
        try:
            disk.save_stream(path, read_blob(vault, one.sha256))
            report.files.append(str(path))
        except (KeeperError, OSError) as caught:
            error = explained(caught)
            report.add(error.code, f"{path} is not written: {str(error).rstrip('.')}.", "error", one.session)
    return report
