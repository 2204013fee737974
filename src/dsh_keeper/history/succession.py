"""One vault taking the place of another: joining a remote's vault, rotating the key, and clearing away the old one."""

from __future__ import annotations

from collections.abc import Iterator

from msgspec.structs import replace

from dsh_keeper.history import access, sightings
from dsh_keeper.history.access import Opened, Secret
from dsh_keeper.history.context import Context
from dsh_keeper.history.conversations import History
from dsh_keeper.history.gaps import gaps
from dsh_keeper.history.init import store_new_key
from dsh_keeper.history.reseal import reseal
from dsh_keeper.history.transfer import Transferred, transfer
from dsh_keeper.places import absolute
from dsh_keeper.reports import KeeperError, Problem
from dsh_keeper.settings import file as settings_file
from dsh_keeper.storage.store import Store
from dsh_keeper.vault import identity, lifecycle, slots
from dsh_keeper.vault.records import Predecessor, now
from dsh_keeper.vault.vault import Vault
from dsh_keeper.vault.writer import record

NewKey = tuple[Secret, str]  # a key that a person holds, and its label


def join(ctx: Context, theirs: Opened, problems: list[Problem]) -> Transferred:
    """Make another copy's vault this machine's own. What the present one holds is sealed into it, once."""
    with ctx.exclusively("identity"):
        old, remote = ctx.opened if access.current_id(ctx.store) else None, theirs.vault
        vault = lifecycle.new_vault(ctx.store, remote.id, remote.master_key)
        received = transfer(ctx, remote, vault, problems, "Receiving")
        is_held_by_user = old is not None and old.secret.source != access.STORED_KEY
        # After a rotation, this machine's key may be the very one that was stolen.
        was_rotated = any(one.revoked for one in remote.catalogue.predecessors.values())
        carried = []
        if old and is_held_by_user and old.secret.text != theirs.secret.text and not was_rotated:
            carried.append((old.secret, label := f"key of {ctx.device.name(ctx.settings.device_name)}"))
            message = f"This machine's key, from {old.secret.source}, now opens the shared vault too, as {label!r}."
            problems.append(Problem("KEY_CARRIED", message, "note"))
        had_stored_key = old is not None and access.stored_secret(ctx, old.vault.id) is not None
        wants_stored_key = had_stored_key or (ctx.store_is_ours and not ctx.key_file and not is_held_by_user)
        take_over(ctx, old, vault, carried, stored_key=wants_stored_key, fallback=theirs)
        if old and not carried:
            problems += switch_key(ctx, old.secret, theirs.secret)
    return received


def take_over(
    ctx: Context,
    old: Opened | None,
    vault: Vault,
    keys: list[NewKey],
    *,
    stored_key: bool,
    revoke: bool = False,
    fallback: Opened | None = None,
) -> None:
    """Finish a vault that lies beside the old one in the context's store, then remove the old one."""
    device = ctx.device.id
    if old:
        problems = list(gaps(None, old.vault.refresh()))
        if not problems:
            transfer(ctx, old.vault, vault, problems, "Re-sealing")
        if problems:
            if not lifecycle.is_finished(vault):
                lifecycle.remove_vault(ctx.store, vault.id)
            message = f"This machine's vault is damaged, so it stays as it is. {problems[0].message}"
            raise KeeperError(problems[0].code, message)
    made = [(key, lifecycle.make_slot(vault, device, key.text, label, portable=True)) for key, label in keys]
    if stored_key:
        key, label = store_new_key(ctx, vault.id), f"machine {ctx.device.name(ctx.settings.device_name)}"
        made.insert(0, (key, lifecycle.make_slot(vault, device, key.text, label, portable=False)))
    earlier = [Predecessor(device, now(), old.vault.id, old.vault.master_key, revoke)] if old else []
    inherited = old.vault.catalogue.predecessors.values() if old else ()
    earlier += (replace(one, revoked=one.revoked or revoke) for one in inherited if one.vault != vault.id)
    record(vault, device, *earlier, *(slot for _, slot in made))
    lifecycle.write_small_files(vault)
    for emptied in absorb(ctx, [old.vault.refresh()], vault, []) if old else ():  # a snapshot may have come between
        lifecycle.retire(emptied, vault)
    if made:
        ctx.opened = Opened(vault, made[0][0], made[0][1].slot)
    elif fallback:
        ctx.opened = fallback._replace(vault=vault)
    sightings.remember(ctx.keeper_dir, vault)


def switch_key(ctx: Context, old: Secret, new: Secret) -> Iterator[Problem]:
    """Follow up when the key that the user gave no longer opens this machine's vault."""
    if old.source == access.STORED_KEY or old.text == new.text:
        return
    message = f"The key from {old.source} no longer opens the vault. Use {new.source} from now on."
    if old.path and ctx.settings.key_file and absolute(ctx.settings.key_file) == old.path:
        settings_file.update(ctx.keeper_dir, {"keyFile": new.path and str(new.path)})
        message += f" The setting keyFile {'now names it' if new.path else 'is cleared'}."
    yield Problem("KEY_CHANGED", f"{message} If you use the plugin, run `keeper plugin install` again.", "note")


def predecessors_in(store: Store, vault: Vault) -> list[Vault]:
    """Copies of vaults that this one took over. It has their keys."""
    known = vault.catalogue.predecessors
    present = (entry.name for entry in store.entries()) if known else ()
    return [Vault(store, one, known[one].master_key).refresh() for one in present if one in known and one != vault.id]


def absorb(ctx: Context, old_copies: list[Vault], vault: Vault, problems: list[Problem]) -> list[Vault]:
    """Take in what other machines added to old copies. Returns those that hold nothing more."""
    emptied = []
    for old in old_copies:
        found = list(gaps(None, old)) if slots.slot_files(old.store, old.id) else []
        transfer(ctx, old, vault, found, "Re-sealing")
        problems += found
        emptied += [] if found else [old]
    return emptied


def adds_to(old: Vault, vault: Vault) -> bool:
    return reseal(History(old), History(vault), None, [], lambda _: None, with_forgets=False).sealed_bytes > 0


def clear_unfinished(store: Store, vault: Vault) -> None:
    """Remove what an interrupted rotation left beside a vault. It holds nothing that the vault lacks."""
    for entry in store.entries():
        if identity.outlives(entry.name, vault.id) and identity.read_marker(store, entry.name) is None:
            lifecycle.remove_vault(store, entry.name)
