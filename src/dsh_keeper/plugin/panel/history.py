"""The History view's requests. The worker answers them, and its reports pass through undecoded."""

from __future__ import annotations

from collections.abc import Callable
from typing import Annotated, Literal

from msgspec import Meta, Raw
from msgspec.structs import asdict

from dsh_keeper.plugin.panel.sessions import SessionId, Sessions
from dsh_keeper.plugin.service import Service
from dsh_keeper.reports import Data

Among = Literal["all", "elsewhere", "branched"]
Count = Annotated[int, Meta(ge=0, le=2**31)]
Path = Annotated[str, Meta(max_length=4096, pattern=r"^[^\x00]*$")]


class About(Data):
    session: SessionId


class Listing(Data):
    among: Among = "all"
    start: Count = 0


class Query(Data):
    text: Annotated[str, Meta(max_length=1000)]


class Passage(Data):
    name: SessionId
    branch: str = ""
    start: Count = 0
    seq: Count | None = None  # in place of `start`: the page that shows this event


class Wanted(Data):
    name: SessionId
    branch: str = ""
    folder: Path = ""


class Opened(Data):
    """Either the conversation to show, or the folder for which the user must name one on this machine."""

    session: str = ""
    missing_folder: str = ""
    has_arrived: bool = False  # rather than being here already


class History:
    def __init__(self, service: Service, sessions: Sessions) -> None:
        self._service, self._sessions = service, sessions

    def job(self, name: str) -> Callable[[Data], Raw]:
        return lambda body: self._service.local.run(f"panel.{name}", Raw, **asdict(body))

    def overview(self, about: About) -> Raw:
        created_at = self._sessions.record(about.session).created_at
        return self._service.local.run("panel.overview.overview", Raw, session=about.session, created_at=created_at)

    def open(self, wanted: Wanted) -> Opened:
        opened = self._service.local.run("panel.opening.open_here", Opened, **asdict(wanted))
        if opened.has_arrived:  # listed before the browser goes there, for which the host reads every header
            self._service.link.call("arrivals/show", [opened.session], type(None), lambda: True)
        return opened
