"""What a job in the worker is given."""

from __future__ import annotations

from dsh_keeper.history.plugin_health import Launch
from dsh_keeper.plugin.link import Link
from dsh_keeper.plugin.worker import Progress


class Bench:
    def __init__(self, launch: Launch, link: Link) -> None:
        self.launch = launch
        self._link = link

    def progress(self, done: int, total: int) -> None:
        self._link.notify("progress", Progress(done, total))
