"""Looking at a carried vault, and merging it into this machine's."""

from __future__ import annotations

from pathlib import Path

from msgspec import field

from dsh_keeper.history import access, restore, sightings, snapshot, succession, upkeep
from dsh_keeper.history.access import Opened
from dsh_keeper.history.context import Context
from dsh_keeper.history.conversations import History
from dsh_keeper.history.exchange import refuse_overlap
from dsh_keeper.history.local import LocalHome
from dsh_keeper.history.masking import Masking
from dsh_keeper.history.preflight import Preflight
from dsh_keeper.history.receipt import warn_of_fingerprints
from dsh_keeper.history.restore import RestoreReport
from dsh_keeper.history.standing import Standing, standing
from dsh_keeper.history.totals import Totals
from dsh_keeper.history.transfer import Transferred, salvage, transfer
from dsh_keeper.history.verify import verify_copy
from dsh_keeper.reports import Data, KeeperError, Report, UsageError
from dsh_keeper.storage.store import Store, open_store
from dsh_keeper.vault import lifecycle
from dsh_keeper.vault.vault import Vault


class Carried(Data):
    session_id: str
    title: str
    standing: Standing
    opens: bool | None
    reason: str


class ImportReport(Report):
    source: str
    applied: bool
    verified: bool
    totals: Totals
    sessions: list[Carried]
    adopted: bool = False
    merged: Transferred = field(default_factory=Transferred)
    restore: RestoreReport | None = None


def import_vault(
    ctx: Context,
    location: str,
    options: restore.Options,
    *,
    apply: bool = False,
    stick_key: Path | None = None,
    refuse_divergence: bool = False,
) -> ImportReport:
    store = find_source(location)
    refuse_overlap(ctx, store)
    own = access.open_own_leniently(ctx)
    carried = access.open_other(ctx, store, stick_key or _key_on_stick(location, store), "--stick-key")
    checked, theirs = verify_copy(ctx, carried.vault, remembered=False), History(carried.vault)
    ours = History(own.vault if own else Vault(ctx.store, "none", b""))
    problems = [*ctx.notes, *carried.problems, *checked.problems]
    report = ImportReport(store.location, apply, not Report(problems=problems).exit_code, checked.totals, [])
    report.problems, preflight = problems, Preflight(ctx, LocalHome(ctx, ours), options.host_version)
    theirs.prepare(conversations := list(theirs))
    masking = Masking(ctx)
    for conversation in conversations:
        opens, _, reason = preflight.verdict(conversation, conversation.visible)
        report.sessions.append(
            Carried(conversation.id, masking.title(conversation), standing(conversation, ours), opens, reason)
        )
    warn_of_fingerprints(store, report)
    if refuse_divergence:
        refuse_if_diverged([one.session_id for one in report.sessions if one.standing == "diverged"])
    if apply:
        _merge(ctx, carried, own, report)
        if ctx.home.is_dir():  # the home's own turns must be in the vault before branches are told apart
            report.include(snapshot.snapshot(ctx))
        options = options._replace(keys={conversation.key for conversation in conversations})
        report.restore = report.include(restore.restore(ctx, options, ctx.history()))
    return report


def find_source(location: str) -> Store:
    store = access.vault_within(location)
    if not access.holds_vault(store):
        raise UsageError(
            "NO_VAULT", f"There is no vault in {store.location}. Name a vault, or a folder made by export."
        )
    return store


def refuse_if_diverged(sessions: list[str]) -> None:
    if sessions:
        message = f"The vaults disagree about {', '.join(sessions[:10])}, so nothing was merged."
        raise KeeperError("DIVERGED", f"{message} `--on-divergence owner` keeps both sides.")


def _merge(ctx: Context, carried: Opened, own: Opened | None, report: ImportReport) -> None:
    retired = carried.vault.catalogue.predecessors.get(own.vault.id) if own else None
    if not carried.is_original and (own is None or (retired and retired.revoked)):
        report.merged, report.adopted = succession.join(ctx, carried, report.problems), True
    else:
        report.merged = transfer(ctx, carried.vault, ctx.vault(write=True, create=True), report.problems, "Merging")
    vault = ctx.vault(write=True)
    if not report.verified and vault.id == carried.vault.id:
        report.merged.add(salvage(ctx, carried.vault, vault))
    if carried.is_original and report.verified:
        ctx.device.remember(imported=sorted({*ctx.device.profile().imported, report.source}))
    lifecycle.write_small_files(vault)
    upkeep.tidy(ctx, vault, report)
    sightings.remember(ctx.keeper_dir, vault)
    if vault.id == carried.vault.id:
        sightings.remember(ctx.keeper_dir, carried.vault)


def _key_on_stick(location: str, store: Store) -> Path | None:
    """The single file in the `key` folder beside a carried vault."""
    named = open_store(location).path
    if named is None or store.path is None or (named == store.path and named.name not in ("vault", "keeper-vault")):
        return None
    found = [path for path in store.path.parent.glob("key/*") if path.is_file() and not _is_litter(path.name)]
    if len(found) > 1:
        raise UsageError("WHICH_KEY", f"{found[0].parent} holds {len(found)} files. Name the key with --stick-key.")
    return found[0] if found else None


def _is_litter(name: str) -> bool:
    return name.startswith(".") or name.lower() in ("thumbs.db", "desktop.ini")
