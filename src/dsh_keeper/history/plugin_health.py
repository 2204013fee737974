"""What the plugin leaves in keeper's folder about one DSH home, and what that says of its health.

Each fact has a file of its own that is replaced whole, so several hosts can share a home without a lock.
The adapter writes `host.json` and the failures of the Python process, which cannot report its own death.
"""

from __future__ import annotations

import os
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import Literal, TypeVar

import msgspec
from msgspec import field

from dsh_keeper.dsh.layout import find_logs
from dsh_keeper.reports import Data, Problem, Severity
from dsh_keeper.storage import disk
from dsh_keeper.wording import local_time, moment

T = TypeVar("T")
Hooks = Literal["attached", "partial", "unavailable"]

PACKAGE = "profiles/.plugins/dsh-keeper"  # the host resolves its own packages only for files under profiles/
PATCH_FILE = "cordis.patch.yml"
_RECOVERED_SHOWN_MS = 86_400_000


class Launch(Data):
    """Every path that the plugin needs, fixed at installation. An empty store or key file follows the settings."""

    python: str
    keeper_dir: str
    home: str
    state: str
    store: str = ""
    key_file: str = ""


class HostFacts(Data):
    """What a running host said of itself. It is `stale` when a host has started without the plugin since."""

    version: str | None = None
    log_format: int | None = None
    event_types: list[str] = field(default_factory=list)
    stale: bool = False


class _Run(HostFacts):
    pid: int = 0
    hooks: dict[str, bool] = field(default_factory=dict)


class Failure(Data):
    code: str
    message: str
    time: int
    severity: Severity = "error"
    recovered: bool = False

    def problem(self) -> Problem:
        when = local_time(moment(self.time))
        if self.recovered:
            return Problem(self.code, f"The plugin has recovered from this failure of {when}: {self.message}", "note")
        return Problem(self.code, f"In the plugin, at {when}: {self.message}", self.severity)


class PluginHealth(Data):
    installed: bool
    hooks: Hooks = "unavailable"
    missing_hooks: list[str] = field(default_factory=list)
    last_seen: datetime | None = None
    host_version: str | None = None
    store: str | None = None  # only where the installation chose one
    problems: list[Problem] = field(default_factory=list)


def state_folder(keeper_dir: Path, home: Path) -> Path:
    from blake3 import blake3

    return keeper_dir / "plugin" / blake3(os.fsencode(os.path.normcase(os.path.realpath(home)))).hexdigest(8)


def launch_file(home: Path) -> Path:
    return home / PACKAGE / "launch.json"


def read_launch(home: Path) -> Launch | None:
    return _read(launch_file(home), Launch)


def installed_mark(state: Path) -> Path:
    """Outside the home, so that the plugin is missed when the home is wiped."""
    return state / "installed"


def health(keeper_dir: Path, home: Path) -> PluginHealth:
    launch = read_launch(home)
    state = Path(launch.state) if launch else state_folder(keeper_dir, home)
    if not launch or not _is_in_patch(home):
        gone = f"The plugin is gone from {home}, so nothing is captured by itself. Run `keeper plugin install`."
        return PluginHealth(False, problems=[Problem("PLUGIN_GONE", gone, "note")] * installed_mark(state).exists())
    run, seen, failed = _read(state / "host.json", _Run), _modified(state / "host.json"), failures(state)
    result = PluginHealth(True, store=launch.store or None, problems=[each.problem() for each in failed.values()])
    works = "process" not in failed or failed["process"].recovered
    if not os.path.exists(launch.python):
        message = f"The plugin's Python, {launch.python}, no longer exists. Run `keeper plugin install`."
        result.problems.append(Problem("PLUGIN_PYTHON_MISSING", message, "error"))
        works = False
    if started := _started_alone(home, run, max(seen, _modified(installed_mark(state)))):
        result.problems.append(_not_loaded(home, started))
        works = False
    if run:
        result.last_seen, result.host_version = moment(seen), run.version
        result.missing_hooks = sorted(name for name, attached in run.hooks.items() if not attached)
        result.hooks = hook_state(run.hooks) if works else "unavailable"
    if works and result.missing_hooks:
        message = f"This DSH did not accept the plugin's hooks for: {', '.join(result.missing_hooks)}. Upgrade keeper."
        result.problems.append(Problem("PLUGIN_HOOKS_MISSING", message, "error"))
    return result


def hook_state(hooks: dict[str, bool]) -> Hooks:
    return "unavailable" if not any(hooks.values()) else "attached" if all(hooks.values()) else "partial"


def recorded_host(keeper_dir: Path, home: Path) -> HostFacts | None:
    path = state_folder(keeper_dir, home) / "host.json"
    if run := _read(path, _Run):
        return HostFacts(run.version, run.log_format, run.event_types, bool(_started_alone(home, run, _modified(path))))
    return None


def mark_seen(state: Path) -> None:
    with suppress(OSError):
        os.utime(state / "host.json")


def failures(state: Path) -> dict[str, Failure]:
    """The latest failure of each part of the plugin, unless it was overcome long ago."""
    found = ((path.stem, _read(path, Failure)) for path in sorted(state.glob("failures/*.json")))
    since = now() - _RECOVERED_SHOWN_MS
    return {part: failure for part, failure in found if failure and (not failure.recovered or failure.time > since)}


def record_failure(state: Path, part: str, failure: Failure | None) -> None:
    path = state / "failures" / f"{part}.json"
    if failure:
        disk.save(path, msgspec.json.encode(failure), durable=False)
    else:
        disk.delete(path)


def announce(keeper_dir: Path, home: Path, session_ids: Iterable[str]) -> None:
    """Have the web UI list conversations that were just written into the home, now or when it next starts."""
    if ids := list(session_ids):
        path = state_folder(keeper_dir, home) / "arrivals" / f"{now()}-{os.urandom(4).hex()}.json"
        with suppress(OSError):  # they would only lack a title until they are opened
            disk.save(path, msgspec.json.encode(ids), durable=False)


def arrivals(state: Path) -> Iterator[list[str]]:
    """The announced conversations, in batches. Each is dropped when the caller asks for the next."""
    for path in sorted(state.glob("arrivals/*.json"), reverse=True):
        yield _read(path, list[str]) or []
        disk.delete(path)


def now() -> int:
    return time.time_ns() // 1_000_000


def _read(path: Path, kind: type[T]) -> T | None:
    try:
        return msgspec.json.decode(path.read_bytes(), type=kind)
    except (OSError, ValueError):
        return None


def _modified(path: Path | str) -> int:
    try:
        return os.stat(path).st_mtime_ns // 1_000_000
    except OSError:
        return 0


def _is_in_patch(home: Path) -> bool:
    try:
        return PACKAGE.encode() in (home / PATCH_FILE).read_bytes()
    except OSError:
        return False


def _started_alone(home: Path, run: _Run | None, seen: int) -> int:
    """When a host started without the plugin, if one has since `seen`. Each start rewrites its profile's root file."""
    started = max(map(_modified, home.glob("profiles/*/cordis.yml")), default=0)
    return started if started > seen and not (run and _still_runs(run.pid, seen)) else 0


def _still_runs(pid: int, since: int) -> bool:
    import psutil

    try:
        process = psutil.Process(pid)
        return process.create_time() * 1000 <= since and process.status() != psutil.STATUS_ZOMBIE
    except psutil.Error:
        return False


def _not_loaded(home: Path, started: int) -> Problem:
    message = (
        f"DSH started at {local_time(moment(started))} without loading the plugin, as after an upgrade of DSH that "
        "breaks it. Run `keeper snapshot` now, then upgrade keeper and run `keeper plugin install`."
    )
    was_used = any(_modified(log.path) > started for log in find_logs(home))
    return Problem("PLUGIN_NOT_LOADED", message, "error" if was_used else "note")
