"""When a background job runs: debounced, coalesced, one at a time, and again after a failure."""

from __future__ import annotations

import threading
from collections.abc import Callable
from math import inf
from time import monotonic
from typing import Literal, NamedTuple

Result = Literal["published", "nothing", "failed"]
_LONGEST_RETRY = 300
_LOOK_AGAIN = 2  # the settings may have changed


class Pace(NamedTuple):
    """In seconds: the quiet to wait for, the least time between two publications, and the most between two runs."""

    debounce: float
    window: float
    period: float = inf


class Timetable:
    """The arithmetic, with no clock of its own. It starts with a run due, to catch up on what was missed."""

    def __init__(self) -> None:
        self.urgent = True
        self._first_change = self._last_change = inf
        self._ran = self._published = -inf
        self._failures = 0

    def changed(self, now: float) -> None:
        self._first_change, self._last_change = min(self._first_change, now), now

    def started(self) -> None:
        self.urgent, self._first_change, self._last_change = False, inf, inf

    def ended(self, now: float, result: Result) -> None:
        self._ran = now
        self._failures = self._failures + 1 if result == "failed" else 0
        if result == "published":
            self._published = now

    def due(self, pace: Pace) -> float:
        if self.urgent:
            return -inf
        # An agent that never pauses must not put off its capture for ever.
        quiet = min(self._last_change + pace.debounce, self._first_change + max(pace.window, pace.debounce))
        periodic = self._ran + pace.period
        if self._failures:
            return min(self._ran + min(1 << self._failures, _LONGEST_RETRY), periodic)
        return min(max(quiet, self._published + pace.window), periodic)


class Schedule:
    """Runs `job` on a thread of its own. While `pace` returns None, the job is switched off."""

    def __init__(self, job: Callable[[], Result], pace: Callable[[], Pace | None]) -> None:
        self._job, self._pace = job, pace
        self._times = Timetable()
        self._wake = threading.Condition()
        self._stopping = False
        self._thread = threading.Thread(target=self._loop, daemon=True)

    def start(self) -> None:
        self._thread.start()

    def changed(self) -> None:
        with self._wake:
            self._times.changed(monotonic())
            self._wake.notify()

    def at_once(self) -> None:
        with self._wake:
            self._times.urgent = True
            self._wake.notify()

    def stop(self) -> None:
        """Start no further run, and wait for the current one."""
        with self._wake:
            self._stopping = True
            self._wake.notify()
        self._thread.join()

    def _loop(self) -> None:
        while self._wait():
            result = self._job()
            with self._wake:
                self._times.ended(monotonic(), result)

    def _wait(self) -> bool:
        with self._wake:
            while not self._stopping:
                if not (pace := self._pace()):
                    self._times.urgent = True  # to catch up when it is switched on
                left = self._times.due(pace) - monotonic() if pace else inf
                if left <= 0:
                    self._times.started()
                    return True
                self._wake.wait(min(left, _LOOK_AGAIN))
            return False
