"""This machine's vault and one copy of it elsewhere: finding that copy, and moving packs both ways."""

from __future__ import annotations

from pathlib import Path

from msgspec import field

from dsh_keeper.history import access, sightings, succession, upkeep
from dsh_keeper.history.context import Context
from dsh_keeper.history.init import refuse_among_sessions
from dsh_keeper.history.keys import ensure_recovery
from dsh_keeper.history.transfer import Transferred, transfer
from dsh_keeper.reports import Data, KeeperError, Problem, Report, UsageError
from dsh_keeper.storage.store import Store
from dsh_keeper.vault import identity, lifecycle, slots
from dsh_keeper.vault.vault import Vault


class Exchanged(Data):
    location: str
    joined: bool = False
    received: Transferred = field(default_factory=Transferred)
    sent: Transferred = field(default_factory=Transferred)


class Exchange:
    def __init__(self, ctx: Context, store: Store, report: Report, key_file: Path | None = None) -> None:
        refuse_overlap(ctx, store)
        self.ctx, self.store, self.report, self._key_file = ctx, store, report, key_file
        self.result = Exchanged(store.location)
        self._emptied: list[Vault] = []

    def join_if_foreign(self) -> None:
        """Adopt the vault that is in force there, unless it is ours or one that ours took over."""
        ctx, own = self.ctx, access.open_own_leniently(self.ctx)
        theirs = access.current_id(self.store)
        if theirs and not (own and (theirs == own.vault.id or theirs in own.vault.catalogue.predecessors)):
            opened = access.open_other(ctx, self.store, self._key_file, "--remote-key")
            self.result.received.add(succession.join(ctx, opened, self.report.problems))
            self.result.joined = True

    def pull(self) -> None:
        ctx, vault, problems = self.ctx, self.ctx.vault(write=True), self.report.problems
        copy = Vault(self.store, vault.id, vault.master_key).refresh(vault)
        if not self.result.joined:
            self.result.received.add(transfer(ctx, copy, vault, problems, "Receiving"))
        self.absorb_predecessors()
        lifecycle.write_small_files(vault)

    def absorb_predecessors(self, *, rotating: bool = False) -> None:
        """Once a revoked copy has been replaced, whatever comes back under its key may be a thief's."""
        ctx, vault = self.ctx, self.ctx.vault(write=True)
        old_copies, copy = succession.predecessors_in(vault.store, vault), Vault(self.store, vault.id, vault.master_key)
        for old in succession.predecessors_in(self.store, vault):
            is_revoked = vault.catalogue.predecessors[old.id].revoked and not rotating
            if not is_revoked or not (lifecycle.is_finished(copy) or sightings.last_seen(ctx.keeper_dir, copy)):
                old_copies.append(old)
            elif succession.adds_to(old, vault):
                advice = "Sync the machine that wrote it with the new key. If none of yours did, delete that folder."
                message = f"{self.store.location}/{old.id} is written with a revoked key, and is ignored. {advice}"
                self.report.add("REVOKED_COPY", message, "note")
            else:
                self._emptied.append(old)
        self._emptied += succession.absorb(ctx, old_copies, vault, self.report.problems)

    def push(self, *, read_back: bool = True) -> Vault | None:
        """The copy, or None if another machine's vault got there first."""
        ctx, opened = self.ctx, self.ctx.open(write=True)
        vault, is_new = opened.vault, not slots.slot_files(self.store, opened.vault.id)
        if is_new:
            ensure_recovery(ctx, opened, self.report)
            self.store.make_folder(vault.id)
        copy = Vault(self.store, vault.id, vault.master_key).refresh(vault)
        problems: list[Problem] = []
        self.result.sent.add(transfer(ctx, vault, copy, problems, "Sending", read_back=read_back))
        self.report.problems += problems
        if is_new and self._rivals(vault):  # nobody can have joined a vault that has no keys yet, so it withdraws
            if not copy.packs.keys() - vault.packs.keys():
                lifecycle.remove_vault(self.store, vault.id)
            return None
        lifecycle.write_small_files(copy)
        for old in self._emptied if not problems else ():
            lifecycle.retire(old, vault)
        rivals = self._rivals(vault)
        if rivals and rivals[0] > vault.id:
            return None
        if rivals:
            message = (
                f"{self.store.location} also holds another machine's vault, which joins this one at its next sync."
            )
            self.report.add("SECOND_VAULT", message, "note")
        upkeep.collect(ctx, copy)
        sightings.remember(ctx.keeper_dir, copy)
        return copy

    def _rivals(self, vault: Vault) -> list[str]:
        ours = {vault.id, *vault.catalogue.predecessors}
        return [one for one in identity.find_vaults(self.store) if one not in ours]


def refuse_overlap(ctx: Context, store: Store) -> None:
    there, here = (one.path.resolve() if one.path else None for one in (store, ctx.store))
    if store.location == ctx.store.location or (there and here and there.is_relative_to(here)):
        raise UsageError("SAME_VAULT", f"{store.location} is this vault's own place. Name another one.")
    refuse_among_sessions(ctx, store)


def missing_remote(store: Store) -> KeeperError:
    return KeeperError(
        "REMOTE_MISSING",
        f"{store.location} has no vault now, and is not recreated. Connect it, or to start it afresh run "
        "`keeper remote remove` and sync with it again.",
    )
