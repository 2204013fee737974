"""What a tool call would do."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

from msgspec.structs import replace

from dsh_keeper.dsh.events import text_of
from dsh_keeper.guard.shell.allowing import is_allowed
from dsh_keeper.guard.shell.analysis import analyse
from dsh_keeper.guard.shell.effects import Effects, Shell
from dsh_keeper.guard.shell.place import Place
from dsh_keeper.guard.shell.targets import protected
from dsh_keeper.guard.shell.words import shown

_DESTRUCTIVE = frozenset(("delete", "remove", "trash", "unlink", "purge", "wipe"))
_EDITORS = ("write", "edit", "str_replace_editor")
_PATH_WORDS = frozenset(("path", "paths", "file", "files", "filename", "dir", "directory", "folder", "target"))
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
# A program that names none of these acts only through tools, and each of those calls is judged by itself.
_LEAVES_THE_TOOLS = re.compile(r"\b(?:import|require|process|fetch|eval|Function|globalThis)\b")


class Action(NamedTuple):
    tool: str
    subject: str
    """The command or path, for messages and the audit log."""
    effects: Effects
    destructive: bool = False
    """The tool's name says that it deletes, which puts it in both gates."""


def action_of(
    tool: str,
    arguments: Mapping[str, Any],
    cwd: str,
    place: Place,
    *,
    also_in: Sequence[str] = (),
    allow: tuple[str, ...] = (),
    consult_git: bool = False,
) -> Action:
    cwd = _resolved(cwd, place)
    if tool in ("bash", "pwsh", "terminal_send"):
        command = text_of(arguments.get("text" if tool == "terminal_send" else "command"))
        shell: Shell = "pwsh" if tool == "pwsh" or (tool != "bash" and place.windows) else "bash"
        if workdir := text_of(arguments.get("workdir")):
            cwd = place.resolve(workdir, cwd)
        effects = analyse(command, shell, place, cwds=[cwd, *also_in], allow=allow, consult_git=consult_git)
        return Action(tool, command, effects)
    if tool == "run_code":
        code = text_of(arguments.get("code"))
        return Action(
            tool, text_of(arguments.get("description")), Effects(read_only=not _LEAVES_THE_TOOLS.search(code))
        )
    named = list(_named_paths(arguments))
    subject = ", ".join(named)
    if not _DESTRUCTIVE.isdisjoint(_words(tool)):
        deletes = tuple(place.resolve(path, cwd, follow=False) for path in named)
        return Action(tool, subject, _checked(tool, Effects(read_only=False, deletes=deletes), place, allow), True)
    paths = tuple(place.resolve(path, cwd) for path in named)
    if tool == "read" or (tool == "str_replace_editor" and arguments.get("command") == "view"):
        return Action(tool, subject, Effects(read_only=True, reads=paths))
    effects = Effects(read_only=False, writes=paths)
    return Action(tool, subject, _checked(tool, effects, place, allow) if tool in _EDITORS else effects)


def _checked(tool: str, effects: Effects, place: Place, allow: tuple[str, ...]) -> Effects:
    """A tool can destroy DSH's sessions, the vault or its key as well as a command can."""
    for path in (*effects.writes, *effects.deletes):
        if label := protected(place, path, recursive=bool(effects.deletes)):
            reason = shown(f"It {'deletes' if effects.deletes else 'overwrites'} {path}, and with it {label}.")
            if not is_allowed([tool, path], allow, place):
                return replace(effects, irreversible=reason, culprit=shown(f"{tool} {path}"))
            effects = replace(effects, excused=reason)
    return effects


@lru_cache(64)
def _resolved(cwd: str, place: Place) -> str:
    return place.resolve(cwd or ".")


def _words(name: str) -> list[str]:
    """`delete_file`, `deleteFile` and `mcp__fs__DELETE` all hold the word "delete"."""
    return [word.lower() for word in _WORD.findall(name)]


def _named_paths(arguments: Mapping[str, Any]) -> Iterator[str]:
    for name, value in arguments.items():
        if _PATH_WORDS.intersection(_words(name)[-1:]):
            yield from filter(None, map(text_of, value if isinstance(value, list) else [value]))
