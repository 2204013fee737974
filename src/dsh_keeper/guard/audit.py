"""The bounded log of live decisions. Several hosts may append to it at once."""

from __future__ import annotations

import os
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

import msgspec

from dsh_keeper.guard.decisions import Decision
from dsh_keeper.scanning import mask
from dsh_keeper.storage import disk
from dsh_keeper.wording import one_line

MAX_FILE_BYTES = 1 << 20
_MAX_TEXT = 600


def files(keeper_dir: Path) -> tuple[Path, Path]:
    """The current file, and the one that it replaces when it is full."""
    return keeper_dir / "guard" / "decisions.jsonl", keeper_dir / "guard" / "decisions.old.jsonl"


def masked(decision: Decision) -> Decision:
    """The decision as it may be stored or shown."""
    texts = {name: one_line(mask(getattr(decision, name)), _MAX_TEXT) for name in ("subject", "target", "reason")}
    return msgspec.structs.replace(decision, **texts)


def append(keeper_dir: Path, decision: Decision) -> Decision:
    """Returns what was stored."""
    current, old = files(keeper_dir)
    stored = masked(decision)
    disk.make_folder(current.parent)
    with open(current, "ab", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
        file.write(b"\n" + msgspec.json.encode(stored))  # a line torn by a crash then spoils no other
        full = file.tell() > MAX_FILE_BYTES
    if full:
        with suppress(OSError):  # Windows refuses while another process has it open; the next decision tries again
            disk.rename(current, old)
    return stored


def latest(keeper_dir: Path, limit: int, sessions: Collection[str] = ()) -> list[Decision]:
    """The newest decisions, oldest first."""
    found: list[Decision] = []
    for path in files(keeper_dir):
        with suppress(FileNotFoundError):
            for line in reversed(path.read_bytes().splitlines()):
                with suppress(msgspec.DecodeError, UnicodeDecodeError):
                    decision = msgspec.json.decode(line, type=Decision)
                    if not sessions or decision.session_id in sessions:
                        found.append(decision)
                if len(found) == limit:
                    return found[::-1]
    return found[::-1]
