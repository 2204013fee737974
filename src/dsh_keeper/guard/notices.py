"""The two standing notices: the objective anchor and the reminder of the documents.

Each joins the conversation as a new message, and only when the model has no current one in view. Nothing that was
sent before changes, so the prompt cache survives, and user text stays out of the system prompt and its templates.
"""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple
from zlib import crc32

from dsh_keeper.guard.documents import own_set
from dsh_keeper.guard.state import State
from dsh_keeper.settings.guard import GuardSettings


class Notice(NamedTuple):
    rule: str
    title: str
    text: str
    key: str
    """Equal for notices that say the same."""


def due(state: State, arriving: Sequence[Any], settings: GuardSettings) -> list[Notice]:
    """The notices to add to the next step, after the messages that are `arriving` with it."""
    ordered = [
        (settings.order, _reminder(state, settings)),
        (settings.anchor.order, _anchor(state, arriving, settings)),
    ]
    return [notice for _, notice in sorted(ordered, key=lambda entry: entry[0]) if notice]


def _anchor(state: State, arriving: Sequence[Any], settings: GuardSettings) -> Notice | None:
    anchor, objective = settings.anchor, state.objective_after(arriving)
    if not anchor.enabled or (state.is_child and not anchor.in_subagents) or not (objective or state.pin):
        return None
    title, intro, priorities = (
        (anchor.child_title, anchor.child_intro, anchor.child_priorities)
        if state.is_child
        else (anchor.title, anchor.intro, anchor.priorities)
    )
    lines = []
    for label, text in (("The user's pinned goal:", state.pin), (intro, objective)):
        if text:
            clipped = text if len(text) <= anchor.max_chars else text[: anchor.max_chars] + "… [clipped]"
            lines += [label, *(f"> {line}" for line in clipped.splitlines())]
    notice = _notice("anchor", title, [*lines, priorities])
    return None if _is_standing(notice, state) else notice


def _reminder(state: State, settings: GuardSettings) -> Notice | None:
    reaches = not state.is_child or settings.in_subagents or settings.include_subagents
    if not (reaches and settings.docs and state.root_workspace):
        return None
    if state.step and "documents" in state.standing:  # within a turn the model knows what it has written
        return None
    documents = own_set(state, settings)
    present = documents.existing()
    if settings.only_when_present and not present:
        return None
    folder = documents.folder
    if Path(state.cwd) == documents.workspace:
        folder = folder.relative_to(documents.workspace)
    absent = [name for name in documents.names if name not in present]
    lines = [settings.intro, f"Folder: {folder.as_posix()}/"]
    lines += [f"Read before you act: {', '.join(present)}"] if present else []
    lines += [f"Create there when useful: {', '.join(absent)}"] if absent else []
    notice = _notice("documents", settings.title, lines, "read:" if present else "")
    if present and (news := _news(state, max((documents.folder / name).stat().st_mtime for name in present), settings)):
        return notice._replace(text=f"{notice.text}\n{news}")
    return None if _is_standing(notice, state) else notice


def _news(state: State, modified: float, settings: GuardSettings) -> str:
    """A reason to speak of documents that the model already knows of."""
    started, ended, steps = state.last_turn
    if state.compacted:
        return "Context was just compacted: reread them."
    if state.step == 0 and 0 < ended < int(modified * 1000):
        return "Edited since your last turn: reread them."
    if state.step == 0 and 0 < settings.nudge.after_steps <= steps and modified * 1000 < started:
        return "A long turn left them untouched: update them."
    return ""


def _notice(rule: str, title: str, lines: list[str], prefix: str = "") -> Notice:
    text = "\n".join(filter(None, [title and f"## {title}", *lines]))
    return Notice(rule, title, text, f"{prefix}{crc32(text.encode()):08x}")


def _is_standing(notice: Notice, state: State) -> bool:
    return state.standing.get(notice.rule, (0, ""))[1] == notice.key
