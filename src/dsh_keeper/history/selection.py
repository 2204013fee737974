"""Choosing conversations by project, device and date."""

from __future__ import annotations

import os
import re
from datetime import datetime, timedelta
from typing import NamedTuple

from dsh_keeper.history.conversations import Conversation, History
from dsh_keeper.history.mapping import is_within, parse_folder
from dsh_keeper.reports import UsageError

_UNITS = {"h": timedelta(hours=1), "d": timedelta(days=1), "w": timedelta(weeks=1)}


class Filters(NamedTuple):
    """As the user typed them. An empty one lets everything pass."""

    project: str = ""  # a folder, or a part of a folder's path
    device: str = ""  # a name or the start of an id: of the device where the conversation began
    since: str = ""  # of the last activity: a date, a date and time, or an age such as `7d`
    until: str = ""


def select(history: History, filters: Filters) -> list[Conversation]:
    since, until = _time(filters.since, 0), _time(filters.until, 2**53, day_ends=True)
    chosen = list(history)
    if filters.device:
        devices = _devices(history, {conversation.owner for conversation in chosen}, filters.device)
        chosen = [conversation for conversation in chosen if conversation.owner in devices]
    if filters.project:
        chosen = [conversation for conversation in chosen if _is_in_project(conversation, filters.project)]
    if filters.since or filters.until:
        history.prepare(chosen)
        chosen = [conversation for conversation in chosen if since <= last_activity(conversation) <= until]
    return chosen


def last_activity(conversation: Conversation) -> int:
    return conversation.summary.last_time or conversation.key[1]


def _devices(history: History, known: set[str], name: str) -> set[str]:
    found = {device for device in known if history.device_name(device).casefold() == name.casefold()}
    found = found or {device for device in known if device.startswith(name)}
    if known and not found:
        names = ", ".join(sorted({history.device_name(device) for device in known}))
        raise UsageError("UNKNOWN_DEVICE", f"No conversation began on a device called {name!r}. Choose from: {names}.")
    return found


def _is_in_project(conversation: Conversation, project: str) -> bool:
    """Each device may have had the conversation in another folder."""
    folders = {header.cwd for header in conversation.headers if header.cwd}
    if re.match(r"~|\.\.?($|[\\/])", project):
        project = os.path.abspath(os.path.expanduser(project))
    if parse_folder(project).is_absolute():
        return any(is_within(folder, [project]) for folder in folders)
    return any(_folded(project).rstrip("/") in _folded(folder) for folder in folders)


def _folded(path: str) -> str:
    return path.casefold().replace("\\", "/")


def _time(text: str, default: int, *, day_ends: bool = False) -> int:
    """In local time, unless it has an offset."""
    if not text:
        return default
    try:
        if age := re.fullmatch(r"([0-9]{1,5})([hdw])", text):
            when = datetime.now() - int(age[1]) * _UNITS[age[2]]
        else:
            when = datetime.fromisoformat(text)
            if day_ends and len(text) <= len("2027-01-31"):
                when += timedelta(days=1, milliseconds=-1)
        return round(when.timestamp() * 1000)
    except (ValueError, OverflowError, OSError):
        message = f"{text!r} is no date. Write 2027-01-31, 2027-01-31T18:00, or an age such as 12h, 7d or 4w."
        raise UsageError("BAD_DATE", message) from None
