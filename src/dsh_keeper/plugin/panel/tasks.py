"""Jobs that outlast a request. They go on when the page is left, and the panel asks how far they are."""

from __future__ import annotations

import threading
from collections.abc import Callable
from datetime import UTC, datetime
from typing import Annotated, Literal

from msgspec import Meta
from msgspec.structs import asdict, replace

from dsh_keeper.plugin.history import history_of
from dsh_keeper.plugin.link import explained
from dsh_keeper.plugin.panel.history import Path
from dsh_keeper.plugin.service import Reply, Service
from dsh_keeper.plugin.worker import Progress, Worker
from dsh_keeper.reports import Data, KeeperError

Passphrase = Annotated[str, Meta(max_length=4096)]
Outcome = tuple[Reply, bool]  # and whether nothing was left out


class Start(Data):
    name: Literal["snapshot", "verify", "sync"]


class SetUp(Data):
    remote: Path = ""
    passphrase: Passphrase = ""
    again: Passphrase = ""


class Task(Data):
    name: str = ""
    state: Literal["none", "running", "done", "partly", "failed"] = "none"
    progress: Progress | None = None
    text: str = ""
    code: str = ""  # of the error that stopped it
    ended: datetime | None = None


class Tasks:
    def __init__(self, service: Service) -> None:
        self.latest = Task()
        self._service, self._history = service, history_of(service)
        self._verifier = Worker(service.launch)  # its own, so that the view can be read meanwhile
        self._starting = threading.Lock()

    def start(self, start: Start) -> Task:
        jobs = {"snapshot": self._snapshot, "verify": self._verify, "sync": self._sync}
        return self._begin(start.name, jobs[start.name])

    def connect(self, set_up: SetUp) -> Task:
        def job() -> Outcome:
            reply = self._service.remote.run("panel.connecting.connect", Reply, self._advance, **asdict(set_up))
            self._history.sync.schedule.changed()
            return reply, True

        return self._begin("connect", job)

    def _snapshot(self) -> Outcome:
        captured = self._history.capture.now(self._advance)
        return captured.reply, not captured.refusals

    def _verify(self) -> Outcome:
        return self._verifier.run("jobs.verify", Reply, self._advance), True

    def _sync(self) -> Outcome:
        synced = self._history.sync.now(self._advance)
        return synced.reply, synced.reached_all and not synced.moved_on

    def _begin(self, name: str, job: Callable[[], Outcome]) -> Task:
        with self._starting:
            if self.latest.state == "running":
                raise KeeperError("BUSY", "Another job is still running. Wait for it to finish.")
            self.latest = begun = Task(name, "running")
        threading.Thread(target=self._run, args=(name, job), daemon=True).start()
        return begun

    def _advance(self, progress: Progress) -> None:
        self.latest = replace(self.latest, progress=progress)

    def _run(self, name: str, job: Callable[[], Outcome]) -> None:
        try:
            reply, is_whole = job()
            task = Task(name, "failed" if not reply.ok else "done" if is_whole else "partly", text=reply.text)
        except Exception as caught:
            error = explained(caught)
            task = Task(name, "failed", text=str(error).encode(errors="replace").decode(), code=error.code)
        self.latest = replace(task, ended=datetime.now(UTC))
