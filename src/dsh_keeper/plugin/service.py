"""What the features of the long-lived process share: the link, live settings, failures, workers and `/keeper`."""

from __future__ import annotations

import os
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from dsh_keeper.history import plugin_health
from dsh_keeper.history.plugin_health import Failure, Launch
from dsh_keeper.plugin.link import Link
from dsh_keeper.plugin.worker import Worker
from dsh_keeper.reports import Data, KeeperError, Severity
from dsh_keeper.settings.file import Settings, load, settings_path


class Invocation(Data):
    """One `/keeper` line. A command gets it with `text` holding only what follows the command's name."""

    session: str
    text: str
    cwd: str | None = None


class Reply(Data):
    text: str
    ok: bool = True


class Command(NamedTuple):
    usage: str
    summary: str
    run: Callable[[Invocation], Reply]


class Service:
    def __init__(self, link: Link, launch: Launch) -> None:
        self.link, self.launch = link, launch
        self.keeper_dir, self.home, self.state = Path(launch.keeper_dir), Path(launch.home), Path(launch.state)
        self.commands: dict[str, Command] = {}
        # For the user's requests and for the network. Captures have a third, so that neither holds them up.
        self.local, self.remote = Worker(launch), Worker(launch)
        self.at_exit: list[Callable[[], None]] = []  # run in order once the host has gone
        self._told: dict[str, str] = {}
        self._unsaved: dict[str, Failure] = {}  # the disk may be full
        self._settings_file = str(settings_path(self.keeper_dir))
        self._loaded: tuple[object, Settings] = ((), Settings())
        link.on_error = lambda method, error: self.failed(method.partition("/")[0], error, passing=True)

    @property
    def settings(self) -> Settings:
        """The settings as they are on disk now. It is the same object until they change."""
        try:
            found = os.stat(self._settings_file)
            version: object = (found.st_mtime_ns, found.st_size, found.st_ino)
        except OSError:
            version = None
        if version != self._loaded[0]:
            settings, problems = load(self.keeper_dir)
            self._loaded = (version, settings)
            for problem in problems:
                self.warn(problem.message)
        return self._loaded[1]

    def command(self, usage: str, summary: str, run: Callable[[Invocation], Reply]) -> None:
        """Add `/keeper USAGE`. It runs on a thread of its own, and may raise KeeperError."""
        self.commands[usage.split()[0]] = Command(usage, summary, run)

    def warn(self, message: str) -> None:
        """Print a line on the host's stderr."""
        self.link.notify("warn", message)

    def failed(self, part: str, error: KeeperError, severity: Severity = "error", *, passing: bool = False) -> None:
        """Show a failure in status until `part` works again. A `passing` one spoiled a single message."""
        failure = Failure(error.code, str(error), plugin_health.now(), severity, recovered=passing)
        if severity == "error" and self._told.get(part) != failure.message:
            self._told[part] = failure.message
            self.warn(f"{part} failed: {failure.message}")
        self._record(part, failure)

    def works(self, part: str) -> None:
        self._told.pop(part, None)
        if (failure := self.failures().get(part)) and not failure.recovered:
            self._record(part, replace(failure, recovered=True) if failure.severity == "error" else None)

    def failures(self) -> dict[str, Failure]:
        return plugin_health.failures(self.state) | self._unsaved

    def _record(self, part: str, failure: Failure | None) -> None:
        self._unsaved.pop(part, None)
        try:
            plugin_health.record_failure(self.state, part, failure)
        except OSError:
            if failure:
                self._unsaved[part] = failure
