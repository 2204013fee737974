"""Ctrl-C without a traceback, wherever it strikes. Every job is safe to stop at any point."""

from __future__ import annotations

import os
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NoReturn

EXIT_CODE = 130
MESSAGE = "Interrupted. Nothing was lost: run the command again to finish."


@contextmanager
def handled() -> Iterator[None]:
    """Python turns an interrupt within an import into another error, and drops one within a finaliser."""
    was_pressed = False

    def on_signal(*_: object) -> NoReturn:
        nonlocal was_pressed
        was_pressed = True
        raise KeyboardInterrupt

    signal.signal(signal.SIGINT, on_signal)
    sys.unraisablehook = lambda event: _stop() if was_pressed else sys.__unraisablehook__(event)
    try:
        yield
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    except BaseException:
        if was_pressed:
            _stop()
        raise


def _stop() -> NoReturn:
    os.write(2, f"keeper: error: {MESSAGE} [INTERRUPTED]\n".encode())
    os._exit(EXIT_CODE)
