"""The remotes that this machine syncs its vault with."""

from __future__ import annotations

from datetime import datetime
from pathlib import Path

from dsh_keeper import wording
from dsh_keeper.history import sightings
from dsh_keeper.history.context import Context
from dsh_keeper.history.device import read_state, short_hash, write_state
from dsh_keeper.reports import Data, Report, UsageError
from dsh_keeper.storage import disk
from dsh_keeper.storage.store import is_url, open_store
from dsh_keeper.vault.records import now


class Remote(Data):
    location: str = ""
    last_sync: datetime | None = None
    failure: str | None = None  # why the last attempt did not finish


class RemotesReport(Report):
    remotes: list[Remote]
    removed: str | None = None


def remembered(ctx: Context) -> list[Remote]:
    found = (read_state(path, Remote) for path in _folder(ctx).glob("*.json"))
    return sorted((remote for remote in found if remote.location), key=lambda remote: remote.location)


def remember(ctx: Context, location: str, failure: str | None = None) -> None:
    """Record an attempt. A remote is remembered from its first success on."""
    path = _path(ctx, location)
    before = read_state(path, Remote)
    if before.location or not failure:
        last_sync = before.last_sync if failure else wording.moment(now())
        write_state(path, Remote(location, last_sync, failure), durable=not before.location)


def list_remotes(ctx: Context) -> RemotesReport:
    return RemotesReport(remembered(ctx))


def remove_remote(ctx: Context, name: str) -> RemotesReport:
    """Nothing at the remote is touched."""
    location = name.rstrip("/") if is_url(name) else open_store(name).location
    if not _path(ctx, location).exists():
        raise UsageError("UNKNOWN_REMOTE", "That is not a remembered remote. `keeper remote list` shows them.")
    disk.delete(_path(ctx, location))
    sightings.drop(ctx.keeper_dir, location)  # it no longer counts as a copy
    return RemotesReport(remembered(ctx), location)


def _folder(ctx: Context) -> Path:
    return ctx.keeper_dir / "remotes" / short_hash(ctx.store.location)


def _path(ctx: Context, location: str) -> Path:
    """A file for each, so that two processes cannot lose each other's."""
    return _folder(ctx) / f"{short_hash(location)}.json"
