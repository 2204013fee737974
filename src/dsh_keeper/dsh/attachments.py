"""Images and files that events refer to, and where the host keeps them."""

from __future__ import annotations

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from msgspec import Struct

from dsh_keeper.dsh.events import Event, text_of
from dsh_keeper.dsh.layout import is_usable_name
from dsh_keeper.places import unlimited

MARKER = b'"attachmentId"'
_ID = re.compile(r"sha256:([0-9a-f]{64})")


class Reference(Struct, frozen=True, array_like=True, order=True):
    sha256: str
    file_name: str = ""  # empty for an image


def references(event: Event) -> Iterator[Reference]:
    """References can sit at any depth of any event."""
    waiting: list[tuple[Any, bool]] = [(event, False)]
    while waiting:
        value, in_file = waiting.pop()
        if isinstance(value, list):
            waiting.extend((item, False) for item in value)
        elif isinstance(value, dict):
            if match := _ID.fullmatch(text_of(value.get("attachmentId"))):
                yield Reference(match[1], (text_of(value.get("name")) or "file") if in_file else "")
            waiting.extend((item, value.get("type") == "file") for item in value.values())


def paths(home: Path, reference: Reference) -> list[Path]:
    """Every place where the host keeps this attachment. A name that could leave its folder has none of its own."""
    root, digest, name = unlimited(home) / "attachments" / "v1", reference.sha256, reference.file_name
    if not name:
        return [root / "objects" / digest[:2] / digest]
    named = [root / "files" / digest[:2] / digest / name] if is_usable_name(name) else []
    return [root / "file-objects" / digest[:2] / digest, *named]
