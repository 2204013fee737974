"""A backup and a restore in a temporary folder, on a sample home that ships with the program."""

from __future__ import annotations

import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

from dsh_keeper.history.context import Context
from dsh_keeper.history.demo.sample import write_sample_home
from dsh_keeper.history.restore import Options, restore
from dsh_keeper.history.snapshot import snapshot
from dsh_keeper.history.verify import verify
from dsh_keeper.reports import Data, Report


class Compared(Data):
    path: str
    bytes: int
    identical: bool


class DemoReport(Report):
    sessions: int
    attachments: int
    stored_bytes: int
    files: list[Compared]


def demo() -> DemoReport:
    with TemporaryDirectory(prefix="keeper-demo-") as name:
        folder = Path(name)
        home = folder / "dsh"
        write_sample_home(home, folder / "project")
        before = _files(home)
        # A key file of its own keeps the user's passphrase variable out of it.
        with Context(home=home, keeper_dir=folder / "keeper", key_file=folder / "demo.key") as ctx:
            captured = snapshot(ctx)
            checked = verify(ctx)
            shutil.rmtree(home)
            restored = restore(ctx, Options())
        after = _files(home)
    files = [Compared(path, len(data), after.get(path) == data) for path, data in before.items()]
    report = DemoReport(len(captured.sessions), len(captured.attachments), checked.stored_bytes, files)
    for part in (captured, checked, restored):
        report.include(part)
    if before != after:
        report.add("DEMO_FAILED", "The restored files differ from the originals. Please report this.", "error")
    return report


def _files(home: Path) -> dict[str, bytes]:
    return {path.relative_to(home).as_posix(): path.read_bytes() for path in sorted(home.rglob("*")) if path.is_file()}
