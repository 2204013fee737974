"""The history half of the plugin: wires capture and sync to the host, and adds their `/keeper` commands."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterator
from functools import cache

from dsh_keeper.history import plugin_health
from dsh_keeper.plugin.capture import Capture
from dsh_keeper.plugin.service import Invocation, Reply, Service
from dsh_keeper.plugin.sync import Sync
from dsh_keeper.reports import KeeperError, UsageError
from dsh_keeper.settings.file import Settings
from dsh_keeper.text import problems

_PUSH_WAIT = 1.5  # seconds for which an exiting host waits for the network. The push goes on without it
_SET_UP = (
    "Never type a passphrase in a conversation. To set a recovery passphrase and a remote, open Keeper in the right "
    "sidebar, whose History tab has a masked field, or run `keeper sync REMOTE` in a terminal."
)


class History:
    def __init__(self, service: Service) -> None:
        self.sync = Sync(service)
        self.capture = Capture(service, self.sync.captured)
        self._service = service

    def closed(self, session: str) -> None:
        self.capture.schedule.at_once()
        self.sync.closed(session)

    def finish(self) -> None:
        self.capture.finish()
        pushing = threading.Thread(target=self.sync.finish)
        pushing.start()
        pushing.join(_PUSH_WAIT)
        if pushing.is_alive():
            self._service.link.notify("finished")
            pushing.join()

    def status(self, _: Invocation) -> Reply:
        service = self._service
        hooks = service.link.call("hooks", None, dict[str, bool])
        state = plugin_health.hook_state(hooks)
        try:
            vault = service.local.run("jobs.status", Reply, hooks=state)
        except KeeperError as error:
            vault = Reply(f"{error} [{error.code}]", ok=False)
        named = ", ".join(name + ("" if attached else " MISSING") for name, attached in sorted(hooks.items()))
        facts = {"Hooks": f"{state} ({named})", **dict(_halves(service.settings))}
        if self.sync.moved_on:
            facts["Moved on"] = f"{', '.join(sorted(self.sync.moved_on))}: restart DSH to load the newer turns"
        found = [failure.problem() for failure in service.failures().values()]
        # The web UI shows only the start of a reply until it is expanded.
        lines = [*problems.render(found, 10), *(f"{label:<14}{text}" for label, text in facts.items()), "", vault.text]
        return Reply("\n".join(lines), ok=vault.ok and all(problem.severity == "note" for problem in found))

    def init(self, _: Invocation) -> Reply:
        reply = self._service.local.run("jobs.init", Reply)
        self.capture.schedule.at_once()
        return Reply(f"{reply.text}\n{_SET_UP}", reply.ok)

    def search(self, invocation: Invocation) -> Reply:
        if not invocation.text:
            raise UsageError("USAGE", "Say what to look for: /keeper search WORDS.")
        return self._service.local.run("jobs.search", Reply, text=invocation.text)


@cache
def history_of(service: Service) -> History:
    return History(service)


def attach(service: Service) -> None:
    history, link = history_of(service), service.link
    capture, sync = history.capture, history.sync

    def job(name: str) -> Callable[[Invocation], Reply]:
        return lambda _: service.local.run(f"jobs.{name}", Reply)

    link.handle("capture/changed", type(None), lambda _: capture.changed())
    link.handle("capture/closed", str, history.closed)
    link.handle("sync/opened", str, sync.opened)
    service.command("status", "what is protected, and whether the plugin is well", history.status)
    service.command("init", "create the vault if there is none", history.init)
    service.command("snapshot", "capture now", lambda _: capture.now().reply)
    service.command("verify", "read and check every byte of the vault", job("verify"))
    service.command("compact", "gather small packs into larger ones", job("compact"))
    service.command("attachments", "capture images and files that the vault lacks", job("attachments"))
    service.command("sync", "exchange with the remembered remotes now", lambda _: sync.now().reply)
    service.command("search WORDS", "find text in every conversation", history.search)
    service.at_exit.append(history.finish)
    capture.schedule.start()
    sync.schedule.start()


def _halves(settings: Settings) -> Iterator[tuple[str, str]]:
    window = f"at most once in a window of {settings.snapshot_min_interval_ms / 1000:g} s, and "
    when = f"{window * settings.auto_snapshot_on_flush}when a conversation closes"
    yield "Capture", when if settings.capture else "off (`keeper config set capture true`)"
    yield "Guard", "on" if settings.guard.enabled else "off (`keeper config set guard.enabled true`)"
