"""The place in which a conversation's calls are judged."""

from __future__ import annotations

from pathlib import Path

from dsh_keeper.guard.shell.place import Place
from dsh_keeper.settings.file import Settings


def place_of(workspace: str, home: Path, keeper_dir: Path, settings: Settings, *vault_paths: str) -> Place:
    """`vault_paths` are a vault or key file that was chosen outside the settings."""
    protected = [path for path in (settings.store, settings.key_file, *vault_paths) if path and "://" not in path]
    workspace = workspace or f"{home.anchor}(no workspace)"  # else it would be this process's folder, which is the root
    return Place(workspace, dsh_home=home, keeper_dir=keeper_dir, protected=protected)
