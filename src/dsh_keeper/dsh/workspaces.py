"""`storages/workspace.json`: how the host groups conversations, and which are pinned or archived."""

from __future__ import annotations

import json
import os
from typing import Any

from dsh_keeper.dsh.events import field

_MARKS = ("pinnedSessionIds", "archivedSessionIds")


class WorkspaceList:
    def __init__(self, document: dict[str, Any]) -> None:
        self._document = document
        self._state: dict[str, Any] = document["global"]
        self._table: dict[str, dict[str, Any]] = document["tables"]["workspaces"]

    @classmethod
    def parse(cls, data: bytes) -> WorkspaceList | None:
        """None if it has a shape that we do not know."""
        try:
            document = json.loads(data)
        except (ValueError, RecursionError):
            return None
        state, table = field(document, "global"), field(document, "tables", "workspaces")
        if not isinstance(table, dict) or not isinstance(state, dict) or "workspaceIds" not in state:
            return None
        lists = [state.get(name, []) for name in ("workspaceIds", *_MARKS)]
        lists += (field(row, "sessionIds") for row in table.values())
        texts = [field(row, "path") for row in table.values()]
        if all(isinstance(one, list) for one in lists) and all(isinstance(x, str) for y in (texts, *lists) for x in y):
            return cls(document)
        return None

    def serialise(self) -> bytes:
        return json.dumps(self._document, indent=2, ensure_ascii=False).encode(errors="backslashreplace") + b"\n"

    def emptied(self) -> WorkspaceList:
        state = {**self._state, "workspaceIds": [], **{name: [] for name in _MARKS if name in self._state}}
        return WorkspaceList({**self._document, "global": state, "tables": {"workspaces": {}}})

    @property
    def paths(self) -> list[str]:
        return [row["path"] for row in self._table.values()]

    @property
    def sessions(self) -> set[str]:
        marked = (session for name in _MARKS for session in self._state.get(name, ()))
        return {*marked, *(session for row in self._table.values() for session in row["sessionIds"])}

    def adopt(self, other: WorkspaceList, folders: dict[str, str | None]) -> None:
        """Take the marks and workspace titles that `other` has for these sessions, which now work in these folders."""
        for name in _MARKS:
            known = set(self._state.get(name, ()))
            if more := [one for one in other._state.get(name, ()) if one in folders and one not in known]:
                self._state.setdefault(name, []).extend(more)
        for workspace_id, row in other._table.items():
            cwd = next((folders[session] for session in row["sessionIds"] if session in folders), None)
            if cwd and os.path.isdir(cwd) and workspace_id not in self._table:
                path = os.path.realpath(cwd)
                if path not in self.paths:
                    self._table[workspace_id] = {**row, "path": path, "sessionIds": []}
                    self._state["workspaceIds"].append(workspace_id)

    def regroup(self, folders: dict[str, str | None]) -> None:
        """Have the host put these sessions under their folders at its next start. It keeps titles and marks."""
        wanted = {session: os.path.realpath(cwd) for session, cwd in folders.items() if cwd and os.path.isdir(cwd)}
        for row in self._table.values():
            row["sessionIds"] = [one for one in row["sessionIds"] if wanted.get(one, row["path"]) == row["path"]]
        if wanted.keys() - {session for row in self._table.values() for session in row["sessionIds"]}:
            self._state["initialized"] = False
