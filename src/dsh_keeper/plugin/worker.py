"""History jobs run in a child process of low priority, where they cannot hold up a decision of the guard.

A job is a function `job(bench, **arguments)` in a module of this package, named as `module.function`.
"""

from __future__ import annotations

import os
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from importlib import import_module
from typing import Any, TypeVar

import msgspec

from dsh_keeper.history.plugin_health import Launch
from dsh_keeper.plugin.link import Link, LinkClosed
from dsh_keeper.reports import Data, KeeperError

T = TypeVar("T")
PYTHON_OPTIONS = ("-E", "-P")  # neither the host's environment nor its folder decides what is imported
_UNUSED_SECONDS = 600
_IDLE_CHECKS = 18  # ten seconds apart: longer than any time-out of the network


class Progress(Data):
    label: str
    done: int
    total: int


class _Job(Data):
    name: str
    arguments: dict[str, Any]


class Worker:
    """Runs one job at a time. The process starts when needed, and gives its memory back when long unused."""

    def __init__(self, launch: Launch) -> None:
        self._launch = launch
        self._turn = threading.Lock()
        self._child: tuple[subprocess.Popen[bytes], Link] | None = None
        self._retirement: threading.Timer | None = None

    def run(
        self, job: str, result: type[T], progress: Callable[[Progress], None] = lambda _: None, **arguments: object
    ) -> T:
        with self._turn:
            if self._retirement:
                self._retirement.cancel()
            if not self._child or self._child[0].poll() is not None:
                self._child = self._start()
            process, link = self._child
            link.handle("progress", Progress, progress)
            try:
                return link.call("run", _Job(job, arguments), result, _Pulse(process.pid).beats)
            except KeeperError as error:
                if error.code in ("BROKEN_INSTALLATION", "PLUGIN_BUG"):  # an upgrade may have mixed two versions in it
                    process.kill()
                    process.wait()
                if error.code not in ("LINK_CLOSED", "NO_ANSWER"):
                    raise
                process.kill()
                code = process.wait()
                what = f"stopped with exit code {code}" if isinstance(error, LinkClosed) else "stopped making progress"
                raise KeeperError("WORKER_LOST", f"The process that runs history jobs {what}.") from None
            finally:
                self._retirement = threading.Timer(_UNUSED_SECONDS, self.retire)
                self._retirement.daemon = True
                self._retirement.start()

    def retire(self) -> None:
        """Let the process go. The next job starts another."""
        with self._turn:
            if self._child and self._child[0].stdin:
                self._child[0].stdin.close()
                self._child[0].wait()

    def _start(self) -> tuple[subprocess.Popen[bytes], Link]:
        flags = 0
        if sys.platform == "win32":
            flags = subprocess.BELOW_NORMAL_PRIORITY_CLASS | subprocess.CREATE_NO_WINDOW
        process = subprocess.Popen(
            [sys.executable, *PYTHON_OPTIONS, "-m", __name__, msgspec.json.encode(self._launch).decode()],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            creationflags=flags,
        )
        assert process.stdin
        assert process.stdout
        link = Link(process.stdout, process.stdin)
        threading.Thread(target=link.serve, daemon=True).start()
        return process, link


class _Pulse:
    """Tells a long job from a hung one: only the first uses the processor."""

    def __init__(self, pid: int) -> None:
        self._pid, self._used, self._idle = pid, -1.0, 0

    def beats(self) -> bool:
        import psutil

        used = self._used
        with suppress(psutil.Error):
            process = psutil.Process(self._pid)  # in a Windows venv, a launcher whose child does the work
            used = sum(sum(each.cpu_times()[:2]) for each in (process, *process.children()))
        self._used, self._idle = used, self._idle + 1 if used == self._used else 0
        return self._idle < _IDLE_CHECKS


def _work() -> None:
    if sys.platform != "win32":
        os.nice(10)
    link = Link.over_stdio()
    from dsh_keeper.plugin.bench import Bench

    bench = Bench(msgspec.json.decode(sys.argv[1], type=Launch), link)

    def run(job: _Job) -> object:
        module, _, function = job.name.rpartition(".")
        with bench.one_job():
            return getattr(import_module(f"dsh_keeper.plugin.{module}"), function)(bench, **job.arguments)

    link.handle("run", _Job, run)
    link.serve()
    bench.close()


if __name__ == "__main__":
    _work()
