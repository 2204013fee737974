"""The vault's records, seen as conversations."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property
from pathlib import Path

from dsh_keeper.dsh import layout
from dsh_keeper.dsh.attachments import Reference
from dsh_keeper.history import branches
from dsh_keeper.history.branches import Branch
from dsh_keeper.history.digests import Digests, Summary
from dsh_keeper.history.memos import Derived
from dsh_keeper.reports import UsageError
from dsh_keeper.vault.catalogue import ConversationRecord
from dsh_keeper.vault.records import FileVersion, Key, Preference, Segment, StreamHeader
from dsh_keeper.vault.tree import Tree
from dsh_keeper.vault.vault import Vault
from dsh_keeper.wording import one_line


class Conversation:
    def __init__(self, history: History, key: Key, records: list[ConversationRecord]) -> None:
        self.history, self.key, self.id = history, key, key[0]
        self.records, self.record_count = records, len(records)
        self.headers: list[StreamHeader] = []
        self.segments: list[Segment] = []
        for record in records:
            if isinstance(record, Segment):
                self.segments.append(record)
            elif isinstance(record, StreamHeader) and layout.is_log_name(record.stream):
                self.headers.append(record)
        if len(self.headers) > 1:
            self.headers.sort(key=lambda header: (not header.is_claim, header.time, header.device, header.frame))
        self._trees: dict[str, Tree] = {}
        self._branches: dict[str, list[Branch]] = {}

    @property
    def origin(self) -> StreamHeader:
        """The header that was captured first. It has the `cwd`, `parent_session` and `is_subagent`."""
        return self.headers[0]

    @property
    def owner(self) -> str:
        return self.origin.device

    @property
    def is_forgotten(self) -> bool:
        return self.key in self.history.vault.catalogue.forgets

    @cached_property
    def streams(self) -> list[str]:
        """Log file names, newest generation first."""
        names = {header.stream for header in self.headers}
        return sorted(names, key=lambda name: (layout.generation(name), name), reverse=True)

    @property
    def documents(self) -> list[FileVersion]:
        return [record for record in self.records if isinstance(record, FileVersion)]

    @property
    def preferences(self) -> list[Preference]:
        return [record for record in self.records if isinstance(record, Preference)]

    @property
    def preferred(self) -> str | None:
        choices = self.preferences
        superseded = {earlier for choice in choices for earlier in choice.supersedes}
        standing = [(choice.time, choice.branch) for choice in choices if choice.id not in superseded]
        return max(standing)[1] if standing else None

    def header(self, stream: str, device: str = "") -> StreamHeader | None:
        """The header as that device last had it, else as it was first captured."""
        headers = [header for header in self.headers if header.stream == stream]
        own = [header for header in headers if header.device == device]
        return max(own, key=lambda header: header.time) if own else next(iter(headers), None)

    def folder_on(self, device: str) -> str | None:
        """The project folder as that device has it, else where the conversation began."""
        return (self.header(self.streams[0], device) or self.origin).cwd

    def tree(self, stream: str) -> Tree:
        if stream not in self._trees:
            self._trees[stream] = Tree(self.history.vault.read, (s for s in self.segments if s.stream == stream))
        return self._trees[stream]

    def branches_of(self, stream: str) -> list[Branch]:
        if stream not in self._branches:
            self._branches[stream] = branches.resolve(self, stream, self.tree(stream))
        return self._branches[stream]

    def visible_in(self, stream: str) -> Branch | None:
        """What restore writes under this file name. None while the stream's beginning is missing."""
        return next((branch for branch in self.branches_of(stream) if branch.kind == "visible"), None)

    @cached_property
    def branches(self) -> list[Branch]:
        """Everything that holds turns of its own, the visible branch first."""
        found: list[Branch] = []
        for stream in self.streams:
            for branch in self.branches_of(stream):
                if branch.kind != "visible" or not found or found[0].kind != "visible":
                    found.insert(0 if branch.kind == "visible" else len(found), branch)
                    continue
                from dsh_keeper.history.generations import was_carried_over

                if not was_carried_over(self.history, branch, found):
                    found.append(branch._replace(kind="archived"))
        return found

    @property
    def visible(self) -> Branch | None:
        return next((branch for branch in self.branches if branch.kind == "visible"), None)

    @property
    def archived(self) -> list[Branch]:
        return [branch for branch in self.branches if branch.kind != "visible"]

    @cached_property
    def summary(self) -> Summary:
        """Of the visible branch. Its title is not masked."""
        return self.history.digests.summary(self.branches[0].lineage) if self.branches else Summary()

    def summary_of(self, branch: Branch) -> Summary:
        is_first = branch.lineage is self.branches[0].lineage
        return self.summary if is_first else self.history.digests.summary(branch.lineage)

    @cached_property
    def references(self) -> set[Reference]:
        """The attachments of every lineage."""
        leaves = (leaf for stream in self.streams for leaf in self.tree(stream).leaves())
        return {reference for leaf in leaves for reference in self.history.digests.summary(leaf).references}

    @property
    def title(self) -> str:
        """Masked, and fit to show."""
        return one_line(self.summary.masked_title, 200)

    def branch(self, name: str) -> Branch:
        """By its id or a unique prefix of it."""
        found = [branch for branch in self.branches if branch.id.startswith(name)]
        if len(found) != 1:
            choices = ", ".join(f"{branch.id} ({branch.kind})" for branch in self.branches)
            raise UsageError("UNKNOWN_BRANCH", f"{name!r} does not name one branch of {self.id}. It has: {choices}.")
        return found[0]


class History:
    """Follows its vault. Without a `keeper_dir` nothing is cached on disk."""

    def __init__(self, vault: Vault, keeper_dir: Path | None = None) -> None:
        self.vault = vault
        self.derived = Derived(keeper_dir, vault)
        self.digests = Digests(self.derived)
        self._conversations: dict[Key, Conversation] = {}

    def get(self, key: Key) -> Conversation | None:
        """None also for a conversation that is forgotten, or whose header has not arrived."""
        records = self.vault.catalogue.conversations.get(key)
        if not records:
            return None
        known = self._conversations.get(key)
        if known is None or known.records is not records or known.record_count != len(records):
            known = self._conversations[key] = Conversation(self, key, records)
        return known if known.headers and (known.segments or not known.is_forgotten) else None

    def __iter__(self) -> Iterator[Conversation]:
        return filter(None, map(self.get, sorted(self.vault.catalogue.conversations)))

    def release(self) -> None:
        """Give back the memory now. Conversations refer to their history, so it would wait for a collection."""
        self._conversations.clear()

    def device_name(self, device: str) -> str:
        return self.vault.catalogue.device_name(device)

    def prepare(self, conversations: list[Conversation]) -> None:
        """Compute in threads the digests that summaries of these conversations will need."""
        lacking = (c for c in conversations if not all(segment.digest for segment in c.segments))
        self.digests.prepare(leaf for c in lacking for stream in c.streams for leaf in c.tree(stream).leaves())

    def find(self, name: str) -> Conversation:
        """By id, `id@createdAt`, a unique id prefix, or a title or unique part of one."""
        everything, wanted = list(self), " ".join(name.split()).casefold()
        found = [c for c in everything if name in (c.id, f"{c.id}@{c.key[1]}")]
        found = found or [c for c in everything if name and c.id.startswith((name, f"session-{name}"))]
        if not found and wanted:
            self.prepare(everything)
            titled = [c for c in everything if wanted in c.title.casefold()]
            found = [c for c in titled if c.title.casefold() == wanted] or titled
        if len(found) == 1:
            return found[0]
        if not found:
            message = f"No conversation in the vault has the id or title {name!r}. `keeper inventory` lists them."
            raise UsageError("UNKNOWN_SESSION", message)
        shared_id = len({c.id for c in found}) < len(found)
        titles = ((c, "holds a secret" if c.summary.findings else c.title) for c in found[:8])
        choices = "; ".join(f"{c.id}{f'@{c.key[1]}' if shared_id else ''} ({title})" for c, title in titles)
        raise UsageError("AMBIGUOUS_SESSION", f"{name!r} fits {len(found)} conversations. Name one of: {choices}.")

    def with_subagents(self, chosen: list[Conversation]) -> list[Conversation]:
        """These conversations and, at any depth, their subagents."""
        children: dict[str | None, list[Conversation]] = {}
        namesakes: dict[str, list[Conversation]] = {}
        for conversation in self:
            namesakes.setdefault(conversation.id, []).append(conversation)
            if conversation.origin.is_subagent:
                children.setdefault(conversation.origin.parent_session, []).append(conversation)
        found, waiting = {c.key: c for c in chosen}, list(chosen)
        while waiting:
            parent = waiting.pop()
            for child in children.get(parent.id, ()):
                if child.key not in found and likeliest_parent(child, namesakes[parent.id]) is parent:
                    found[child.key] = child
                    waiting.append(child)
        return list(found.values())


def likeliest_parent(child: Conversation, namesakes: list[Conversation]) -> Conversation:
    """A header names its parent by id alone, and SDK users reuse ids."""
    return max(namesakes, key=lambda c: (c.key[1] <= child.key[1], c.owner == child.owner, c.key[1]))
