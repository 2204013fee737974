"""The adapter's files in a DSH home, kept equal to those that this version of keeper ships."""

from __future__ import annotations

from pathlib import Path

from dsh_keeper.history.plugin_health import PACKAGE, launch_file
from dsh_keeper.plugin.service import Service
from dsh_keeper.reports import KeeperError
from dsh_keeper.storage import disk

SHIPPED = Path(__file__).with_name("adapter")


def refresh(home: Path) -> bool:
    """Copy what differs and drop what is no longer shipped. Returns whether anything changed."""
    target = home / PACKAGE
    shipped = {target / path.relative_to(SHIPPED): path.read_bytes() for path in _files(SHIPPED)}
    outdated = [path for path in _files(target) if path not in shipped and path != launch_file(home)]
    changed = [write_if_changed(path, content) for path, content in shipped.items()]
    for path in outdated:
        disk.delete(path)
    return any(changed) or bool(outdated)


def write_if_changed(path: Path, content: bytes) -> bool:
    if path.is_file() and path.read_bytes() == content:
        return False
    disk.save(path, content)
    return True


def attach(service: Service) -> None:
    """After an upgrade of keeper, the host has loaded the previous adapter once more."""
    if launch_file(service.home).exists() and refresh(service.home):
        message = "keeper was upgraded, and its adapter with it. Restart DSH to load the new one."
        service.failed("upgrade", KeeperError("PLUGIN_UPGRADED", message), "note")
    else:
        service.works("upgrade")


def _files(folder: Path) -> list[Path]:
    return [path for path in folder.rglob("*") if path.suffix in (".js", ".json", ".css")]
