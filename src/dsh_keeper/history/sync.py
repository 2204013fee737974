"""Snapshot, exchange with the remotes both ways, and restore."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from msgspec import field

from dsh_keeper.history import access, remotes, restore, sightings, snapshot, upkeep
from dsh_keeper.history.context import Context
from dsh_keeper.history.exchange import Exchange, Exchanged, missing_remote
from dsh_keeper.history.gaps import gaps
from dsh_keeper.history.restore import RestoreReport
from dsh_keeper.history.snapshot import SnapshotReport
from dsh_keeper.reports import KeeperError, Report, UsageError, explained
from dsh_keeper.storage.store import open_store

_UNREACHABLE = ("REMOTE_MISSING", "SERVER_FAILED")


class SyncReport(Report):
    """The problems of the snapshot and the restore are listed here, not in their own reports."""

    snapshot: SnapshotReport | None = None
    remotes: list[Exchanged] = field(default_factory=list)
    restore: RestoreReport | None = None


def sync(
    ctx: Context,
    remote: str | None = None,
    options: restore.Options = restore.Options(),  # noqa: B008
    *,
    restoring: bool = True,
    snapshot_options: snapshot.Options = snapshot.Options(),  # noqa: B008
    remote_key: Path | None = None,
) -> SyncReport:
    """With every remembered remote, or with the one named, which is remembered from then on."""
    ctx.require_limits()
    job = _Sync(ctx, remote, remote_key)
    report = job.report
    for exchange in job.each():
        with job.attempt(exchange):
            job.connect(exchange)
    report.snapshot = report.include(snapshot.snapshot(ctx, snapshot_options))
    job.pull()

    def bring_home() -> None:
        if not restoring:
            return
        report.restore = restored = report.include(restore.restore(ctx, options._replace(syncing=True), ctx.history()))
        if restored.created:  # a new machine has a home now
            report.problems[:] = [problem for problem in report.problems if problem.code != "NO_HOME"]
        if restored.created or restored.fast_forwarded or restored.relocated or restored.forks or restored.documents:
            # New headers and forks go out now, so that the next sync has nothing to write.
            snapshot.snapshot(ctx, snapshot_options)

    bring_home()
    job.push(after_joining=bring_home)
    return report


class _Sync:
    def __init__(self, ctx: Context, remote: str | None, remote_key: Path | None) -> None:
        self.ctx, self.report, self.is_named = ctx, SyncReport(), remote is not None
        self.known = {one.location for one in remotes.remembered(ctx)}
        if not remote and not self.known:
            message = "No remote is remembered. Name one: a folder, s3://bucket/prefix or a WebDAV address."
            raise UsageError("NO_REMOTE", message)
        if self.known and not access.holds_vault(ctx.store) and ctx.store.path != ctx.default_store:
            raise access.no_vault(ctx)
        stores = [access.vault_within(remote)] if remote else list(map(open_store, sorted(self.known)))
        self.live = [Exchange(ctx, store, self.report, remote_key) for store in stores]

    def each(self) -> list[Exchange]:
        return list(self.live)

    @contextmanager
    def attempt(self, exchange: Exchange) -> Iterator[None]:
        """One remote that fails does not keep the others from their turn."""
        location = exchange.store.location
        try:
            yield
        except (KeeperError, OSError) as caught:
            error = explained(caught)
            remotes.remember(self.ctx, location, str(error))
            is_away = error.code in _UNREACHABLE and location in self.known
            if not is_away and (self.is_named or len(self.known) == 1):
                raise
            self.live.remove(exchange)
            self.report.problems.append(error.problem("skip" if is_away else "error"))

    def connect(self, exchange: Exchange) -> None:
        store = exchange.store
        if access.holds_original(store):
            message = f'That is a vault of dsh-history-keeper. Bring it in: keeper import --from "{store.location}"'
            raise UsageError("READ_ONLY_VAULT", message)
        if store.location in self.known and access.current_id(store) is None:
            access.open_own_leniently(self.ctx)
            raise missing_remote(store)
        exchange.join_if_foreign()

    def pull(self) -> None:
        history = self.ctx.history()
        removals = set(history.vault.catalogue.removal_records)
        for exchange in self.each():
            with self.attempt(exchange):
                exchange.pull()
        if history.vault.catalogue.removal_records.keys() != removals:
            history.derived.clear()
        for gap in gaps(self.ctx.keeper_dir, history.vault):
            gap.severity = "skip" if gap.code == "PACK_MISSING" else gap.severity  # it may merely be late
            self.report.problems.append(gap)

    def push(self, after_joining: Callable[[], None]) -> None:
        ctx = self.ctx
        upkeep.tidy(ctx, ctx.vault(), self.report)
        for exchange in self.each():
            with self.attempt(exchange):
                if exchange.push() is None:  # another machine pushed its vault there at the same time
                    exchange.join_if_foreign()
                    exchange.pull()
                    after_joining()
                    exchange.push()
                remotes.remember(ctx, exchange.store.location)
                self.report.remotes.append(exchange.result)
        sightings.remember(ctx.keeper_dir, ctx.vault())
