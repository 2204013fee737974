"""The packs that this machine has seen in each copy, so that a rolled-back copy is noticed."""

from __future__ import annotations

from pathlib import Path

from msgspec import Struct

from dsh_keeper.history.device import short_hash
from dsh_keeper.history.memos import Memo
from dsh_keeper.storage import disk
from dsh_keeper.vault.pack import Pack
from dsh_keeper.vault.records import FileVersion, Segment, StreamHeader, now
from dsh_keeper.vault.vault import Vault


class Sighting(Struct, array_like=True):
    location: str
    time: int
    packs: dict[bytes, list[str]]  # with their session ids, to name what a lost pack took along


def sessions_in(pack: Pack) -> list[str]:
    records = (r for r in pack.index.records if isinstance(r, Segment | StreamHeader | FileVersion))
    return sorted({record.conversation[0] for record in records if record.conversation})


def last_seen(keeper_dir: Path, copy: Vault) -> dict[bytes, list[str]]:
    sighting = _memo(keeper_dir, copy, short_hash(copy.store.location)).load(Sighting)
    return sighting.packs if sighting else {}


def remember(keeper_dir: Path, copy: Vault) -> None:
    """Note what a copy holds. A pack stays noted until it is replaced or written off."""
    before, excused = last_seen(keeper_dir, copy), copy.replaced | copy.catalogue.written_off
    packs = {pack_id: names for pack_id, names in before.items() if pack_id not in excused}
    for pack_id in copy.packs.keys() - packs.keys() - excused:
        packs[pack_id] = sessions_in(copy.packs[pack_id].pack)
    if packs != before:
        _memo(keeper_dir, copy, short_hash(copy.store.location)).save(Sighting(copy.store.location, now(), packs))


def other_copies(keeper_dir: Path, vault: Vault) -> list[Sighting]:
    own = short_hash(vault.store.location)
    names = sorted(path.name for path in _folder(keeper_dir, vault.id).glob("[0-9a-f]*") if path.name != own)
    return [sighting for name in names if (sighting := _memo(keeper_dir, vault, name).load(Sighting))]


def drop(keeper_dir: Path, location: str) -> None:
    for path in (keeper_dir / "seen").glob(f"*/{short_hash(location)}"):
        disk.delete(path)


def _folder(keeper_dir: Path, vault_id: str) -> Path:
    return keeper_dir / "seen" / vault_id


def _memo(keeper_dir: Path, vault: Vault, name: str) -> Memo:
    return Memo(_folder(keeper_dir, vault.id) / name, vault, version="1")
