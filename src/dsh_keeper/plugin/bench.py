"""What a job in the worker is given: the vault, kept open between jobs, and a way to report progress."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from time import monotonic

from dsh_keeper.history.context import Advance, Context
from dsh_keeper.history.plugin_health import Launch
from dsh_keeper.plugin.link import Link
from dsh_keeper.plugin.worker import Progress
from dsh_keeper.settings.file import load

_PROGRESS_EVERY = 0.2


def context_of(launch: Launch) -> Context:
    return Context(store=launch.store, home=launch.home, key_file=launch.key_file, keeper_dir=Path(launch.keeper_dir))


class Bench:
    def __init__(self, launch: Launch, link: Link) -> None:
        self.launch = launch
        self._link = link
        self._kept: Context | None = None

    @property
    def context(self) -> Context:
        """It lasts until the settings change or a job fails."""
        if not self._kept:
            from dsh_keeper.history.access import NEW_PASSPHRASE_VARIABLE

            self._kept = context_of(self.launch)
            self._kept.progress = self._progress
            # What the host's environment happens to hold must not decide which key is used.
            for variable in (self._kept.settings.passphrase_env, NEW_PASSPHRASE_VARIABLE):
                os.environ.pop(variable, None)
        return self._kept

    @contextmanager
    def one_job(self) -> Iterator[None]:
        if self._kept and load(self._kept.keeper_dir) != (self._kept.settings, self._kept.settings_problems):
            self.close()
        try:
            yield
        except Exception:
            self.close()
            raise

    def close(self) -> None:
        kept, self._kept = self._kept, None
        if kept:
            kept.resources.close()

    @contextmanager
    def _progress(self, label: str, total: int) -> Iterator[Advance]:
        done, told = 0, monotonic()

        def advance(size: int) -> None:
            nonlocal done, told
            done += size
            if monotonic() - told > _PROGRESS_EVERY:
                told = monotonic()
                self._link.notify("progress", Progress(label, done, total))

        yield advance
