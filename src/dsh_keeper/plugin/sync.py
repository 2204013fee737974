"""Background sync, and the warning about a conversation that is open here but has moved on elsewhere."""

from __future__ import annotations

import time
from collections.abc import Callable
from math import inf

from dsh_keeper.history import remotes
from dsh_keeper.plugin.bench import context_of
from dsh_keeper.plugin.link import explained
from dsh_keeper.plugin.outcomes import Captured, Synced
from dsh_keeper.plugin.schedule import Pace, Result, Schedule
from dsh_keeper.plugin.service import Service
from dsh_keeper.plugin.worker import Progress
from dsh_keeper.reports import KeeperError, UsageError

_LOCK_WAITS = (0.5, 2, 5)  # seconds; a host that is exiting lets go of its locks last
_ADVICE = (
    "DSH cannot load those turns while it has this conversation open. Restart DSH before you write here, and they "
    "will be there. If you write here now, the conversation forks, and keeper keeps both branches."
)
_QUESTION = {
    "id": "moved-on",
    "header": "keeper",
    "question": "This conversation has continued on another machine.",
    "detail": _ADVICE,
    "options": [{"label": "Got it"}],
}


class Sync:
    def __init__(self, service: Service) -> None:
        self.schedule = Schedule(self._in_background, self._pace)
        self.moved_on: set[str] = set()
        self._service = service
        self._caught_up = False  # before that, a sync would only repeat the first capture's work
        self._unpushed = False

    def captured(self, captured: Captured) -> None:
        if captured.published or not self._caught_up:
            self._caught_up = self._unpushed = True
            self.schedule.changed()

    def opened(self, session: str) -> None:
        """Look now, so that the warning comes before the user has written anything."""
        self.moved_on.discard(session)
        self.schedule.changed()

    def closed(self, session: str) -> None:
        if session in self.moved_on:
            self.schedule.changed()

    def now(self, progress: Callable[[Progress], None] = lambda _: None, window_ms: int = 0) -> Synced:
        """An absent stick or network is no failure of the plugin: status has it on the remote's line."""
        service = self._service
        if not self._has_remotes():
            raise UsageError("NO_REMOTE", "No remote is remembered. Run `keeper sync REMOTE` in a terminal once.")
        self._unpushed = False
        try:
            synced = service.remote.run("jobs.sync", Synced, progress, window_ms=window_ms)
        except Exception as error:
            self._unpushed = True
            service.failed("sync", explained(error))
            raise
        self._unpushed |= not synced.reached_all
        if synced.refusal:
            service.failed("sync", KeeperError(synced.refusal.code, synced.refusal.message), "note")
        else:
            service.works("sync")
        for session in set(synced.moved_on) - self.moved_on:
            line = f"{session} has continued on another machine. {_ADVICE}"
            service.link.notify("sync/warn", {"session": session, "line": line, "question": _QUESTION})
        self.moved_on = set(synced.moved_on)
        return synced

    def finish(self) -> None:
        """Push the last capture, and fast-forward what the host held open."""
        self.schedule.stop()
        if self._pace() and (self._unpushed or self.moved_on):
            self._in_background()
            for wait in _LOCK_WAITS:
                if self.moved_on:
                    time.sleep(wait)
                    self._in_background()

    def _in_background(self) -> Result:
        try:
            if not self._has_remotes():
                self._service.works("sync")
                return "nothing"
            synced = self.now(window_ms=self._service.settings.snapshot_min_interval_ms)
        except Exception:
            return "failed"
        return "published" if synced.reached_all else "failed"

    def _has_remotes(self) -> bool:
        """Asked here, so that a machine with none starts no worker for it."""
        return bool(remotes.remembered(context_of(self._service.launch)))

    def _pace(self) -> Pace | None:
        settings = self._service.settings
        if settings.capture and self._caught_up:
            return Pace(0, settings.debounce_ms / 1000, settings.sync_interval_ms / 1000 or inf)
        return None
