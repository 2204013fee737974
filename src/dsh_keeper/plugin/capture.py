"""Automatic capture."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress

from dsh_keeper.history.plugin_health import mark_seen
from dsh_keeper.plugin.link import explained
from dsh_keeper.plugin.outcomes import Captured
from dsh_keeper.plugin.schedule import Pace, Result, Schedule
from dsh_keeper.plugin.service import Service
from dsh_keeper.plugin.worker import Progress, Worker
from dsh_keeper.reports import KeeperError

_REFUSALS_TOLD = 5


class Capture:
    def __init__(self, service: Service, after: Callable[[Captured], None]) -> None:
        self._worker = Worker(service.launch)
        self.schedule = Schedule(self._in_background, self._pace)
        self._service, self._after = service, after
        self._refusals: list[str] = []

    def changed(self) -> None:
        if self._service.settings.auto_snapshot_on_flush:
            self.schedule.changed()

    def now(self, progress: Callable[[Progress], None] = lambda _: None) -> Captured:
        service = self._service
        open_sessions: list[str] = []
        with suppress(KeeperError):  # the host has gone, and what it wrote is all there is
            open_sessions = service.link.call("capture/flush", None, list[str])
        try:
            captured = self._worker.run("jobs.capture", Captured, progress, open_sessions=open_sessions)
        except Exception as error:
            service.failed("capture", explained(error))
            raise
        service.works("capture")
        mark_seen(service.state)
        for refusal in captured.refusals[:_REFUSALS_TOLD]:
            if refusal not in self._refusals:
                service.warn(refusal)
        self._refusals = captured.refusals
        self._after(captured)
        return captured

    def finish(self) -> None:
        self.schedule.stop()
        if self._pace():
            self._in_background()

    def _in_background(self) -> Result:
        try:
            return "published" if self.now().published else "nothing"
        except Exception:
            return "failed"

    def _pace(self) -> Pace | None:
        settings = self._service.settings
        return Pace(settings.debounce_ms / 1000, settings.snapshot_min_interval_ms / 1000) if settings.capture else None
