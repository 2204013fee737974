"""Sealing everything under a new master key, for when a key has been stolen."""

from __future__ import annotations

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from msgspec import field

from dsh_keeper.history import access, remotes, sightings, succession
from dsh_keeper.history.context import Context
from dsh_keeper.history.exchange import Exchange
from dsh_keeper.history.keys import new_key
from dsh_keeper.reports import KeeperError, Report, UsageError, explained
from dsh_keeper.storage.store import open_store
from dsh_keeper.vault import identity, lifecycle
from dsh_keeper.vault.records import Predecessor
from dsh_keeper.vault.vault import Vault


class RotationReport(Report):
    store_id: str
    previous_store_id: str
    replaced_copies: list[str] = field(default_factory=list)


def rotate(ctx: Context, key_file: Path | None = None) -> RotationReport:
    """No old key carries over: any of them may be the stolen one."""
    with ctx.exclusively("identity"):
        old = ctx.open(write=True)
        places = _copies(ctx, old.vault)
        is_private = ctx.store_is_ours and not places
        is_private = is_private and not any(slot.portable for slot in old.vault.catalogue.slots.values())
        keys = [] if is_private and not key_file else [new_key(ctx, key_file)]
        if not keys or not lifecycle.open_vault(ctx.store, old.vault.id, keys[0][0].text):
            succession.clear_unfinished(ctx.store, old.vault)
            vault = lifecycle.new_vault(ctx.store, identity.new_id(rotated_from=old.vault.id))
            stored_key = access.stored_secret(ctx, old.vault.id) is not None
            succession.take_over(ctx, old, vault, keys, stored_key=stored_key, revoke=True)
        elif not _is_unfinished(ctx, old.vault, places):
            message = "That key opens the present vault, so it would lock nobody out. Choose a new one."
            raise UsageError("SAME_KEY", message)
    vault = ctx.vault(write=True)
    report = RotationReport(vault.id, old.vault.id)
    report.problems += succession.switch_key(ctx, old.secret, keys[0][0]) if keys else ()
    for left in succession.absorb(ctx, succession.predecessors_in(ctx.store, vault), vault, report.problems):
        lifecycle.retire(left, vault)
    for location, command in sorted(places.items()):
        try:
            exchange = Exchange(ctx, open_store(location), report)
            if access.current_id(exchange.store) not in (vault.id, *vault.catalogue.predecessors):
                raise KeeperError("COPY_NOT_REPLACED", "It is not connected.")
            exchange.absorb_predecessors(rotating=True)
            exchange.push()
            report.replaced_copies.append(location)
        except (KeeperError, OSError) as error:
            advice = f"Run `keeper {command}` with it to replace it."
            report.add("COPY_NOT_REPLACED", f"The old key still opens {location}. {explained(error)} {advice}")
    message = "Other machines join again with `keeper sync` and the new key. What the old key could read stays read."
    report.add("ROTATED", message, "note")
    return report


def _copies(ctx: Context, vault: Vault) -> dict[str, str]:
    """Every place where this machine has seen the vault or a revoked predecessor, with the command that updates it."""
    revoked = (Vault(vault.store, old.vault, old.master_key) for old in _revoked(vault))
    seen = (copy.location for one in (vault, *revoked) for copy in sightings.other_copies(ctx.keeper_dir, one))
    return dict.fromkeys(seen, "export") | {remote.location: "sync" for remote in remotes.remembered(ctx)}


def _is_unfinished(ctx: Context, vault: Vault, places: Iterable[str]) -> bool:
    """Whether an earlier rotation has left a copy that its old key opens."""
    for location in (ctx.store.location, *places):
        with suppress(KeeperError, OSError):
            if {entry.name for entry in open_store(location).entries()} & {old.vault for old in _revoked(vault)}:
                return True
    return False


def _revoked(vault: Vault) -> list[Predecessor]:
    return [old for old in vault.catalogue.predecessors.values() if old.revoked]
