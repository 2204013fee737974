"""One DSH home on one machine: its identity, and what it remembers."""

from __future__ import annotations

import os
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import TypeVar

import msgspec
from blake3 import blake3
from msgspec import Struct

from dsh_keeper.storage import disk

State = TypeVar("State")


class Profile(Struct, rename="camel"):
    name: str = ""
    maps: list[tuple[str, str]] = []
    imported: list[str] = []  # vaults of the original that need no more reminders
    quarantined: dict[str, list[str]] = {}  # session id: the rules that stopped it


def read_state(path: Path, kind: type[State]) -> State:
    """A small JSON file of ours. One that is absent or broken reads as empty."""
    with suppress(FileNotFoundError, NotADirectoryError, msgspec.DecodeError, UnicodeError):
        return msgspec.json.decode(path.read_bytes(), type=kind)
    return kind()


def write_state(path: Path, value: object, *, durable: bool = True) -> None:
    disk.save(path, msgspec.json.encode(value), durable=durable)


def short_hash(text: str) -> str:
    return blake3(text.encode(errors="surrogatepass")).hexdigest(8)


class Device:
    def __init__(self, keeper_dir: Path, home: Path) -> None:
        self._machine_file = keeper_dir / "devices" / "machine-id"
        self._home = os.path.normcase(os.path.realpath(home))
        self.folder = keeper_dir / "devices" / short_hash(self._home)

    @cached_property
    def id(self) -> str:
        """Asking for it creates this machine's identity. Jobs that only read use `known_id`."""
        if not self._machine_file.exists():
            disk.save(self._machine_file, os.urandom(16).hex().encode())
        return self.known_id

    @property
    def known_id(self) -> str:
        try:
            return short_hash(self._machine_file.read_bytes().hex() + self._home)
        except FileNotFoundError:
            return ""

    def name(self, configured: str = "") -> str:
        if chosen := configured or self.profile().name:
            return chosen
        from socket import gethostname

        return gethostname()

    def profile(self) -> Profile:
        return read_state(self.folder / "profile.json", Profile)

    def remember(self, **changes: object) -> None:
        before = self.profile()
        if (after := msgspec.structs.replace(before, **changes)) != before:
            write_state(self.folder / "profile.json", after)
