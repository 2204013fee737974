"""Putting a verified copy of the vault on a stick."""

from __future__ import annotations

from pathlib import Path

from dsh_keeper import wording
from dsh_keeper.history import access, receipt
from dsh_keeper.history.context import Context
from dsh_keeper.history.exchange import Exchange
from dsh_keeper.history.keys import ensure_recovery
from dsh_keeper.history.totals import Totals
from dsh_keeper.history.transfer import Transferred
from dsh_keeper.history.verify import find_damage, verify_copy
from dsh_keeper.reports import KeeperError, Report
from dsh_keeper.storage import disk
from dsh_keeper.storage.store import Store, open_store
from dsh_keeper.vault import copying, identity
from dsh_keeper.vault.records import now
from dsh_keeper.vault.vault import Vault


class ExportReport(Report):
    to: str
    totals: Totals
    verified: bool = False
    copied: Transferred | None = None
    replaced: str | None = None
    receipt: str | None = None
    program: str | None = None


def export(ctx: Context, folder: Path, *, with_program: bool = False) -> ExportReport:
    opened, when, store = ctx.open(write=True), wording.moment(now()), open_store(folder / "vault")
    source = verify_copy(ctx, opened.vault)
    report = ExportReport(str(folder), source.totals, problems=ctx.notes)
    report.include(source)
    if report.exit_code:
        return report
    exchange = Exchange(ctx, store, report)
    if _holds_something_else(store, opened.vault):
        ensure_recovery(ctx, opened, Report())  # a refusal must come before anything is moved
        report.replaced = f"vault.replaced-{receipt.stamp(when)}"
        disk.rename(folder / "vault", folder / report.replaced)
    exchange.absorb_predecessors()
    copy = exchange.push(read_back=False)
    if copy is None:
        raise KeeperError("SECOND_VAULT", f"Another vault appeared in {store.location} meanwhile. Export again.")
    checked = verify_copy(ctx, copy.reopened(), remembered=False)
    if checked.exit_code and _heal(ctx, opened.vault, copy):
        checked = verify_copy(ctx, copy.reopened(), remembered=False)
    report.verified, report.copied = not checked.exit_code, exchange.result.sent
    if with_program:
        from dsh_keeper.history.program import copy_program

        report.program = str(copy_program(folder / "program"))
    summary = receipt.Copy("vault", checked.packs, checked.stored_bytes, report.replaced)
    report.receipt = str(receipt.write_receipt(folder, when, ctx.device.id, checked, summary))
    report.include(checked)
    receipt.warn_of_fingerprints(store, report)
    return report


def _holds_something_else(store: Store, vault: Vault) -> bool:
    try:
        others = set(identity.find_vaults(store)) - {vault.id, *vault.catalogue.predecessors}
    except KeeperError:  # of a format that we do not know
        return True
    return bool(others) or access.holds_original(store)


def _heal(ctx: Context, vault: Vault, copy: Vault) -> bool:
    """Write again the packs that have decayed on the medium."""
    fresh = copy.reopened()
    damaged = fresh.unreadable | {damage.pack.id for damage in find_damage(ctx, fresh)}
    good = [file for pack_id, file in vault.packs.items() if pack_id in damaged]
    return copying.copy_packs(vault, fresh, good, lambda _: None).files > 0
