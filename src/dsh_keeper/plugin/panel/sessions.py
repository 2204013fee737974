"""A conversation as the host records it. A caller gives only its id, never its workspace."""

from __future__ import annotations

from functools import lru_cache
from typing import Annotated

from msgspec import Meta

from dsh_keeper.guard.state import State
from dsh_keeper.plugin.guard import Json, guard_of
from dsh_keeper.plugin.service import Service
from dsh_keeper.reports import Data, KeeperError

SessionId = Annotated[str, Meta(min_length=1, max_length=1000)]


class Record(Data):
    created_at: int
    revision: str | None = None  # of its log; None while the host has it open


class _Log(Data):
    header: Json
    root: Json
    events: list[Json]


class Sessions:
    def __init__(self, service: Service) -> None:
        self._service = service
        self._stored = lru_cache(4)(self._fold)

    def record(self, session: str) -> Record:
        found: list[Record] = self._service.link.call("panel/record", session, list[Record])
        if not found:
            raise KeeperError("NO_SUCH_SESSION", "DSH has no such conversation. Choose one from its list.")
        return found[0]

    def state(self, session: str) -> State:
        """One that is only being looked at is read without opening it, which would append to its log."""
        revision = self.record(session).revision
        return guard_of(self._service).state_of(session) if revision is None else self._stored(session, revision)

    def _fold(self, session: str, _revision: str) -> State:
        log = self._service.link.call("panel/log", session, _Log, lambda: True)
        state = State(log.header, log.root)
        for event in log.events:
            state.apply(event)
        return state
