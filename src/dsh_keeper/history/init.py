"""Creating a vault."""

from __future__ import annotations

from dsh_keeper.dsh import layout
from dsh_keeper.history import access
from dsh_keeper.history.access import Opened, Secret
from dsh_keeper.history.context import Context
from dsh_keeper.reports import KeeperError, Report, UsageError
from dsh_keeper.storage import disk
from dsh_keeper.storage.store import Store, open_store
from dsh_keeper.vault import identity, lifecycle, slots
from dsh_keeper.vault.records import DeviceName, now
from dsh_keeper.vault.writer import record


class InitReport(Report):
    store: str
    store_id: str
    device_id: str
    device_name: str
    passphrase_source: str
    generated_key_file: str | None
    has_recovery: bool


def init(ctx: Context, *, device_name: str | None = None) -> InitReport:
    with ctx.exclusively("identity"):
        if access.holds_vault(ctx.store):
            message = f"{ctx.store.location} already holds a vault, which stays as it is. See it with `keeper status`."
            raise KeeperError("VAULT_EXISTS", message)
        if device_name:
            ctx.device.remember(name=device_name)
        key_file_is_new = ctx.key_file is not None and not ctx.key_file.exists()
        ctx.opened = opened = create_vault(ctx)
    vault, generated = opened.vault, ctx.key_file if key_file_is_new else None
    if opened.secret.source == access.STORED_KEY:
        generated = access.stored_key_path(ctx.keeper_dir, vault.id)
    report = InitReport(
        store=ctx.store.location,
        store_id=vault.id,
        device_id=ctx.device.id,
        device_name=vault.catalogue.device_name(ctx.device.id),
        passphrase_source=opened.secret.source,
        generated_key_file=str(generated) if generated else None,
        has_recovery=any(slot.portable for slot in vault.catalogue.slots.values()),
        problems=ctx.notes,
    )
    if key_file_is_new:
        report.add("KEEP_THE_KEY", key_reminder(ctx), "note")
    if hint := original_hint(ctx):
        report.add("ORIGINAL_VAULT", hint, "note")
    return report


def create_vault(ctx: Context) -> Opened:
    """The key is saved before the vault exists, so that no crash leaves a vault that nobody can open."""
    refuse_among_sessions(ctx, ctx.store)
    vault_id, name = identity.new_id(), ctx.device.name(ctx.settings.device_name)
    if ctx.key_file and not ctx.key_file.exists():
        disk.save(ctx.key_file, f"{slots.generate_key()}\n".encode())
    keys: list[tuple[Secret, str, bool]] = []
    if given := access.given_secret(ctx):
        access.check_strength(given.text)
        keys.append((given, "key file" if ctx.key_file else "passphrase", True))
    else:
        recovery = None if ctx.store_is_ours else require_recovery_passphrase(ctx)
        keys.append((store_new_key(ctx, vault_id), f"machine {name}", False))
        if recovery:
            keys.append((Secret(recovery, ""), "recovery passphrase", True))
    vault = lifecycle.new_vault(ctx.store, vault_id)
    made = [lifecycle.make_slot(vault, ctx.device.id, key.text, label, portable=held) for key, label, held in keys]
    record(vault, ctx.device.id, DeviceName(ctx.device.id, now(), name), *made)
    lifecycle.write_small_files(vault)
    return Opened(vault, keys[0][0], made[0].slot)


def refuse_among_sessions(ctx: Context, store: Store) -> None:
    if store.path and layout.is_among_sessions(ctx.home, store.path):
        raise UsageError("BAD_STORE", "A vault inside DSH's sessions folder would break DSH. Choose another place.")


def store_new_key(ctx: Context, vault_id: str) -> Secret:
    secret = Secret(slots.generate_key(), access.STORED_KEY)
    disk.save(access.stored_key_path(ctx.keeper_dir, vault_id), f"{secret.text}\n".encode())
    return secret


def require_recovery_passphrase(ctx: Context) -> str:
    passphrase = access.new_passphrase(ctx, "Choose a recovery passphrase, which opens the vault on any machine")
    if passphrase is None:
        raise UsageError(
            "NO_RECOVERY_PASSPHRASE",
            "The vault's only key would stay on this machine, so losing the machine would lose the copy too. "
            f"Set {access.NEW_PASSPHRASE_VARIABLE} to a recovery passphrase, or run this command on a terminal.",
        )
    return passphrase


def key_reminder(ctx: Context) -> str:
    return f"Keep a copy of {ctx.key_file} away from this machine and from the vault: without it nothing opens."


def original_hint(ctx: Context) -> str:
    """How to import a vault that dsh-history-keeper left in one of its usual places."""
    for place in (ctx.home / "history-keeper", ctx.home.parent / "keeper-vault"):
        is_there = place != ctx.store.path and access.holds_original(open_store(place))
        if is_there and str(place) not in ctx.device.profile().imported:
            return f'There is a vault of dsh-history-keeper here. Bring it in: keeper import --from "{place}" --apply'
    return ""
