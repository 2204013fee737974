"""Settings of the vault and of automatic capture."""

from __future__ import annotations

from typing import Annotated, Literal

from msgspec import Meta, Struct

SecretPolicy = Literal["flag", "quarantine"]
MIN_CHUNK_BYTES = 1
MAX_CHUNK_BYTES = 8 << 20
DAY_MS = 86_400_000


class HistorySettings(Struct, rename="camel", frozen=True, kw_only=True):
    capture: bool = True
    store: str = ""
    key_file: str = ""
    passphrase_env: Annotated[str, Meta(min_length=1)] = "KEEPER_PASSPHRASE"
    device_name: Annotated[str, Meta(max_length=200)] = ""
    auto_snapshot_on_flush: bool = True
    debounce_ms: Annotated[int, Meta(ge=0, le=DAY_MS)] = 2000
    snapshot_min_interval_ms: Annotated[int, Meta(ge=0, le=DAY_MS)] = 30_000
    sync_interval_ms: Annotated[int, Meta(ge=0, le=DAY_MS)] = 300_000
    max_chunk_bytes: Annotated[int, Meta(ge=MIN_CHUNK_BYTES, le=MAX_CHUNK_BYTES)] = 1 << 20
    secret_scan: bool = True
    secret_scan_allow: tuple[str, ...] = ()
    secret_scan_entropy: bool = False
    on_secret: SecretPolicy = "flag"
    capture_attachments: bool = True
    exclude_projects: tuple[str, ...] = ()
    auto_compact: bool = True
    compact_min_packs: Annotated[int, Meta(ge=2, le=10_000)] = 50
