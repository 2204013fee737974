"""Which conversations this home has held, to tell one that the user removed from one that never arrived."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path

from msgspec import Struct

from dsh_keeper.dsh import layout
from dsh_keeper.history.device import Device, read_state, write_state
from dsh_keeper.history.survey import Survey


class _Presence(Struct):
    held: dict[str, str] = {}  # session folder: project folder
    removed: set[str] = set()


class Presence:
    def __init__(self, device: Device) -> None:
        self._path = device.folder / "presence.json"
        self._state = read_state(self._path, _Presence)

    def was_removed(self, session_folder: str) -> bool:
        return session_folder in self._state.removed

    def observe(self, home: Path, survey: Survey) -> None:
        """Compare a full listing with the last one. If everything went at once, the home was wiped."""
        present = {file.folder: file.project for file in survey.files}
        if survey.unlisted:
            return
        held, removed = self._state.held, self._state.removed
        gone = held.keys() - present.keys()
        emptied = bool(held) and len(gone) == len(held)
        projects_stand = any((layout.sessions(home) / project).is_dir() for project in set(held.values()))
        if not layout.sessions(home).is_dir() or (emptied and (len(held) > 1 or not projects_stand)):
            self._save(present, set())
        else:
            self._save(present, (removed | gone) - present.keys())

    def add(self, placed: Iterable[tuple[str, str]]) -> None:
        held = {**self._state.held, **dict(placed)}
        self._save(held, self._state.removed - held.keys())

    def overlook(self, session_folders: Iterable[str]) -> None:
        """These are about to move. If that is interrupted, their absence must not count as a removal."""
        moving = set(session_folders)
        self._save({name: one for name, one in self._state.held.items() if name not in moving}, self._state.removed)

    def _save(self, held: dict[str, str], removed: set[str]) -> None:
        state = _Presence({name: project for name, project in held.items() if f"{name}{project}".isascii()}, removed)
        if state != self._state:
            self._state = state
            write_state(self._path, state, durable=False)
