"""Which vault a store holds.

Each vault lives in a folder named by its id, so two that are pushed to one place at once cannot mix.
"""

from __future__ import annotations

import os
import re
from operator import ne

import msgspec

from dsh_keeper.reports import KeeperError
from dsh_keeper.storage.store import Store

FORMAT = "dsh-keeper/vault/1"
MARKER = "vault.json"
_ID = re.compile(r"[0-9a-f]{16}")
_MAX_MARKER_BYTES = 4096


def new_id(rotated_from: str | None = None) -> str:
    """The first byte counts rotations, so that a rotated vault outranks its predecessor."""
    rotations = min(int(rotated_from[:2], 16) + 1, 0xFF) if rotated_from else 0
    return f"{rotations:02x}{os.urandom(7).hex()}"


def is_id(name: str) -> bool:
    return _ID.fullmatch(name) is not None


def outlives(name: str, vault_id: str) -> bool:
    """Whether `name` is the id of a vault that has been rotated more often."""
    return is_id(name) and name[:2] > vault_id[:2]


def marker(vault_id: str) -> bytes:
    return msgspec.json.encode({"format": FORMAT, "id": vault_id}) + b"\n"


def read_marker(store: Store, vault_id: str) -> bytes | None:
    for entry in store.entries(vault_id):
        if entry.name == MARKER and not entry.is_folder:
            return store.read(f"{vault_id}/{MARKER}", 0, min(entry.size, _MAX_MARKER_BYTES))
    return None


def find_vaults(store: Store) -> list[str]:
    """The ids of the vaults in a store. The first is the one in force."""
    names = sorted((e.name for e in store.entries() if e.is_folder and is_id(e.name)), reverse=True)
    markers = {name: text for name in names if (text := read_marker(store, name)) is not None}
    for text in markers.values():
        _refuse_other_format(store, text)
    # The marker is written last. A vault that lacks it counts only where there is no finished one.
    return list(markers) or [
        name for name in names if any(e.name.endswith(".json") for e in store.entries(f"{name}/keys"))
    ]


def _refuse_other_format(store: Store, text: bytes) -> None:
    try:
        declared = msgspec.json.decode(text, type=dict[str, object]).get("format", FORMAT)
    except (msgspec.DecodeError, UnicodeError, RecursionError):
        return  # damage, which verify reports
    name, version = FORMAT.rsplit("/", 1)
    is_misspelt = len(str(declared)) == len(FORMAT) and sum(map(ne, str(declared), name)) == 1
    if declared != FORMAT and not (is_misspelt and str(declared).endswith(version)):
        raise KeeperError(
            "UNKNOWN_FORMAT",
            f"The vault in {store.location} has the format {str(declared)[:60]!r}, and this keeper reads {FORMAT!r}. "
            f"Upgrade dsh-keeper. If no newer one has used this vault, delete its {MARKER} and run `keeper repair`.",
        )
