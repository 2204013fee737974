"""In the worker: the set-up form. Its passphrase lasts for this one job, in memory."""

from __future__ import annotations

from dsh_keeper.history import keys, mapping
from dsh_keeper.history.sync import sync
from dsh_keeper.plugin import install
from dsh_keeper.plugin.bench import Bench
from dsh_keeper.plugin.jobs import reply_of
from dsh_keeper.plugin.panel.opening import typed_path
from dsh_keeper.plugin.service import Reply
from dsh_keeper.reports import KeeperError
from dsh_keeper.storage.store import is_url
from dsh_keeper.text.sync import render


def connect(bench: Bench, remote: str, passphrase: str, again: str) -> Reply:
    """The passphrase opens a vault that the remote already holds. Otherwise it becomes the recovery passphrase."""
    ctx, remote = bench.context, typed_path(remote)
    ctx.vault(write=True, create=True)
    has_recovery = install.has_recovery(ctx)
    if (remote or has_recovery) and not (is_url(remote) or mapping.is_usable_here(remote)):
        raise KeeperError("BAD_REMOTE", "Give a folder's full path, s3://bucket/prefix or a WebDAV address.")
    if not has_recovery and passphrase != again:
        raise KeeperError("PASSPHRASE_MISMATCH", "The two passphrases differ. Nothing was changed; try again.")
    ctx.passphrase = ctx.new_passphrase = passphrase
    try:
        if not remote:
            keys.add_key(ctx)
            return Reply("")
        return reply_of(sync(ctx, remote), render)
    except KeeperError as error:
        if error.code in ("NO_KEY", "WRONG_PASSPHRASE"):  # their advice is for a terminal
            raise KeeperError("PASSPHRASE_NEEDED", "That remote holds a vault. Give its passphrase.") from None
        raise
    finally:
        bench.close()
