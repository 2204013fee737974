"""The Documents view: reading and saving beside the agent."""

from __future__ import annotations

from hashlib import sha256
from pathlib import PurePosixPath
from typing import Literal

from msgspec.structs import replace

from dsh_keeper.guard import documents
from dsh_keeper.guard.documents import Document
from dsh_keeper.guard.state import State
from dsh_keeper.plugin.panel.sessions import SessionId, Sessions
from dsh_keeper.plugin.service import Service
from dsh_keeper.reports import Data, KeeperError, Problem, explained
from dsh_keeper.scanning import mask


class Choice(Data):
    session: SessionId
    name: str = ""  # the first document if empty


class Edit(Data):
    session: SessionId
    name: str
    text: str
    revision: str  # the one that the text started from


class Resolution(Data):
    session: SessionId
    name: str
    text: str
    keep: Literal["mine", "theirs"]


class Entry(Data):
    name: str
    exists: bool


class View(Data):
    objective: str
    pin: str
    entries: list[Entry]
    name: str
    document: Document | None = None
    problem: Problem | None = None  # why this document cannot be shown. The others may be fine


class Saved(Data):
    document: Document
    set_aside: str = ""  # the file that holds the other side of a conflict


class Documents:
    def __init__(self, service: Service, sessions: Sessions) -> None:
        self._service, self._sessions = service, sessions

    def show(self, choice: Choice) -> View:
        state, settings = self._sessions.state(choice.session), self._service.settings.guard
        name = choice.name or next(iter(settings.docs), "")
        view = View(mask(state.objective), mask(state.pin), [], name)
        found = {one: self._attempt(state, one) for one in {*settings.docs, name}}
        for one in settings.docs:
            result = found[one]
            view.entries.append(Entry(one, isinstance(result, Document) and bool(result.revision)))
        result = found[name]
        if isinstance(result, Problem):
            return replace(view, problem=result)
        return replace(view, document=_for_browser(result))

    def save(self, edit: Edit) -> Saved:
        state, settings = self._sessions.state(edit.session), self._service.settings.guard
        text = _like(documents.read(state, settings, edit.name), edit.text)
        return Saved(_for_browser(documents.save(state, settings, edit.name, text, edit.revision)))

    def resolve(self, conflict: Resolution) -> Saved:
        """The version that is not kept is first written beside the document, so that no choice loses anything."""
        state, settings = self._sessions.state(conflict.session), self._service.settings.guard
        theirs = documents.read(state, settings, conflict.name)
        mine = _like(theirs, conflict.text)
        other = (theirs.text if conflict.keep == "mine" else mine).encode()
        name = PurePosixPath(conflict.name)
        aside = str(name.with_stem(f"{name.stem}.conflict-{sha256(other).hexdigest()[:8]}")) if other else ""
        if aside:
            documents.inherit(state, settings)
            documents.own_set(state, settings).write(aside, other)
        if conflict.keep == "theirs":
            return Saved(_for_browser(theirs), aside)
        return Saved(_for_browser(documents.save(state, settings, conflict.name, mine, theirs.revision)), aside)

    def make_default(self, choice: Choice) -> list[str]:
        return documents.make_default(self._sessions.state(choice.session), self._service.settings.guard)

    def _attempt(self, state: State, name: str) -> Document | Problem:
        try:
            return documents.read(state, self._service.settings.guard, name)
        except (KeeperError, OSError) as error:
            return explained(error).problem()


def _for_browser(document: Document) -> Document:
    """A text area knows only line feeds."""
    return replace(document, text=document.text.replace("\r\n", "\n"))


def _like(document: Document, text: str) -> str:
    """The text with the document's own line endings."""
    return text.replace("\r\n", "\n").replace("\n", "\r\n") if "\r\n" in document.text else text
