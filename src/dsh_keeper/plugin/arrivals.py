"""Lists conversations that keeper wrote into the home in the running web UI, with their workspace and title."""

from __future__ import annotations

import time
from contextlib import suppress

from dsh_keeper.history import plugin_health
from dsh_keeper.plugin.link import LinkClosed
from dsh_keeper.plugin.service import Service

_AT_A_TIME = 20
_LOOK_EVERY = 1  # second. The command line and other hosts restore too, and can only leave a file


def attach(service: Service) -> None:
    def deliver() -> None:
        for sessions in plugin_health.arrivals(service.state):
            for at in range(0, len(sessions), _AT_A_TIME):
                began = time.monotonic()
                service.link.call("arrivals/show", sessions[at : at + _AT_A_TIME], type(None), lambda: True)
                if at + _AT_A_TIME < len(sessions):  # the host reads each log, and keeps half its time for the user
                    time.sleep(time.monotonic() - began)

    def watch(_: None) -> None:
        with suppress(LinkClosed):
            while True:
                deliver()
                time.sleep(_LOOK_EVERY)

    service.link.handle("arrivals/watch", type(None), watch, slow=True)
