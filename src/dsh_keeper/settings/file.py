"""Reading and changing `settings.toml`. Keys are dotted paths, such as `guard.gate.dryRun`."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import msgspec

from dsh_keeper.reports import Problem, UsageError
from dsh_keeper.settings.guard import GuardSettings
from dsh_keeper.settings.history import HistorySettings
from dsh_keeper.storage import disk

MAX_BYTES = 1 << 20
PATH_KEYS = ("store", "keyFile", "excludeProjects")
_ANCHORED = r"[~/\\]|[A-Za-z][A-Za-z0-9+]*:"  # a drive or an address too, on any system


class Settings(HistorySettings, frozen=True, kw_only=True):
    guard: GuardSettings = GuardSettings()


def settings_path(keeper_dir: Path) -> Path:
    return keeper_dir / "settings.toml"


def flatten(settings: Settings) -> dict[str, Any]:
    """Every setting by its dotted key."""
    return dict(_leaves(msgspec.to_builtins(settings)))


def load(keeper_dir: Path) -> tuple[Settings, list[Problem]]:
    """The settings, with the default in place of each bad value, and a note that names its key."""
    path = settings_path(keeper_dir)
    try:
        text = _read(path)
        if not text:
            return Settings(), []
        import tomllib

        written = dict(_leaves(tomllib.loads(text)))
    except (OSError, ValueError, RecursionError) as error:
        return Settings(), [Problem("BAD_SETTINGS_FILE", f"{_unreadable(path, error)} Defaults apply.", "note")]
    good, problems = {}, []
    for key, value in written.items():
        try:
            _check(key, value)
            good[key] = value
        except UsageError as error:
            problems.append(Problem(error.code, f"{error} Its line in {path} is ignored.", "note"))
    return _build(good), problems


def hides_a_limit(problem: Problem) -> bool:
    """Whether what `load` had to ignore may have said what to keep out of the vault, or which vault to use."""
    about = r"(Bad value for|Did you mean) (capture|store|onSecret|excludeProjects)\b"
    return problem.code == "BAD_SETTINGS_FILE" or bool(re.search(about, problem.message))


def is_relative(path: str) -> bool:
    """Such a setting would name one place for a command and another for the plugin."""
    return bool(path) and not re.match(_ANCHORED, path)


def update(keeper_dir: Path, changes: Mapping[str, Any]) -> None:
    """Set each key, or reset it where the value is None. The user's comments and other lines stay."""
    import tomlkit

    path = settings_path(keeper_dir)
    try:
        document = tomlkit.parse(_read(path))
    except ValueError as error:
        raise UsageError("BAD_SETTINGS_FILE", _unreadable(path, error)) from None
    for key, value in changes.items():
        *parents, name = key.split(".")
        table: Any = document
        for parent in parents:
            if not isinstance(table.get(parent), Mapping):
                table[parent] = tomlkit.table(is_super_table=True)
            table = table[parent]
        if value is not None:
            _check(key, value)
            table[name] = value
        elif table.pop(name, None) is None:
            default_of(key)
    disk.save(path, tomlkit.dumps(document).encode())


def default_of(key: str) -> Any:
    defaults = flatten(Settings())
    if key not in defaults:
        from difflib import get_close_matches

        close = get_close_matches(key, defaults, 1)
        advice = f"Did you mean {close[0]}?" if close else "`keeper config list` shows them all."
        raise UsageError("UNKNOWN_SETTING", f"There is no setting {key}. {advice}")
    return defaults[key]


def _read(path: Path) -> str:
    if not path.exists():
        return ""
    if path.stat().st_size > MAX_BYTES:
        raise ValueError("it is larger than 1 MiB")
    return path.read_text(encoding="utf-8-sig")


def _unreadable(path: Path, error: Exception) -> str:
    return f"{path} cannot be read ({error}). Correct it and save it as UTF-8 TOML."


def _check(key: str, value: Any) -> None:
    default_of(key)
    try:
        _build({key: value})
    except msgspec.ValidationError as error:
        raise UsageError("BAD_SETTING", f"Bad value for {key}: {str(error).partition(' - at ')[0]}.") from None
    if key in PATH_KEYS and any(map(is_relative, [value] if isinstance(value, str) else value)):
        raise UsageError("BAD_SETTING", f"Bad value for {key}: Expected a whole path, or one that starts with ~.")


def _build(values: Mapping[str, Any]) -> Settings:
    tree: dict[str, Any] = {}
    for key, value in values.items():
        *parents, name = key.split(".")
        table = tree
        for parent in parents:
            table = table.setdefault(parent, {})
        table[name] = value
    return msgspec.convert(tree, Settings)


def _leaves(tree: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in tree.items():
        if isinstance(value, Mapping):
            yield from _leaves(value, f"{prefix}{name}.")
        else:
            yield prefix + name, value
