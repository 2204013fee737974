"""Vaults of dsh-history-keeper, read through a temporary vault of ours so that no job needs a second path."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from dsh_keeper.history.original.convert import convert
from dsh_keeper.history.original.sealed import Objects, OriginalError
from dsh_keeper.reports import KeeperError, Problem
from dsh_keeper.storage.folder import FolderStore
from dsh_keeper.vault import identity, lifecycle
from dsh_keeper.vault.vault import Vault


@contextmanager
def open_original(path: Path, passphrase: str) -> Iterator[tuple[Vault, list[Problem]]]:
    """All that is intact, and a problem for the rest. The temporary vault's key exists only in memory."""
    try:
        objects = Objects(path, passphrase)
    except OriginalError as error:
        message = f"The dsh-history-keeper vault in {path} cannot be opened: {error}. Try another copy of it."
        raise KeeperError(error.code, message) from None
    if not objects.is_unlocked:
        raise KeeperError("WRONG_PASSPHRASE", f"The passphrase does not open {path}.")
    with TemporaryDirectory(prefix="dsh-keeper-", ignore_cleanup_errors=True) as folder:
        vault = lifecycle.new_vault(FolderStore(Path(folder)), identity.new_id())
        lifecycle.write_small_files(vault)
        yield vault, convert(objects, vault)
