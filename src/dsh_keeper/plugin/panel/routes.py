"""Every request of the panel: its route, its checked body, and an answer that is always JSON."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import msgspec

from dsh_keeper.plugin.link import explained
from dsh_keeper.plugin.panel import documents, guard, history, tasks
from dsh_keeper.plugin.panel.sessions import Sessions
from dsh_keeper.plugin.service import Service
from dsh_keeper.reports import Data, KeeperError, Report

Routes = dict[str, tuple[type[Any], Callable[[Any], object]]]

_STATUS = {
    "BAD_REQUEST": 400,
    "UNKNOWN_ROUTE": 404,
    "NO_SUCH_SESSION": 404,
    "UNKNOWN_SESSION": 404,
    "DOCUMENT_CHANGED": 409,
    "BUSY": 409,
    "DOCUMENT_TOO_LARGE": 413,
    "PLUGIN_BUG": 500,
}
_REFUSED = 422


class Request(Data):
    route: str
    body: str


class Response(Data):
    status: int
    body: str


def attach(service: Service) -> None:
    sessions = Sessions(service)
    notes, knobs = documents.Documents(service, sessions), guard.Knobs(service)
    vault, running = history.History(service, sessions), tasks.Tasks(service)
    routes: Routes = {
        "documents": (documents.Choice, notes.show),
        "documents/save": (documents.Edit, notes.save),
        "documents/resolve": (documents.Resolution, notes.resolve),
        "documents/default": (documents.Choice, notes.make_default),
        "guard": (Data, lambda _: guard.activity(service)),
        "settings": (Data, lambda _: knobs.show()),
        "settings/set": (guard.Turn, knobs.turn),
        "history": (history.About, vault.overview),
        "history/conversations": (history.Listing, vault.job("browsing.conversations")),
        "history/search": (history.Query, vault.job("browsing.search")),
        "history/transcript": (history.Passage, vault.job("browsing.transcript")),
        "history/secrets": (Data, vault.job("browsing.secrets")),
        "history/open": (history.Wanted, vault.open),
        "task": (Data, lambda _: running.latest),
        "task/start": (tasks.Start, running.start),
        "task/connect": (tasks.SetUp, running.connect),
    }
    service.link.handle("panel/request", Request, lambda request: _respond(routes, request), slow=True)


def _respond(routes: Routes, request: Request) -> Response:
    try:
        return Response(200, msgspec.json.encode(_answer(routes, request)).decode())
    except Exception as caught:
        error = explained(caught)
        problem = KeeperError(error.code, str(error).encode(errors="replace").decode()).problem()
        return Response(_STATUS.get(error.code, _REFUSED), msgspec.json.encode(Report(problems=[problem])).decode())


def _answer(routes: Routes, request: Request) -> object:
    if request.route not in routes:
        raise KeeperError("UNKNOWN_ROUTE", "keeper has no such route. Restart DSH and reload the page.")
    kind, answer = routes[request.route]
    try:
        body = msgspec.json.decode(request.body, type=kind)
    except (msgspec.DecodeError, RecursionError) as error:
        raise KeeperError("BAD_REQUEST", f"The request cannot be used: {error}.") from None
    return answer(body)
