"""Where everything lives."""

from __future__ import annotations

from dsh_keeper.history import access, plugin_health
from dsh_keeper.history.context import Context
from dsh_keeper.reports import Report
from dsh_keeper.settings.file import settings_path


class PathsReport(Report):
    keeper_dir: str
    store: str
    key_file: str | None
    settings: str
    device: str
    cache: str
    plugin_state: str
    home: str
    sessions: str
    attachments: str


def paths(ctx: Context) -> PathsReport:
    vault_id = access.current_id(ctx.store)
    stored = access.stored_key_path(ctx.keeper_dir, vault_id) if vault_id else None
    key_file = ctx.key_file or (stored if stored and stored.exists() else None)
    return PathsReport(
        keeper_dir=str(ctx.keeper_dir),
        store=ctx.store.location,
        key_file=str(key_file) if key_file else None,
        settings=str(settings_path(ctx.keeper_dir)),
        device=str(ctx.device.folder),
        cache=str(ctx.keeper_dir / "cache"),
        plugin_state=str(plugin_health.state_folder(ctx.keeper_dir, ctx.home)),
        home=str(ctx.home),
        sessions=str(ctx.home / "sessions"),
        attachments=str(ctx.home / "attachments"),
        problems=ctx.notes,
    )
