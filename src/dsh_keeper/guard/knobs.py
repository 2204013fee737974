"""The ten settings that the panel offers."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from msgspec import inspect

from dsh_keeper.reports import Data, UsageError
from dsh_keeper.settings import file
from dsh_keeper.settings.guard import KNOBS


class Knob(Data):
    name: str
    key: str
    value: bool | int
    default: bool | int
    minimum: int | None
    maximum: int | None


def knobs(settings: file.Settings) -> list[Knob]:
    values, defaults, schema = file.flatten(settings), file.flatten(file.Settings()), inspect.type_info(file.Settings)
    found = []
    for name, key in KNOBS.items():
        kind: Any = schema
        for part in key.split("."):
            kind = next(field.type for field in kind.fields if field.encode_name == part)
        found.append(Knob(name, key, values[key], defaults[key], getattr(kind, "ge", None), getattr(kind, "le", None)))
    return found


def turn(keeper_dir: Path, changes: Mapping[str, Any]) -> None:
    """Set knobs by name, or reset those given None. One bad name or value and nothing changes."""
    if not changes.keys() <= KNOBS.keys():
        raise UsageError("UNKNOWN_SETTING", f"There is no such knob. Choose from {', '.join(KNOBS)}.")
    file.update(keeper_dir, {KNOBS[name]: value for name, value in changes.items()})
