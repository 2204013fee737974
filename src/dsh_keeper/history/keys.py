"""Managing the keys that open a vault."""

from __future__ import annotations

from datetime import datetime
from pathlib import Path

from dsh_keeper import wording
from dsh_keeper.history import access, sightings
from dsh_keeper.history.access import Opened, Secret
from dsh_keeper.history.context import Context
from dsh_keeper.history.gaps import gaps
from dsh_keeper.history.init import key_reminder, require_recovery_passphrase, store_new_key
from dsh_keeper.reports import Data, KeeperError, Report, UsageError
from dsh_keeper.storage import disk
from dsh_keeper.vault import lifecycle, slots
from dsh_keeper.vault.records import AnyRecord, Slot, SlotRemoval, now
from dsh_keeper.vault.vault import Vault
from dsh_keeper.vault.writer import record

_NO_REVOCATION = (
    "Someone who once had the old key may have kept the master key, and older copies still accept it. "
    "To lock them out of what is captured from now on, run `keeper key rotate`."
)


class KeyInfo(Data):
    id: str
    label: str
    kind: str
    created_at: datetime
    in_use: bool


class KeysReport(Report):
    store_id: str
    keys: list[KeyInfo]
    added: str | None = None
    removed: str | None = None


def list_keys(ctx: Context) -> KeysReport:
    opened = ctx.open(write=True)
    present = sorted(opened.vault.catalogue.slots.values(), key=lambda slot: slot.time)
    keys = [
        KeyInfo(slot.slot, slot.label, _kind(slot), wording.moment(slot.time), slot.slot == opened.slot)
        for slot in present
    ]
    return KeysReport(opened.vault.id, keys, problems=ctx.notes)


def add_key(ctx: Context, *, label: str | None = None, key_file: Path | None = None) -> KeysReport:
    """Add a passphrase, or the key in `key_file`, which is generated if it does not exist."""
    vault = ctx.vault(write=True)
    secret, kind = new_key(ctx, key_file)
    slot = lifecycle.make_slot(vault, ctx.device.id, secret.text, label or kind, portable=True)
    return _change(ctx, vault, slot, None)


def change_passphrase(ctx: Context, slot_name: str | None = None) -> KeysReport:
    opened = ctx.open(write=True)
    typed = {one: slot for one, slot in opened.vault.catalogue.slots.items() if _kind(slot) == "passphrase"}
    if slot_name:
        old = _find(opened.vault, slot_name)
    elif opened.slot in typed or len(typed) == 1:
        old = typed.get(opened.slot) or next(iter(typed.values()))
    else:
        advice = "Name one from `keeper key list`." if typed else "Add one with `keeper key add`."
        raise UsageError("WHICH_KEY", f"The vault has {wording.count(len(typed), 'passphrase')}. {advice}")
    secret, _ = new_key(ctx, None)
    return _change(
        ctx, opened.vault, lifecycle.make_slot(opened.vault, ctx.device.id, secret.text, old.label, portable=True), old
    )


def remove_key(ctx: Context, slot_name: str) -> KeysReport:
    vault = ctx.vault(write=True)
    if slot_name in vault.catalogue.removed_slots:  # finish a removal that was interrupted
        return _change(ctx, vault, None, None)
    old = _find(vault, slot_name)
    others = [slot for slot in vault.catalogue.slots.values() if slot.slot != old.slot]
    if not others:
        raise KeeperError("LAST_KEY", "That is the vault's last key. Add another with `keeper key add` first.")
    has_left = not ctx.store_is_ours or sightings.other_copies(ctx.keeper_dir, vault)
    if old.portable and has_left and not any(slot.portable for slot in others):
        message = "That is the last key that opens the vault's copies away from this machine. Add another first."
        raise KeeperError("LAST_KEY", message)
    return _change(ctx, vault, None, old)


def ensure_machine_key(ctx: Context) -> None:
    """Let this machine open the vault unattended, with a slot of its own. No typed passphrase is stored."""
    vault = ctx.vault(write=True, create=True)
    with ctx.exclusively("identity"):
        stored = access.stored_secret(ctx, vault.id)
        if stored is None or lifecycle.open_vault(vault.store, vault.id, stored.text) is None:
            label = f"machine {ctx.device.name(ctx.settings.device_name)}"
            key = store_new_key(ctx, vault.id)
            _change(ctx, vault, lifecycle.make_slot(vault, ctx.device.id, key.text, label, portable=False), None)


def ensure_recovery(ctx: Context, opened: Opened, report: Report) -> None:
    """Call before a vault first leaves this machine: a copy that nobody can open is no backup."""
    vault = opened.vault
    if ctx.key_file and opened.secret.text == access.read_key_file(ctx.key_file).text:
        report.add("KEEP_THE_KEY", key_reminder(ctx), "note")
    elif not any(slot.portable for slot in vault.catalogue.slots.values()):
        passphrase = require_recovery_passphrase(ctx)
        _change(
            ctx,
            vault,
            lifecycle.make_slot(vault, ctx.device.id, passphrase, "recovery passphrase", portable=True),
            None,
        )


def new_key(ctx: Context, key_file: Path | None) -> tuple[Secret, str]:
    """A key for a person to hold, and a label for it."""
    if key_file:
        if not key_file.exists():
            disk.save(key_file, f"{slots.generate_key()}\n".encode())
        secret = access.read_key_file(key_file)
        access.check_strength(secret.text)
        return secret, "key file"
    passphrase = access.new_passphrase(ctx, "New passphrase")
    if passphrase is None:
        message = f"There is no new passphrase. Set {access.NEW_PASSPHRASE_VARIABLE}, or run this on a terminal."
        raise UsageError("NO_NEW_PASSPHRASE", message)
    return Secret(passphrase, "the new passphrase"), "recovery passphrase"


def _change(ctx: Context, vault: Vault, new: Slot | None, old: Slot | None) -> KeysReport:
    records: list[AnyRecord] = [new] if new else []
    if old:
        others = (slot for slot in vault.catalogue.slots.values() if slot.slot != old.slot)
        survivor = new or max(others, key=lambda slot: (slot.portable, slot.time))
        records.append(SlotRemoval(ctx.device.id, now(), old.slot, survivor.slot))
    if not any(gaps(ctx.keeper_dir, vault)):  # then a file without a record is left by an interrupted change
        in_use = ctx.opened.slot if ctx.opened else ""
        unlisted = (entry for slot_id, entry in lifecycle.unrecorded_slots(vault) if slot_id != in_use)
        vault.store.delete(*(f"{vault.id}/keys/{entry.name}" for entry in unlisted))
    if new:  # first, so that no crash leaves the old slot removed and the new one without its file
        lifecycle.write_slot(vault, new)
    record(vault, ctx.device.id, *records)
    lifecycle.write_small_files(vault)
    sightings.remember(ctx.keeper_dir, vault)
    report = list_keys(ctx)
    report.added, report.removed = new.slot if new else None, old.slot if old else None
    if old:
        report.add("NOT_REVOKED", _NO_REVOCATION, "note")
    return report


def _find(vault: Vault, name: str) -> Slot:
    found = [
        slot for one, slot in vault.catalogue.slots.items() if (name and one.startswith(name)) or slot.label == name
    ]
    if len(found) != 1:
        raise UsageError("UNKNOWN_KEY", f"{len(found)} keys fit that name. Give an id from `keeper key list`.")
    return found[0]


def _kind(slot: Slot) -> str:
    return "passphrase" if slots.is_passphrase_slot(slot.file) else "key file" if slot.portable else "machine key"
