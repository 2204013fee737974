"""Fixing one session, under the host's lock: into the vault, then aside, then the new log, then the old ones go.

Each step leaves a state from which the next run reaches the same end.
"""

from __future__ import annotations

import os
from contextlib import ExitStack
from datetime import datetime
from itertools import count, groupby
from pathlib import Path

from msgspec import field

from dsh_keeper.dsh import frames, layout
from dsh_keeper.dsh.frames import FileSource
from dsh_keeper.dsh.header import Header
from dsh_keeper.dsh.writer import HomeWriter, Log, Staged
from dsh_keeper.history import plugin_health
from dsh_keeper.history.doctor import salvage
from dsh_keeper.history.doctor.cases import Case
from dsh_keeper.history.doctor.examine import Specimen
from dsh_keeper.history.doctor.keeping import Keeper
from dsh_keeper.history.doctor.rebuilding import Rebuilder, Rebuilt, guessed_header
from dsh_keeper.history.doctor.rows import SEED_END, read_rows, text_of
from dsh_keeper.history.presence import Presence
from dsh_keeper.history.survey import stamp
from dsh_keeper.reports import Data, KeeperError
from dsh_keeper.wording import moment

LEFT_OUT = "left-out.jsonl"


class Fix(Data):
    session_id: str
    codes: list[str]
    log: str | None = None  # none if nothing could be put back
    events: int = 0
    last_event: datetime | None = None
    from_vault: int = 0  # events that no file in the home had any more
    left_out: int = 0  # events that can be read, and have no place in the log
    left_out_turns: int = 0
    may_lack_more: bool = False  # unreadable bytes may have held events that nothing else has
    branches: int = 0
    header_guessed: bool = False
    set_aside: list[str] = field(default_factory=list)
    in_vault: bool = True


class Mender:
    def __init__(self, keeper: Keeper, writer: HomeWriter, specimens: list[Specimen], compressed: bool) -> None:
        self.keeper, self.writer, self.specimens, self.compressed = keeper, writer, specimens, compressed
        self.ctx, self.home = keeper.ctx, keeper.ctx.home
        time = datetime.now().strftime("%Y-%m-%d-%H%M%S")
        folders = (layout.set_aside(self.home) / f"{time}{f'-{number}' * bool(number)}" for number in count())
        self.aside = next(folder for folder in folders if not folder.exists())

    def aside_path(self, case: Case, one: Specimen, name: str) -> Path:
        """Under the session's own name, where `forget` looks."""
        found_in = () if one.file.folder == case.session_folder else (one.file.folder or "stray",)
        return self.aside.joinpath(one.file.project, case.session_folder, *found_in, name)

    def mend(self, case: Case) -> Fix:
        fix = Fix(case.session_id, sorted({finding.code for finding in case.findings}))
        folders = sorted({one.path.parent for one in case.specimens if one.file.folder})
        with ExitStack() as locks:
            for folder in folders:
                locks.enter_context(self.writer.holding(folder))
            if any(stamp(os.stat(one.path)) != one.stamp for one in case.specimens):
                raise KeeperError("CHANGED_MEANWHILE", "its log changed while keeper was working. Try again")
            with ExitStack() as files:
                logs, others, leaving = self._rebuild(case, fix, files)
                staged = [self.writer.stage([one.log], one.header.id) for one in logs]
                for one in staged:
                    self._check_room(case, one)
                self._secure(case, fix, logs, staged, others, leaving)
            Presence(self.ctx.device).overlook([case.session_folder])
            self._publish(case, staged, leaving, locks)
            for folder in folders:
                self.writer.drop_if_empty(folder)
        if fix.log:
            plugin_health.announce(self.ctx.keeper_dir, self.home, [fix.session_id])
        return fix

    def _rebuild(self, case: Case, fix: Fix, files: ExitStack) -> tuple[list[Rebuilt], list[Log], list[Specimen]]:
        """The logs to write, newest format first; states for the vault alone; and the files that go."""
        rebuilder = Rebuilder(self.home, self.keeper.history, self.ctx.device.id, self.compressed, files)
        ranked = sorted(case.specimens, key=lambda one: (one.version, rebuilder.rank(one)), reverse=True)
        faulty = {finding.specimen for finding in case.findings}
        logs: list[Rebuilt] = []
        others: list[Log] = []
        leaving: list[Specimen] = []
        lead: Header | None = None
        for _, same_format in groupby(ranked, lambda one: one.version):
            own, *rest = copies = list(same_format)
            header = own.header or rebuilder.lost_header(own) or self._guess(own, fix)
            fix.session_id = header.id if header else fix.session_id
            if header is None:
                leaving += copies
                fix.may_lack_more = fix.may_lack_more or (lead is None and bool(own.file.folder))
                continue
            target = (lead or header).folder(self.home) / own.file.name
            if not rest and own not in faulty and own.lies_in(target.parent):
                if lead is None:
                    fix.log, fix.events = str(own.path), own.summary.next_seq or 0
                lead = lead or header
                continue
            leaving += copies
            is_namesake = lead is not None and header.created_at != lead.created_at
            if lead and header.cwd != lead.cwd and not is_namesake:
                header = header.changed(cwd=lead.cwd)
            rebuilt = rebuilder.rebuild(header, copies)
            others += rebuilt.others
            if is_namesake:
                others.append(rebuilt.log)
                continue
            if lead is None and any(one.version < own.version for one in ranked) and _is_behind(rebuilt, own, ranked):
                fix.may_lack_more = True
                continue  # the host would hide the older format's turns behind it
            if lead is None:
                lead = header
                self._describe(fix, rebuilt, own, target.with_name(rebuilt.log.name))
            logs.append(rebuilt)
        fix.branches = len(others)
        return logs, others, leaving

    def _guess(self, one: Specimen, fix: Fix) -> Header | None:
        with FileSource(one.path) as source:
            state = salvage.longest(read_rows(source, one.compressed, one.version))
        header = guessed_header(one, self.specimens, state)
        fix.header_guessed = fix.header_guessed or header is not None
        return header

    def _describe(self, fix: Fix, rebuilt: Rebuilt, own: Specimen, path: Path) -> None:
        state, left_out = rebuilt.state, [row for row in rebuilt.left_out if row.kind != SEED_END]
        fix.log, fix.events = str(path), rebuilt.events
        time = max((row.time for row in state), default=own.summary.last_time if rebuilt.events else 0)
        fix.last_event = moment(time) if time else None
        fix.from_vault = sum(row.next_seq - row.seq for row in state if row.mark not in rebuilt.seen)
        fix.left_out = sum(row.next_seq - row.seq for row in left_out)
        fix.left_out_turns = sum(row.kind == "turn/start" for row in left_out)
        fix.may_lack_more = fix.may_lack_more or rebuilt.may_lack_more

    def _check_room(self, case: Case, staged: Staged) -> None:
        for name in os.listdir(staged.target) if staged.target.is_dir() else ():
            is_ours = any(one.file.name == name and one.lies_in(staged.target) for one in case.specimens)
            if name in staged.names and not is_ours:
                advice = "Move that out of the `sessions` folder, and run the command again"
                raise KeeperError("IN_THE_WAY", f"{staged.target / name} is another session's log. {advice}")

    def _secure(
        self, case: Case, fix: Fix, logs: list[Rebuilt], staged: list[Staged], sides: list[Log], leaving: list[Specimen]
    ) -> None:
        """A file that only moves, with every byte, needs no copy."""
        originals = [one for one in leaving if not any(log.verbatim is one for log in logs)]
        others = [self.writer.stage([side], fix.session_id) for side in sides]
        paths = [one.folder / one.names[0] for one in (*others, *staged)]
        fix.in_vault = not self.keeper.is_barred(fix.session_id, case.specimens, paths)
        if fix.in_vault:
            self.keeper.keep_originals(fix.session_id, (one.path for one in originals))
            keys = [self.keeper.keep_state(path) for path in paths]
            if logs:
                self.keeper.make_visible(keys[len(others)], paths[len(others)], logs[0].seen)
        for one in originals:
            with FileSource(one.path) as source:
                self.writer.set_aside(path := self.aside_path(case, one, one.file.name), frames.chunks(source))
            fix.set_aside.append(str(path))
        if fix.left_out:
            path = self.aside_path(case, originals[0], LEFT_OUT)
            self.writer.set_aside(path, text_of(logs[0].left_out))
            fix.set_aside.append(str(path))

    def _publish(self, case: Case, staged: list[Staged], leaving: list[Specimen], locks: ExitStack) -> None:
        if staged and not any(one.lies_in(staged[0].target) for one in case.specimens):
            locks.enter_context(self.writer.claiming(staged[0].target))
        written = [(one.target, one.names[0]) for one in staged]
        rest = [one for one in leaving if not any(one.lies_in(at) and one.file.name == name for at, name in written)]
        self.writer.exchange_logs(staged, [one.path for one in rest])


def _is_behind(rebuilt: Rebuilt, own: Specimen, ranked: list[Specimen]) -> bool:
    """Whether what is left of a migrated log ends before the log that it was made from."""
    older = max(one.summary.last_time for one in ranked if one.version < own.version)
    return bool(own.fault) and max((row.time for row in rebuilt.state), default=0) < older
