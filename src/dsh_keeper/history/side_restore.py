"""Restoring the files that change: documents, and the grouping and marks of the workspace list."""

from __future__ import annotations

from pathlib import Path, PurePosixPath

from dsh_keeper.dsh import layout
from dsh_keeper.dsh.documents import DocumentSet, conversation_set
from dsh_keeper.dsh.workspaces import WorkspaceList
from dsh_keeper.history.context import Context
from dsh_keeper.history.conversations import Conversation, History
from dsh_keeper.history.mapping import is_usable_here
from dsh_keeper.history.placing import Placement
from dsh_keeper.history.planning import Planner
from dsh_keeper.history.versions import Bases, Versions
from dsh_keeper.reports import KeeperError, Report, explained
from dsh_keeper.storage import disk
from dsh_keeper.vault.records import FileVersion, content_hash
from dsh_keeper.vault.vault import DamageError

_LISTS_CONSULTED = 50


def documents(
    ctx: Context, planner: Planner, present: list[Conversation], placed: list[Placement], report: Report
) -> int:
    """Returns how many files were written. Nothing is written where the workspace does not exist."""
    arrived = {one.session_id: one.cwd for one in placed if one.action in ("created", "relocated")}
    bases, written = Bases(ctx.device), 0
    for conversation in present:
        records = conversation.documents
        logs = planner.local.logs(conversation.id) if records else []
        cwd = arrived.get(conversation.id, logs[0].cwd if logs else None)
        if not records or not cwd or not is_usable_here(cwd) or not Path(cwd).is_dir():
            continue
        folder = conversation_set(Path(cwd), conversation.id, ctx.settings.guard)
        for name in sorted({record.path for record in records}):
            versions = Versions(conversation.key, name, records)
            try:
                files = _reconcile(folder, versions, bases, is_new_here=conversation.id in arrived)
                for target, version in files:
                    if not planner.options.dry_run:
                        folder.write(target, planner.history.vault.read(version))
                    if target != name:
                        text = f"has two versions of {name}. Yours stays; the other is {folder.path(target)}."
                        planner.note("DOCUMENT_CONFLICT", conversation, text)
                written += len(files)
            except (KeeperError, OSError) as caught:
                bases.set(versions, [])
                error = explained(caught)
                message = f"{name} of {conversation.id} is not restored: {error}"
                report.add(error.code, message, "error" if isinstance(error, DamageError) else "skip", conversation.id)
    if not planner.options.dry_run:
        bases.save()
    return written


def _reconcile(
    folder: DocumentSet, versions: Versions, bases: Bases, *, is_new_here: bool
) -> list[tuple[str, FileVersion]]:
    """The files to write. Local text is replaced only by a version that came from it."""
    name, heads, known = versions.path, versions.heads(), bases.of(versions)
    local = folder.read(name)
    if not heads or (local is None and known and not is_new_here):
        return []  # the user deleted it
    content = None if local is None else content_hash(local)
    is_edited = bool(known) and content not in (None, known[0].content)
    ours = next((head for head in heads if head.content == content), None)
    if ours is None and not is_edited:
        came_from_local = (h for h in heads if any(v.content == content for v in versions.ancestry([h]).values()))
        ours = heads[0] if local is None else next(came_from_local, None)
    files = [(name, ours)] if ours and ours.content != content else []
    main = [ours] if ours else known[:1]
    seen = versions.ancestry([*main, *known])
    others = [head for head in heads if head.id not in seen and not (ours and head.content == ours.content)]
    for other in others:
        path = PurePosixPath(name)
        beside = str(path.with_stem(f"{path.stem}.conflict-{other.content.hex()[:8]}"))
        files += [(beside, other)] if folder.read(beside) is None else []
    if main:
        bases.set(versions, [*main, *(one for one in (*known[1:], *others) if one in heads and one not in main)])
    return files


def workspace_list(ctx: Context, history: History, placed: list[Placement], report: Report) -> None:
    """Add to this home's list. A home that has none gets a stored one, unchanged if it fits as it is."""
    arrived = [one for one in placed if one.action != "fast-forwarded" and not one.conversation.origin.is_subagent]
    if not arrived:
        return
    path, own = layout.workspace_list(ctx.home), ctx.device.known_id
    versions = sorted(history.vault.catalogue.device_files, key=lambda v: (v.device == own, v.time), reverse=True)
    folders = {one.session_id: one.cwd for one in arrived}
    try:
        before = path.read_bytes() if path.exists() else None
        ours = WorkspaceList.parse(before) if before is not None else None
        if before is not None and ours is None:
            message = f"{path} has a shape that keeper does not know, so restored conversations may be ungrouped."
            report.add("WORKSPACES_UNKNOWN", message, "note")
            return
        unchanged, unplaced = ours.serialise() if ours else b"", dict(folders)
        for version in versions[:_LISTS_CONSULTED]:
            data = history.vault.read(version)
            theirs = WorkspaceList.parse(data)
            fits = theirs is None or all(map(is_usable_here, theirs.paths))
            if ours is None and fits and all(_is_as_it_was(one, version.device) for one in arrived):
                disk.save(path, data)
                return
            if theirs:
                ours = ours or theirs.emptied()
                listed = theirs.sessions
                ours.adopt(theirs, unplaced)
                if not (unplaced := {session: cwd for session, cwd in unplaced.items() if session not in listed}):
                    break
        if ours:
            ours.regroup(folders)
            if ours.serialise() != unchanged:
                disk.save(path, ours.serialise())
    except DamageError as error:
        report.add(error.code, f"The workspace list is not restored: {error}.", "error")


def _is_as_it_was(placement: Placement, device: str) -> bool:
    origin = placement.conversation.origin
    return placement.action == "created" and origin.device == device and origin.cwd == placement.cwd
