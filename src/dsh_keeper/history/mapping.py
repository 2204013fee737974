"""Project folders across machines: Windows and POSIX spellings, and the user's mappings between them."""

from __future__ import annotations

import os
import re
import shlex
from collections.abc import Iterable
from functools import lru_cache
from pathlib import PurePath, PurePosixPath, PureWindowsPath

from dsh_keeper.reports import UsageError

Mapping = tuple[str, str]
_WINDOWS = re.compile(r"[A-Za-z]:([\\/]|$)|\\\\|//[^/]")


@lru_cache(4096)
def parse_folder(text: str) -> PurePath:
    """Windows paths compare without regard to case or the kind of slash."""
    if _WINDOWS.match(text):
        return PureWindowsPath(text + "\\" if text.endswith(":") else text)
    return PurePosixPath(text)


def is_usable_here(cwd: str | None) -> bool:
    """The host calls a log corrupt if its folder is not absolute on this platform."""
    return cwd is None or (os.path.isabs(cwd) and isinstance(parse_folder(cwd), PureWindowsPath) == (os.name == "nt"))


def is_within(cwd: str | None, folders: Iterable[str]) -> bool:
    return cwd is not None and any(
        parse_folder(cwd).is_relative_to(parse_folder(os.path.expanduser(folder))) for folder in folders
    )


def parse_mapping(text: str) -> Mapping:
    """`FROM=TO`. Either side may hold `=`, so the split is where an absolute folder of this machine begins."""
    for sign in re.finditer("=", text) if "\0" not in text else ():
        source, target = (side.strip().strip('"') for side in (text[: sign.start()], text[sign.end() :]))
        source, target = os.path.expanduser(source), os.path.expanduser(target)
        if parse_folder(source).is_absolute() and is_usable_here(target):
            return str(parse_folder(source)), os.path.normpath(target)
    raise UsageError(
        "BAD_MAP",
        f"Cannot use --map {text}. Write FROM=TO with two absolute folders: FROM as the other machine spells it "
        "(in quotes, if it has backslashes), and TO on this one.",
    )


def merged(remembered: Iterable[Mapping], given: Iterable[Mapping]) -> list[Mapping]:
    return list({parse_folder(source): (source, target) for source, target in (*remembered, *given)}.values())


def mapped(cwd: str | None, mappings: Iterable[Mapping]) -> str | None:
    """Where the longest matching prefix sends a folder, or None. A folder that has arrived is not sent on."""
    if cwd is None:
        return None
    folder, best = parse_folder(cwd), None
    for source, target in mappings:
        start, end = parse_folder(source), parse_folder(target)
        has_arrived = end != start and end.is_relative_to(start) and folder.is_relative_to(end)
        if folder.is_relative_to(start) and not has_arrived and (best is None or len(start.parts) > best[0]):
            best = len(start.parts), str(end.joinpath(*folder.parts[len(start.parts) :]))
    return best[1] if best else None


def suggestion(cwd: str) -> str:
    """An option to paste into this system's shell."""
    here = os.path.join(os.path.expanduser("~"), parse_folder(cwd).name)
    text = f"{cwd}={os.path.join(here, 'ITS-FOLDER') if here == cwd else here}"
    is_plain = os.name == "nt" or not re.search(r'[$`!"]|\\\\', text)
    return f'--map "{text}"' if is_plain else f"--map {shlex.quote(text)}"
