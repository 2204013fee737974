"""How each conversation of the vault stands in this home."""

from __future__ import annotations

from functools import cached_property
from typing import Literal, NamedTuple

from dsh_keeper.dsh import layout
from dsh_keeper.dsh.frames import FileSource, LogError
from dsh_keeper.dsh.layout import LogFile
from dsh_keeper.history.branches import Branch
from dsh_keeper.history.compare import part
from dsh_keeper.history.context import Context
from dsh_keeper.history.conversations import Conversation, History
from dsh_keeper.history.survey import Stamp, Survey, open_log, stamp
from dsh_keeper.vault.records import Key
from dsh_keeper.vault.tree import Lineage
from dsh_keeper.vault.vault import DamageError

State = Literal["absent", "identical", "behind", "ahead", "different"]


class LocalLog(NamedTuple):
    """A file in the home. Without a key its header cannot be read."""

    file: LogFile
    stamp: Stamp | None
    key: Key | None
    cwd: str | None
    lineage: bytes = b""  # known if it is captured and unchanged


class Relation(NamedTuple):
    """Idle tails make no difference to the state. `lacks_idle_tail`: appending would make the bytes equal."""

    state: State
    lacks_idle_tail: bool = False


class LocalHome:
    def __init__(self, ctx: Context, history: History) -> None:
        self.survey = Survey(ctx, history)

    @cached_property
    def folders(self) -> dict[str, list[LogFile]]:
        """Logs by session folder, in whichever project."""
        found: dict[str, list[LogFile]] = {}
        for file in self.survey.files:
            found.setdefault(layout.without_lone_surrogates(file.folder), []).append(file)
        return found

    def logs(self, session_id: str) -> list[LocalLog]:
        """Every log under this id, which may belong to another conversation of the same name."""
        return [self._identify(file) for file in self.folders.get(layout.session_folder(session_id), ())]

    def relation(self, log: LocalLog, lineage: Lineage) -> Relation:
        if log.lineage == lineage.id:
            return Relation("identical")
        with FileSource(log.file.path) as source:
            opened = open_log(log.file, source)
            if opened is None:
                return Relation("different")
            parting = part(lineage, opened.body, opened.header.compressed)
        if parting.theirs.is_idle and parting.ours.is_idle:
            return Relation("identical", parting.shared < len(lineage) and not parting.theirs.first_frame)
        return Relation("behind" if parting.theirs.is_idle else "ahead" if parting.ours.is_idle else "different")

    def followed(self, log: LocalLog, conversation: Conversation) -> tuple[Branch | None, Relation]:
        """The branch that a log is on: the visible one if it can be, else an archived one."""
        for branch in conversation.branches_of(log.file.name):
            if branch.kind in ("visible", "archived"):
                relation = self.relation(log, branch.lineage)
                if relation.state != "different":
                    return branch, relation
        return None, Relation("different")

    def state(self, conversation: Conversation) -> State:
        """Compared with the visible branch."""
        logs, visible = self.logs(conversation.id), conversation.visible
        if not logs:
            return "absent"
        if visible is None or any(log.key != conversation.key for log in logs):
            return "different"
        newest = max(logs, key=lambda log: layout.generation(log.file.name))
        if newest.file.name != visible.stream:
            gap = layout.generation(newest.file.name) - layout.generation(visible.stream)
            return "ahead" if gap > 0 else "behind" if gap < 0 else "different"
        try:
            return self.relation(newest, visible.lineage).state
        except (OSError, LogError, DamageError):
            return "different"

    def _identify(self, file: LogFile) -> LocalLog:
        try:
            if known := self.survey.unchanged(file):
                return LocalLog(file, known.stamp, known.key, known.cwd, known.lineage)
            with FileSource(file.path) as source:
                if log := open_log(file, source):
                    return LocalLog(file, stamp(source.stat), log.key, log.header.cwd)
        except (OSError, LogError):
            pass
        return LocalLog(file, None, None, None)
