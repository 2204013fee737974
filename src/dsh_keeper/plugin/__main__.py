"""The long-lived process. The adapter starts it as `python -m dsh_keeper.plugin LAUNCH`, with LAUNCH as JSON."""

from __future__ import annotations

import gc
import os
import sys
from importlib import import_module

import msgspec

from dsh_keeper.history.plugin_health import Launch, mark_seen
from dsh_keeper.plugin.link import Link, explained
from dsh_keeper.plugin.service import Service

# Modules of this package, each with `attach(service)`. One that fails leaves the others working.
FEATURES = (
    "commands",
    "history",
    "arrivals",
    "guard",
    "panel.routes",
    "package",
)


def main() -> None:
    launch = msgspec.json.decode(sys.argv[1], type=Launch)
    os.environ.update(KEEPER_DIR=launch.keeper_dir, DSH_HOME=launch.home)
    service = Service(Link.over_stdio(), launch)
    service.link.handle("ping", type(None), lambda _: True)
    for feature in FEATURES:
        try:
            import_module(f"dsh_keeper.plugin.{feature}").attach(service)
            service.works(f"start-{feature}")
        except Exception as error:
            service.failed(f"start-{feature}", explained(error))
    service.works("process")
    gc.freeze()  # a full collection over the imported modules would delay a decision by milliseconds
    service.link.notify("ready")
    service.link.serve()
    mark_seen(service.state)
    for finish in service.at_exit:
        finish()
    os._exit(0)  # everything is on disk, and the host may be waiting


if __name__ == "__main__":
    main()
