"""Whether this home's host can open a conversation. Only what is known may stop a restore; a guess only warns."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cached_property
from typing import NamedTuple

from dsh_keeper.dsh import events, layout
from dsh_keeper.dsh.frames import LogError
from dsh_keeper.dsh.hosts import Vocabulary, vocabulary_of
from dsh_keeper.history import plugin_health
from dsh_keeper.history.branches import Branch
from dsh_keeper.history.context import Context
from dsh_keeper.history.conversations import Conversation
from dsh_keeper.history.local import LocalHome
from dsh_keeper.history.mapping import is_usable_here
from dsh_keeper.vault.vault import DamageError

_CHANGE_OF_FOLDER = "working-directory/change"
Read = Callable[[], Iterator[events.Event]]


class Verdict(NamedTuple):
    opens: bool | None  # None if that is not known
    code: str = ""
    reason: str = ""  # also set for a mere doubt


class Preflight:
    def __init__(self, ctx: Context, local: LocalHome, host_version: str | None = None) -> None:
        self._local = local
        self._host, self._is_certain = vocabulary_of(host_version) if host_version else None, True
        facts = None if host_version else plugin_health.recorded_host(ctx.keeper_dir, ctx.home)
        if facts and facts.log_format is not None and facts.event_types:
            self._host = Vocabulary(facts.version or "on this machine", facts.log_format, frozenset(facts.event_types))
            self._is_certain = not facts.stale

    def verdict(self, conversation: Conversation, branch: Branch | None) -> Verdict:
        if branch is None:
            return Verdict(False, "INCOMPLETE", "the vault lacks its beginning")
        types, compressed = conversation.summary_of(branch).types, layout.is_compressed(branch.stream)
        version = layout.generation(branch.stream)
        return self.verdict_on(version, types, lambda: events.read(branch.lineage.chunks(), compressed))

    def verdict_on(self, version: int, types: frozenset[str], read: Read) -> Verdict:
        """For any log with these event types. It is read only where they do not decide."""
        host = self._host
        for event in self._events(read, types & {_CHANGE_OF_FOLDER}):
            if not is_usable_here(folder := events.text_of(events.field(event, "data", "cwd")) or None):
                reason = f"it changed its folder to {folder}, which DSH on this system rejects and no mapping can alter"
                return Verdict(False, "FOREIGN_FOLDER", reason)
        if host is None:
            if self._newest_local is not None and version > self._newest_local:
                reason = f"it has log format {version}, and this home has seen only format {self._newest_local}"
                return Verdict(None, "MAY_NOT_OPEN", reason)
            return Verdict(None)
        if version > host.log_format:
            return self._refusal("FORMAT_TOO_NEW", f"it has log format {version}", f"reads up to {host.log_format}")
        if version < host.log_format:  # the host converts it, by a vocabulary that it does not tell us
            return Verdict(True if self._is_certain else None)
        unknown = self._events(read, types - host.event_types)
        if required := sorted({event["type"] for event in unknown if event.get("ignorable") is not True}):
            return self._refusal(
                "UNKNOWN_EVENTS", f"it has the events {', '.join(required[:10])}", "does not know them"
            )
        return Verdict(True if self._is_certain else None)

    @cached_property
    def _newest_local(self) -> int | None:
        return max((layout.generation(file.name) for file in self._local.survey.files), default=None)

    def _refusal(self, code: str, fact: str, limit: str) -> Verdict:
        assert self._host is not None
        reason = f"{fact}, and DSH {self._host.version} {limit}. Update DSH"
        return Verdict(False, code, reason) if self._is_certain else Verdict(None, "MAY_NOT_OPEN", reason)

    def _events(self, read: Read, types: frozenset[str]) -> Iterator[events.Event]:
        if types:
            with suppress(LogError, DamageError):
                yield from (event for event in read() if event["type"] in types)
