"""Writing conversations from the vault into the home."""

from __future__ import annotations

import os
from collections.abc import Iterable
from itertools import groupby

from msgspec import field

from dsh_keeper.dsh import layout
from dsh_keeper.dsh.forks import FORK_PREFIX
from dsh_keeper.dsh.writer import HomeWriter
from dsh_keeper.history import forking, mapping, placing, plugin_health, side_restore
from dsh_keeper.history.branches import Branch
from dsh_keeper.history.context import Context
from dsh_keeper.history.conversations import Conversation, History
from dsh_keeper.history.gaps import gaps
from dsh_keeper.history.local import LocalHome
from dsh_keeper.history.placing import Outcome, Placement
from dsh_keeper.history.planning import Options, Planner, duplicate_id
from dsh_keeper.history.presence import Presence
from dsh_keeper.reports import Data, KeeperError, Report, Severity, explained
from dsh_keeper.vault.blobs import read_blob
from dsh_keeper.vault.records import Key
from dsh_keeper.vault.vault import DamageError
from dsh_keeper.wording import count

__all__ = ["Options", "RestoreReport", "restore"]


class Restored(Data):
    session_id: str
    cwd: str | None
    bytes: int


class RestoreReport(Report):
    home: str
    dry_run: bool
    created: list[Restored] = field(default_factory=list)
    fast_forwarded: list[Restored] = field(default_factory=list)
    relocated: list[Restored] = field(default_factory=list)
    forks: list[Restored] = field(default_factory=list)
    identical: list[str] = field(default_factory=list)
    refused: list[str] = field(default_factory=list)
    left_out: list[str] = field(default_factory=list)
    archived: int = 0  # branches that this home does not show
    attachments: list[str] = field(default_factory=list)
    documents: int = 0


def restore(ctx: Context, options: Options, history: History | None = None) -> RestoreReport:
    """`history` stands in for the context's, and then its gaps are the caller's to report."""
    report = RestoreReport(str(ctx.home), options.dry_run)
    if history is None:
        history = ctx.history()
        report.problems += (*ctx.notes, *gaps(ctx.keeper_dir, history.vault))
    with HomeWriter(ctx.home) as writer:
        job = _Restore(ctx, history, options, report, writer)
        job.run()
    if not options.dry_run:
        job.remember()
    return report


class _Restore:
    def __init__(self, ctx: Context, history: History, options: Options, report: RestoreReport, writer: HomeWriter):
        self.ctx, self.history, self.options, self.report, self.writer = ctx, history, options, report, writer
        self.planner = Planner(ctx, history, options, report.problems)
        self.presence = Presence(ctx.device)
        self.shown: dict[Key, list[Branch]] = {}
        self.conversations: dict[Key, Conversation] = {}
        self.refusals: dict[Key, KeeperError] = {}
        self.placed: list[Placement] = []
        self.attached: set[str] = set()

    def run(self) -> None:
        history, names, survey = self.history, self.options.sessions, self.planner.local.survey
        if not self.options.dry_run:  # or a wiped home that is refilled in part would look as if the rest were removed
            self.presence.observe(self.ctx.home, survey)
        chosen = history.with_subagents([history.find(name) for name in names]) if names else list(history)
        keys = self.options.keys
        chosen = [one for one in chosen if not one.is_forgotten and (keys is None or one.key in keys)]
        history.prepare(chosen)
        # Forks come last, because whether one is a duplicate depends on what the home shows of its parent.
        chosen.sort(key=lambda conversation: (forking.parent_key(conversation) is not None, conversation.key))
        placements: list[Placement] = []
        for _, namesakes in groupby(chosen, lambda conversation: conversation.id):
            placements += self._decide(list(namesakes))
        self._restore_attachments(placements)
        self._carry_out(placements)
        self._open_forks()
        self.report.attachments = sorted(self.attached)
        for key, refusal in self.refusals.items():
            self._refuse(self.conversations[key], refusal)
        present = [self.conversations[key] for key, branches in self.shown.items() if branches]
        self.report.documents = side_restore.documents(self.ctx, self.planner, present, self.placed, self.report)
        if not self.options.dry_run:
            side_restore.workspace_list(self.ctx, history, self.placed, self.report)
        self._hint_at_missing_folders()

    def remember(self) -> None:
        ctx = self.ctx
        if self.options.maps:
            ctx.device.remember(maps=self.planner.maps)
        if self.placed:
            self.presence.add((layout.session_folder(p.session_id), layout.project_folder(p.cwd)) for p in self.placed)
            plugin_health.announce(ctx.keeper_dir, ctx.home, (p.session_id for p in self.placed if not p.is_optional))

    def _decide(self, namesakes: list[Conversation]) -> list[Placement]:
        """A home has room for one conversation of each id: the one that is there, else its own, else the latest."""
        placements: list[Placement] = []
        namesakes.sort(key=lambda c: (c.owner == self.planner.device, c.key[1]), reverse=True)
        for conversation in namesakes:
            if self._is_left_out(conversation):
                self.report.left_out.append(conversation.id)
                continue
            if self._is_shown_already(conversation):
                continue
            key = conversation.key
            self.conversations[key], self.shown[key] = conversation, []
            try:
                if any(placement.action == "created" for placement in placements):
                    raise duplicate_id()
                placement, self.shown[key], refusal = self.planner.decide(conversation)
            except (KeeperError, OSError) as error:
                placement, refusal = None, explained(error)
            if refusal:
                self.refusals[key] = refusal
            if placement:
                placements.append(placement)
            elif not refusal:
                self.report.identical.append(conversation.id)
        return placements

    def _is_left_out(self, conversation: Conversation) -> bool:
        folder, excluded = layout.session_folder(conversation.id), self.ctx.settings.exclude_projects
        if self.options.syncing and excluded:
            folders = (self.planner.folder_for(conversation), *(header.cwd for header in conversation.headers))
            if any(mapping.is_within(cwd, excluded) for cwd in folders):
                return True
        return self.options.syncing and self.presence.was_removed(folder) and folder not in self.planner.local.folders

    def _is_shown_already(self, conversation: Conversation) -> bool:
        parent = forking.parent_key(conversation)
        if not parent or self.options.sessions or self.planner.local.logs(conversation.id):
            return False
        try:
            return parent in self.shown and forking.is_copy_of(conversation, self.shown[parent])
        except DamageError:
            return False

    def _restore_attachments(self, placements: list[Placement]) -> None:
        writing = {placement.conversation.key for placement in placements}
        for key, branches in self.shown.items():
            for branch in branches:
                self._attach(self.conversations[key], branch, is_news=key in writing)

    def _attach(self, conversation: Conversation, branch: Branch, *, is_news: bool) -> None:
        vault, session, references = self.history.vault, conversation.id, conversation.summary_of(branch).references
        for reference, path in placing.lacking_paths(self.ctx.home, references):
            try:
                if not vault.catalogue.blob(reference.sha256):
                    if not is_news:
                        continue
                    raise KeeperError("ATTACHMENT_MISSING", "the vault lacks it. Run `keeper attachments` where it is")
                if not self.options.dry_run:
                    self.writer.add_attachment(path, read_blob(vault, reference.sha256))
            except (KeeperError, OSError) as error:
                self._report(session, explained(error), f"attachment {reference.sha256[:12]} of {session}")
            else:
                self.attached.add(reference.sha256)

    def _carry_out(self, placements: list[Placement]) -> None:
        moving = [layout.session_folder(one.session_id) for one in placements if one.action == "relocated"]
        if moving and not self.options.dry_run:
            self.presence.overlook(moving)
        outcomes = placing.place_all(self.ctx, self.writer, self.planner.local, placements)
        with self.ctx.progress("Restoring", sum(placement.size for placement in placements)) as advance:
            for outcome in map(Outcome, placements) if self.options.dry_run else outcomes:
                self._record(outcome)
                advance(outcome.placement.size)

    def _record(self, outcome: Outcome) -> None:
        report, placement, conversation = self.report, outcome.placement, outcome.placement.conversation
        if not outcome.refusal:
            lists = {"created": report.created, "relocated": report.relocated, "forked": report.forks}
            restored = Restored(placement.session_id, placement.cwd, placement.size)
            lists.get(placement.action, report.fast_forwarded).append(restored)
            report.problems += [outcome.damage] if outcome.damage else []
            self.placed.append(placement)
            if placement.action == "created":
                self._mention_damage(conversation)
        elif placement.is_optional:
            report.identical.append(placement.session_id)
        else:
            report.refused.append(placement.session_id)
            self._report(placement.session_id, outcome.refusal)
            if placement.action == "created":
                self.shown[conversation.key] = []

    def _mention_damage(self, conversation: Conversation) -> None:
        if fault := conversation.summary.fault:
            text = f"was damaged before its first capture ({fault.reason}). `keeper doctor --fix` mends it."
            self.planner.note("RESTORED_DAMAGED", conversation, text)
        for branch in conversation.archived:
            if branch.fault:
                text = f"is restored without a damaged state ({branch.fault.reason}): `extract --branch {branch.id}`."
                self.planner.note("DAMAGED_BRANCH", conversation, text)

    def _open_forks(self) -> None:
        hidden = {key: forking.hidden_branches(self.conversations[key], shown) for key, shown in self.shown.items()}
        reachable = ("DIVERGED", "DUPLICATE_ID", "WOULD_HIDE_LOCAL_WORK")
        hidden = {
            key: branches
            for key, branches in hidden.items()
            if branches and (self.shown[key] or (key in self.refusals and self.refusals[key].code in reachable))
        }
        if hidden and self.placed:
            self.planner.local = LocalHome(self.ctx, self.history)
        placements: list[Placement] = []
        for key, branches in hidden.items():
            try:
                placements += self._forks_of(self.conversations[key], branches)
            except (KeeperError, OSError) as error:
                self._report(key[0], explained(error), f"a branch of {key[0]}")
        self._carry_out(placements)

    def _forks_of(self, conversation: Conversation, branches: list[Branch]) -> Iterable[Placement]:
        options, unopened = self.options, 0
        for branch, log, is_behind in forking.existing_forks(self.planner.local, branches):
            is_wanted = options.forks and branch.id.startswith(options.branch or "")
            was_removed = options.syncing and self.presence.was_removed(FORK_PREFIX + branch.id)
            if is_behind or (not log and is_wanted and not was_removed):
                yield forking.fork_placement(self.planner, conversation, branch, log)
                self._attach(conversation, branch, is_news=True)
            elif not log and not was_removed:
                unopened += 1
        self.report.archived += unopened
        refusal = self.refusals.get(conversation.key)
        if unopened and not refusal:
            text = f"has {count(unopened, 'other branch', 'other branches')}. `keeper restore --forks` opens them."
            self.planner.note("OTHER_BRANCHES", conversation, text)
        elif not unopened and refusal and self._is_about_branches(conversation.key, refusal):
            del self.refusals[conversation.key]  # the home now shows everything

    def _is_about_branches(self, key: Key, refusal: KeeperError) -> bool:
        if refusal.code == "DIVERGED":
            return bool(self.shown[key])  # else the home's own side is not in the vault yet
        return refusal.code in ("DUPLICATE_ID", "WOULD_HIDE_LOCAL_WORK")

    def _refuse(self, conversation: Conversation, refusal: KeeperError) -> None:
        is_routine = self.options.syncing or forking.parent_key(conversation) is not None
        if refusal.code == "LOCAL_AHEAD" and is_routine:
            return
        self.report.refused.append(conversation.id)
        is_beyond_help = refusal.code == "DIVERGED" and conversation.origin.is_subagent and self.shown[conversation.key]
        self._report(conversation.id, refusal, severity="note" if is_beyond_help else "skip")

    def _report(self, session: str, error: KeeperError, subject: str = "", severity: Severity = "skip") -> None:
        is_failure = isinstance(error, DamageError) or error.code in ("DISK_FULL", "IO_ERROR")
        message = f"{subject or session} is not restored: {str(error).rstrip('.')}."
        self.report.add(error.code, message, "error" if is_failure else severity, session)

    def _hint_at_missing_folders(self) -> None:
        for cwd in sorted({one.cwd for one in self.placed if one.cwd and one.action != "fast-forwarded"}):
            if not os.path.isdir(cwd):
                message = f"{cwd} does not exist here. To continue its conversations, create it or add "
                self.report.add("FOLDER_MISSING", message + mapping.suggestion(cwd), "note")
