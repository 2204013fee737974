"""Deciding what restore does with one conversation. Nothing is written here."""

from __future__ import annotations

import os
from collections.abc import Collection
from functools import cache, cached_property
from typing import NamedTuple

from dsh_keeper.dsh import layout
from dsh_keeper.dsh.frames import FileSource
from dsh_keeper.dsh.header import Header
from dsh_keeper.dsh.writer import checked_header
from dsh_keeper.history import mapping
from dsh_keeper.history.branches import Branch
from dsh_keeper.history.context import Context
from dsh_keeper.history.conversations import Conversation, History
from dsh_keeper.history.generations import contains_last_turn
from dsh_keeper.history.local import LocalHome, LocalLog
from dsh_keeper.history.mapping import Mapping
from dsh_keeper.history.placing import Action, Placement, Wanted
from dsh_keeper.history.preflight import Preflight
from dsh_keeper.history.survey import open_log
from dsh_keeper.reports import KeeperError, Problem
from dsh_keeper.vault.records import Key


class Options(NamedTuple):
    sessions: Collection[str] = ()  # ids, prefixes or titles; all if empty
    keys: Collection[Key] | None = None  # only these
    dry_run: bool = False
    maps: Collection[Mapping] = ()
    forks: bool = False
    branch: str | None = None  # with `forks` and one session: only this branch
    preflight: bool = True
    host_version: str | None = None
    syncing: bool = False  # leave out what the user removed or excluded


class Decision(NamedTuple):
    placement: Placement | None
    shown: list[Branch]  # the branches that the home shows once that is done
    refusal: KeeperError | None = None


class Planner:
    def __init__(self, ctx: Context, history: History, options: Options, notes: list[Problem]) -> None:
        self.history, self.options, self.notes = history, options, notes
        self.local = LocalHome(ctx, history)
        self.device = ctx.device.known_id
        self.maps = mapping.merged(ctx.device.profile().maps, options.maps)
        self._preflight = Preflight(ctx, self.local, options.host_version)
        self._is_folder = cache(os.path.isdir)

    @cached_property
    def compressed(self) -> bool:
        """A home has compressed or plain logs, never both. An empty one gets the kind that it had, or the commoner."""
        names = [file.name for file in self.local.survey.files]
        if not names:
            sessions = self.options.sessions
            headers = [h for c in (map(self.history.find, sessions) if sessions else self.history) for h in c.headers]
            names = [h.stream for h in headers if h.device == self.device] or [h.stream for h in headers]
        return 2 * sum(map(layout.is_compressed, names)) >= len(names)

    def decide(self, conversation: Conversation) -> Decision:
        """Raises KeeperError if nothing can be done."""
        logs = self.local.logs(conversation.id)
        if any(log.key is None for log in logs):
            raise KeeperError("LOCAL_UNREADABLE", "its log in this home cannot be read. Run `keeper doctor --fix`")
        if any(log.key != conversation.key for log in logs):
            raise duplicate_id()
        if len({log.file.project for log in logs}) > 1:
            raise KeeperError("DUPLICATE_ID", "this home has it under two projects. Run `keeper doctor --fix`")
        return self._update(conversation, logs) if logs else self._create(conversation)

    def folder_for(self, conversation: Conversation) -> str | None:
        """Where a conversation works on this machine."""
        own = conversation.header(conversation.streams[0], self.device)
        known = [header.cwd for header in conversation.headers]
        if own and own.device == self.device and own.cwd and self._is_folder(own.cwd):
            return self._mapped(known, self.options.maps) or own.cwd
        return self._mapped(known, self.maps) or self._beside_parent(conversation) or (own or conversation.origin).cwd

    def header(self, conversation: Conversation, stream: str, cwd: str | None) -> bytes:
        record = conversation.header(stream, self.device)
        assert record is not None
        return record.frame if record.cwd == cwd else _moved(checked_header(stream, record.frame), cwd)

    def admit(self, conversation: Conversation, branch: Branch, cwd: str | None) -> None:
        """Raises if this home cannot take a branch."""
        if layout.is_compressed(branch.stream) != self.compressed:
            kinds = ("plain", "compressed") if self.compressed else ("compressed", "plain")
            reason = f"its log is {kinds[0]} and this home's are {kinds[1]}; a mixture disables DSH. Use another --home"
            raise KeeperError("MIXED_COMPRESSION", reason)
        if cwd and not mapping.is_usable_here(cwd):
            raise KeeperError("NEEDS_MAP", f"its folder {cwd} cannot be used here. Add {mapping.suggestion(cwd)}")
        if self.options.preflight:
            verdict = self._preflight.verdict(conversation, branch)
            if verdict.opens is False:
                raise KeeperError(verdict.code, f"{verdict.reason}. --force restores it anyway")
            if verdict.reason:
                self.note(verdict.code, conversation, f"may not open: {verdict.reason}.")

    def note(self, code: str, conversation: Conversation, text: str) -> None:
        self.notes.append(Problem(code, f"{conversation.id} {text}", "note", conversation.id))

    def _create(self, conversation: Conversation) -> Decision:
        visible = list(filter(None, map(conversation.visible_in, conversation.streams)))
        if not visible:
            raise KeeperError("INCOMPLETE", "its beginning is not in the vault. Run `keeper verify`")
        visible = [branch for branch in visible if layout.is_compressed(branch.stream) == self.compressed] or visible
        cwd = self.folder_for(conversation)
        self.admit(conversation, visible[0], cwd)
        logs = [Wanted(b.stream, self.header(conversation, b.stream, cwd), b.lineage) for b in visible]
        return Decision(Placement("created", conversation.id, conversation, cwd, logs, []), visible[:1])

    def _update(self, conversation: Conversation, existing: list[LocalLog]) -> Decision:
        by_name, cwd = {log.file.name: log for log in existing}, existing[0].cwd
        newest = max(existing, key=lambda log: layout.generation(log.file.name))
        bodies: dict[str, Branch] = {}
        shown: list[Branch] = []
        refusal, is_needed = None, False
        for stream in conversation.streams:
            log, visible = by_name.get(stream), conversation.visible_in(stream)
            is_current = layout.generation(stream) >= layout.generation(newest.file.name)
            if log:
                branch, relation = self.local.followed(log, conversation)
                if branch and (relation.state == "behind" or relation.lacks_idle_tail):
                    bodies[stream], is_needed = branch, is_needed or relation.state == "behind"
                if is_current:
                    shown += [branch] if branch and not shown else []
                    refusal = refusal or _why_not(branch, relation.state)
            elif visible and layout.is_compressed(stream) == self.compressed:
                if is_current and not self._carries(visible, newest):
                    reason = "a newer log format would hide turns that only this home has. `restore --forks` opens it"
                    refusal = refusal or KeeperError("WOULD_HIDE_LOCAL_WORK", reason)
                    continue
                bodies[stream], is_needed = visible, True
                shown += [visible] if is_current and not shown else []
        # A remembered mapping moves only what has no folder here: the user may have put the rest where it is.
        remembered = None if cwd and self._is_folder(cwd) else self._mapped([cwd], self.maps)
        target = self._mapped([*(h.cwd for h in conversation.headers), cwd], self.options.maps) or remembered or cwd
        if shown and shown[0].stream in bodies and is_needed:
            self.admit(conversation, bodies[shown[0].stream], target)
        logs = []
        for name in sorted(bodies.keys() | (by_name.keys() if target != cwd else set())):
            header = _local_header(by_name[name], target) if name in by_name else None
            body = bodies[name].lineage if name in bodies else None
            logs.append(Wanted(name, header or self.header(conversation, name, target), body))
        action: Action = "relocated" if target != cwd else "fast-forwarded"
        is_optional = target == cwd and not is_needed
        placement = Placement(action, conversation.id, conversation, target, logs, existing, is_optional)
        return Decision(placement if logs else None, shown, refusal)

    def _beside_parent(self, child: Conversation) -> str | None:
        """A subagent or fork that began in another machine's copy of a conversation joins the copy here."""
        for log in self.local.logs(child.origin.parent_session) if child.origin.parent_session else ():
            parent = self.history.get(log.key) if log.key else None
            if parent and any(header.cwd == child.origin.cwd for header in parent.headers):
                return log.cwd
        return None

    def _mapped(self, folders: list[str | None], maps: Collection[Mapping]) -> str | None:
        return next(filter(None, (mapping.mapped(folder, maps) for folder in folders)), None) if maps else None

    def _carries(self, newer: Branch, older: LocalLog) -> bool:
        with FileSource(older.file.path) as source:
            log = open_log(older.file, source)
            return bool(log) and contains_last_turn(newer.lineage.buffered(), newer.stream, source, older.file.name)


def duplicate_id() -> KeeperError:
    return KeeperError("DUPLICATE_ID", "another conversation has its id here. `keeper restore --forks` opens it too")


def _why_not(branch: Branch | None, state: str) -> KeeperError | None:
    if branch is None:
        reason = "this home's log differs from the vault's. Run `keeper snapshot`, or `keeper doctor` if it is damaged"
        return KeeperError("DIVERGED", reason)
    if branch.kind != "visible":
        return KeeperError("DIVERGED", "this home continued it differently. `keeper restore --forks` opens both")
    if state == "ahead":
        return KeeperError("LOCAL_AHEAD", "this home has newer turns than the vault. Run `keeper snapshot`")
    return None


def _moved(header: Header, cwd: str | None) -> bytes:
    return header.frame if header.cwd == cwd else header.changed(cwd=cwd).frame


def _local_header(log: LocalLog, cwd: str | None) -> bytes | None:
    with FileSource(log.file.path) as source:
        opened = open_log(log.file, source)
        return _moved(opened.header, cwd) if opened else None
