"""Where earlier calls may have left a shell that lasts between them, as in DSH's minimal preset and its terminals."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any, NamedTuple

from dsh_keeper.dsh.events import text_of
from dsh_keeper.guard.actions import action_of
from dsh_keeper.guard.shell.place import Place

_MOVES = re.compile(r"\b(?:cd|chdir|pushd|popd|sl|\w+-location)\b", re.IGNORECASE)
_RESET = "shell was reset"  # as the host ends a result after a time-out or an `exit`


class _Trail(NamedTuple):
    folders: list[str]
    moves: list[Mapping[str, Any]]
    """Calls since then. They are interpreted only when that shell is used again."""


class Trails:
    def __init__(self) -> None:
        self._trails: dict[str, _Trail] = {}

    def note(self, tool: str, arguments: Mapping[str, Any], cwd: str, ending: str) -> None:
        """A call has run, and its output ended so."""
        if not (shell := _lasting_shell(tool, arguments)):
            return
        if _RESET in ending:
            self._trails.pop(shell, None)
        elif any(_MOVES.search(text_of(value)) for value in arguments.values()):
            self._trails.setdefault(shell, _Trail([cwd], [])).moves.append(arguments)

    def folders(self, tool: str, arguments: Mapping[str, Any], place: Place) -> list[str]:
        """Where this call may start. A `cd` can fail, so these come beside the working directory, not in its place."""
        if not (trail := self._trails.get(_lasting_shell(tool, arguments))):
            return []
        for move in trail.moves:
            first, *others = trail.folders
            trail.folders[:] = action_of(tool, move, first, place, also_in=others).effects.cwds or trail.folders
        trail.moves.clear()
        return trail.folders


def _lasting_shell(tool: str, arguments: Mapping[str, Any]) -> str:
    if tool == "terminal_send":
        return f"terminal {text_of(arguments.get('sessionId'))}"
    # The tools that start a new shell for each call have the same names, and demand a description.
    return tool if tool in ("bash", "pwsh") and "description" not in arguments else ""
