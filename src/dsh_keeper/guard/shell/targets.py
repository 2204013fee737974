"""Which resolved paths must not be deleted or overwritten unasked."""

from __future__ import annotations

import re
from collections.abc import Mapping
from fnmatch import fnmatchcase
from itertools import product

from dsh_keeper.guard.shell.place import Place
from dsh_keeper.guard.shell.words import SOME, UNKNOWN, Words

_DISK = re.compile(
    r"/dev/(?:[shv]d[a-z*?\[\ue000]|xvd|nvme|mmcblk|r?disk|md[\d/]|dm-|mapper/|mtd|nbd|a?da\d|root$|block/|vg|\ue000)"
    r"|[/\\]{1,2}[.?][/\\](?:physicaldrive|[a-z]:$|harddisk|volume\{)",
    re.IGNORECASE,
)
# The default locations count wherever they are: another account's, or those that a variable has replaced.
_USUAL_STORE = re.compile(
    r"/\.dsh/(sessions|attachments)(?:/|$)|/(?:\.local/share|application support|appdata/local)/dsh-keeper/",
    re.IGNORECASE,
)
_USUAL_TEMP = re.compile(
    r"(?:[a-z]:/users/[^/*]+/appdata/local/temp|[a-z]:/windows/temp|(?:/private)?/var/folders/[^/*]+/[^/*]+/t)(?=/)",
    re.IGNORECASE,
)
_STORED_NAMES = ("sessions", "session.jsonl", "session.jsonl.zstd", "vault", "keys")
_EVERY_NAME = re.compile(r"[*?]*\*[*?]*|\*\.\*|\[[!^]\.\]\*|!\(.*\)")


def is_disk(path: str) -> bool:
    return bool(_DISK.match(path))


def protected(place: Place, path: str, *, recursive: bool) -> str | None:
    """What of DSH's or keeper's the path takes in."""
    pattern = _segments(place, path)
    for folder, label in place.protected.items():
        segments = _segments(place, folder)
        if _agree(pattern, segments) and (recursive or len(pattern) >= len(segments)):
            return label
        if "**" in pattern and _agree(pattern[: pattern.index("**")], segments):
            below = pattern.index("**") >= len(segments)
            if below or any(_matches(pattern[-1], name) for name in _STORED_NAMES):
                return label
    usual = _USUAL_STORE.search(path)
    if usual and not place.inside(path, place.workspace) and not is_scratch(place, path):
        return "DSH's sessions" if usual[1] else "keeper's vault and keys"
    return None


def tree_at_risk(place: Place, path: str) -> str | None:
    """Why deleting the path with everything below it is irreversible."""
    pattern, workspace = _segments(place, path), _segments(place, place.workspace)
    if len(pattern) <= len(workspace) and _agree(pattern, workspace):
        return "the workspace itself" if pattern == workspace else "which holds the workspace"
    if pattern[: len(workspace)] != workspace:
        return None if is_scratch(place, path) else "outside the workspace and the temporary folder"
    below = pattern[len(workspace) :]
    if all(_EVERY_NAME.fullmatch(segment) for segment in below):
        return "everything in the workspace"
    first, *rest = (segment for segment in below if segment != "**")
    if first[0] == "." and _matches(first, ".git") and _is_history(rest):
        return "the workspace's git history"
    return None


def _is_history(below_git: list[str]) -> bool:
    named = [segment for segment in below_git if not _EVERY_NAME.fullmatch(segment)]
    if named[:1] == ["objects"]:
        return not named[-1].startswith("tmp_") and not named[-1].endswith(".lock") and named[-1] != SOME
    return named in ([], ["refs"], ["refs", "heads"])


def is_scratch(place: Place, path: str) -> bool:
    pattern = _segments(place, path)
    usual = _USUAL_TEMP.match(path)
    for folder in (*place.temp, usual[0]) if usual else place.temp:
        temp = _segments(place, folder)
        if len(pattern) > len(temp) and pattern[: len(temp)] == temp:
            # A folder in there that holds the workspace or the home is somebody's working area.
            top = pattern[len(temp)] if pattern[len(temp)] != "**" else pattern[-1]
            kept = [_segments(place, kept) for kept in (place.workspace, place.home) if place.inside(kept, folder)]
            if not any(len(each) > len(temp) and _matches(top, each[len(temp)]) for each in kept):
                return True
    return False


def mounted(place: Place, paths: Words, mounts: Mapping[str, str]) -> Words:
    """What paths in a container take in of this machine."""
    found = [path for path in paths if UNKNOWN in path or is_disk(path)]
    for path, (inner, outer) in product(paths, mounts.items()):
        pattern, folder = _segments(place, path), _segments(place, inner)
        if _agree(pattern, folder):  # a mount point itself stays, and is emptied
            found.append("/".join([outer, *(path.split("/")[len(folder) :] or ["*"])]))
    return found


def _segments(place: Place, path: str) -> list[str]:
    return place.fold(path).rstrip("/").split("/")


def _agree(pattern: list[str], segments: list[str]) -> bool:
    """Whether one leads to the other."""
    return "**" not in pattern[: len(segments)] and all(map(_matches, pattern, segments))


def _matches(pattern: str, name: str) -> bool:
    if pattern == name:
        return True
    return ("*" in pattern or "?" in pattern or "[" in pattern) and fnmatchcase(name, pattern.replace("[^", "[!"))
