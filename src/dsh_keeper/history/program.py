"""A copy of keeper and its libraries that runs from where it lies."""

from __future__ import annotations

import re
import shutil
import sysconfig
from collections.abc import Iterator
from contextlib import suppress
from importlib import metadata
from pathlib import Path

import dsh_keeper
from dsh_keeper.storage import disk


def copy_program(folder: Path) -> Path:
    """Returns the script to run. The launcher is written last, so an interrupted copy does not pass for a whole one."""
    launcher, library = folder / "keeper.py", folder / "lib"
    disk.delete(launcher)
    shutil.rmtree(library, ignore_errors=True)
    for name, source in dict(_files()).items():
        disk.save(library / name, source.read_bytes(), mode=0o755)
    disk.save(folder / "built-for.txt", str(sysconfig.get_config_var("EXT_SUFFIX")).encode(), mode=0o644)
    disk.save(launcher, Path(__file__).with_name("launcher.py").read_bytes(), mode=0o755)
    return launcher


def _files() -> Iterator[tuple[Path, Path]]:
    package = Path(dsh_keeper.__file__).parent
    own = ((path, path.relative_to(package.parent)) for path in package.rglob("*"))
    libraries = ((Path(str(file.locate())), Path(file)) for one in _distributions() for file in one.files or ())
    for path, name in (*own, *libraries):
        if path.is_file() and not {"..", "__pycache__"} & set(name.parts) and not _is_install_trace(name):
            yield name, path


def _is_install_trace(name: Path) -> bool:
    """These name folders of this machine."""
    return name.suffix == ".pth" or name.name == "direct_url.json"


def _distributions() -> Iterator[metadata.Distribution]:
    seen, waiting = set(), ["dsh-keeper"]
    while waiting:
        with suppress(metadata.PackageNotFoundError):  # required on another platform only
            distribution = metadata.distribution(waiting.pop())
            if distribution.name not in seen:
                seen.add(distribution.name)
                required = (line for line in distribution.requires or () if "extra ==" not in line)
                waiting += (re.split(r"[^\w.-]", line)[0] for line in required)
                yield distribution
