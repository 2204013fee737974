"""The result of analysing one command line."""

from __future__ import annotations

from typing import Literal

from msgspec import Struct

Shell = Literal["bash", "pwsh", "cmd"]


class Effects(Struct, frozen=True, kw_only=True):
    """Paths are as `Place.resolve` gives them and may hold `*` or `?`. Those that cannot be resolved are left out."""

    read_only: bool
    """Every part is known to change nothing. An unknown program is not read-only, though it names no write."""
    reads: tuple[str, ...] = ()
    """The files that it prints whole."""
    writes: tuple[str, ...] = ()
    deletes: tuple[str, ...] = ()
    cwds: tuple[str, ...] = ()
    """Where it may leave its shell."""
    irreversible: str | None = None
    """Why the command cannot be undone, as a sentence."""
    culprit: str | None = None
    """The simple command at fault, which is the text that an allow pattern has to match."""
    excused: str | None = None
    """Why it would be irreversible but for an allow pattern."""
