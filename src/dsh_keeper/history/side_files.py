"""Capturing the files that change: each conversation's documents, and this device's workspace list."""

from __future__ import annotations

import os
from functools import cache
from pathlib import Path

from dsh_keeper.dsh import documents, layout
from dsh_keeper.history.context import Context
from dsh_keeper.history.conversations import History
from dsh_keeper.history.mapping import is_usable_here
from dsh_keeper.history.versions import Bases, Versions
from dsh_keeper.reports import KeeperError, Report
from dsh_keeper.vault.records import MAX_PIECE_BYTES, Key
from dsh_keeper.vault.writer import Writer


def workspace_versions(history: History, device: str) -> Versions:
    return Versions(None, f"workspaces/{device}", history.vault.catalogue.device_files)


def capture(
    ctx: Context, history: History, writer: Writer | None, bases: Bases, places: dict[Key, str | None], report: Report
) -> int:
    """Store new versions, and return how many documents changed."""
    guard, changed = ctx.settings.guard, 0

    @cache
    def has_documents(cwd: str) -> bool:
        return is_usable_here(cwd) and os.path.isdir(os.path.join(cwd, guard.docs_dir))

    for key, cwd in places.items():
        if cwd is None or not has_documents(cwd):
            continue
        conversation, folder = history.get(key), documents.conversation_set(Path(cwd), key[0], guard)
        for name in folder.existing():
            try:
                data = folder.read(name)
            except (KeeperError, OSError) as error:
                report.add("DOCUMENT_NOT_CAPTURED", f"{key[0]}: {name} is not captured: {error}", "skip", key[0])
                continue
            if data is not None:
                changed += bases.capture(
                    writer, Versions(key, name, conversation.documents if conversation else ()), data
                )
    if writer:
        _capture_workspaces(ctx, history, writer, bases, report)
    return changed


def _capture_workspaces(ctx: Context, history: History, writer: Writer, bases: Bases, report: Report) -> None:
    path = layout.workspace_list(ctx.home)
    try:
        with path.open("rb") as file:
            data = file.read(min(os.fstat(file.fileno()).st_size, MAX_PIECE_BYTES) + 1)
    except FileNotFoundError:
        return
    except OSError as error:
        report.add("READ_FAILED", f"{path} cannot be read ({error.strerror}), so it is not captured.")
        return
    if len(data) > MAX_PIECE_BYTES:
        report.add("READ_FAILED", f"{path} is larger than 8 MiB, so it is not captured.")
    else:
        bases.capture(writer, workspace_versions(history, writer.device), data)
