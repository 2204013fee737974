"""Sealing everything under a new master key, for when a key has been stolen."""

from __future__ import annotations

from pathlib import Path

from msgspec import field

from dsh_keeper.history import access, remotes, sightings, succession
from dsh_keeper.history.context import Context
from dsh_keeper.history.exchange import Exchange
from dsh_keeper.history.keys import new_key
from dsh_keeper.reports import KeeperError, Report, UsageError, explained
from dsh_keeper.storage.store import open_store
from dsh_keeper.vault import identity, lifecycle


class RotationReport(Report):
    store_id: str
    previous_store_id: str
    replaced_copies: list[str] = field(default_factory=list)


def rotate(ctx: Context, key_file: Path | None = None) -> RotationReport:
    """No old key carries over: any of them may be the stolen one."""
    with ctx.exclusively("identity"):
        old = ctx.open(write=True)
        places = {copy.location for copy in sightings.other_copies(ctx.keeper_dir, old.vault)}
        synced = {remote.location for remote in remotes.remembered(ctx)}
        is_private = ctx.store_is_ours and not places and not synced
        is_private = is_private and not any(slot.portable for slot in old.vault.catalogue.slots.values())
        keys = [] if is_private and not key_file else [new_key(ctx, key_file)]
        if keys and lifecycle.open_vault(ctx.store, old.vault.id, keys[0][0].text):
            raise UsageError(
                "SAME_KEY", "That key opens the present vault, so it would lock nobody out. Choose a new one."
            )
        succession.clear_unfinished(ctx.store, old.vault)
        vault = lifecycle.new_vault(ctx.store, identity.new_id(rotated_from=old.vault.id))
        stored_key = access.stored_secret(ctx, old.vault.id) is not None
        succession.take_over(ctx, old, vault, keys, stored_key=stored_key, revoke=True)
    report = RotationReport(vault.id, old.vault.id)
    for location in sorted(places | synced):
        try:
            exchange = Exchange(ctx, open_store(location), report)
            if access.current_id(exchange.store) not in vault.catalogue.predecessors:
                raise KeeperError("COPY_NOT_REPLACED", "It is not connected.")
            exchange.absorb_predecessors()
            exchange.push()
            report.replaced_copies.append(location)
        except (KeeperError, OSError) as error:
            advice = f"Run `keeper {'sync' if location in synced else 'export'}` with it to replace it."
            report.add("COPY_NOT_REPLACED", f"The old key still opens {location}. {explained(error)} {advice}")
    message = "Other machines join again with `keeper sync` and the new key. What the old key could read stays read."
    report.add("ROTATED", message, "note")
    return report
