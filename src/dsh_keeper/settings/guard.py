"""Settings of the guard."""

from __future__ import annotations

from msgspec import Struct


class GuardSettings(Struct, rename="camel", frozen=True, kw_only=True):
    enabled: bool = True
    docs_dir: str = ".dsh-maintainer-doc-guard"
