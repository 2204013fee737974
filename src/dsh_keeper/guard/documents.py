"""A conversation's maintainer documents: where they start from, and editing them beside the agent."""

from __future__ import annotations

import threading
from hashlib import sha256
from pathlib import Path

from dsh_keeper.dsh.documents import DocumentSet, conversation_set, default_set, nearest_default_set
from dsh_keeper.guard.state import State
from dsh_keeper.reports import Data, KeeperError
from dsh_keeper.settings.guard import GuardSettings
from dsh_keeper.storage import disk

_WRITING = threading.RLock()  # a comparison and the write that depends on it are one step


class Document(Data):
    name: str
    path: str
    text: str
    revision: str
    """Empty while there is no such document. `save` wants it back."""


def own_set(state: State, settings: GuardSettings) -> DocumentSet:
    """A delegated child shares the documents of the conversation that it works for."""
    if not state.root_workspace:
        raise KeeperError("NO_WORKSPACE", "This conversation has no workspace to hold documents. Start one that has.")
    return conversation_set(Path(state.root_workspace), state.root_id, settings)


def inherit(state: State, settings: GuardSettings) -> bool:
    """Give a new conversation its own copy of the documents that it starts from. Returns whether there were any."""
    with _WRITING:
        source = _starting_set(state, settings)
        contents = _contents(source) if source else {}
        for name, content in contents.items():
            own_set(state, settings).write(name, content)
    return bool(contents)


def read(state: State, settings: GuardSettings, name: str) -> Document:
    """A document as the agent would find it. Reading creates nothing."""
    own = own_set(state, settings)
    if name not in own.names:
        raise KeeperError("UNKNOWN_DOCUMENT", f"That is no maintainer document. Choose from {', '.join(own.names)}.")
    path, content = own.path(name), (_starting_set(state, settings) or own).read(name)
    try:
        text = (content or b"").decode("utf-8-sig")
    except UnicodeDecodeError:
        raise KeeperError("DOCUMENT_NOT_UTF8", f"{path} is not UTF-8 text. Save it as UTF-8 in an editor.") from None
    return Document(name, str(path), text, "" if content is None else sha256(content).hexdigest())


def save(state: State, settings: GuardSettings, name: str, text: str, revision: str) -> Document:
    """Replace a document, unless it has changed since `revision` was read."""
    with _WRITING:
        if read(state, settings, name).revision != revision:
            message = f"{name} has changed since you opened it. Copy your text, reload the document and apply it again."
            raise KeeperError("DOCUMENT_CHANGED", message)
        inherit(state, settings)
        own_set(state, settings).write(name, text.encode(errors="replace"))
        return read(state, settings, name)


def make_default(state: State, settings: GuardSettings) -> list[str]:
    """Replace the set from which this workspace's new conversations start. Returns the names in it."""
    with _WRITING:
        own = own_set(state, settings)
        contents = _contents(_starting_set(state, settings) or own)
        if not contents:
            raise KeeperError("NO_DOCUMENTS", "This conversation has no documents yet. Save one first.")
        default = default_set(own.workspace, settings)
        for name, content in contents.items():
            default.write(name, content)
        for name in set(default.existing()) - set(contents):
            disk.delete(default.path(name))
    return list(contents)


def _starting_set(state: State, settings: GuardSettings) -> DocumentSet | None:
    """What stands in for a conversation's own documents until its first step or save."""
    if state.has_begun or state.is_child or not state.root_workspace:
        return None
    own = own_set(state, settings)
    if own.folder.exists():
        return None
    if state.parent:
        return conversation_set(own.workspace, state.parent, settings)
    return nearest_default_set(own.workspace, settings)


def _contents(documents: DocumentSet) -> dict[str, bytes]:
    return {name: documents.read(name) or b"" for name in documents.existing()}
