"""Guarded areas, and whether the model has a working example in view before it changes a file there."""

from __future__ import annotations

import os
import posixpath
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from fnmatch import fnmatchcase
from functools import lru_cache
from itertools import chain, islice

from dsh_keeper.guard.actions import action_of
from dsh_keeper.guard.shell.place import Place
from dsh_keeper.guard.state import Look, State
from dsh_keeper.settings.guard import GateSettings

_END = 1 << 62
_FOOTER = re.compile(r"\((?:End of file - total \d+ lines|[^()]*Showing lines \d+-(\d{1,12})[^()]*)\)\s*</content>\s*$")


def is_guarded(path: str, place: Place, settings: GateSettings) -> bool:
    def within(areas: tuple[str, ...]) -> bool:
        return any(fnmatchcase(place.fold(path) + "/", pattern) for pattern in _patterns(areas, place))

    return within(settings.guarded_globs) and not within(settings.exempt_globs)


def lacking_precedent(targets: Iterable[str], state: State, place: Place, settings: GateSettings) -> str | None:
    """The first guarded target for which the model has read no whole example."""
    guarded = [target for target in targets if is_guarded(target, place, settings)]
    if not guarded:
        return None
    examples = [path for path in _read_whole(state, place) if is_guarded(path, place, settings)]
    return next((target for target in guarded if not any(_serves(path, target, place) for path in examples)), None)


def candidates(target: str, place: Place, settings: GateSettings) -> list[str]:
    """Examples worth reading: the target itself, then the same relative path under sibling folders."""
    nearby = chain([target], _under_siblings(target, settings)) if place.native else ()
    found = (path for path in nearby if is_guarded(path, place, settings) and _has_content(path))
    return list(islice(found, settings.max_candidates))


@lru_cache(32)
def _patterns(areas: tuple[str, ...], place: Place) -> list[str]:
    """An area is a piece of a path, in which `*` stands for anything."""
    patterns = []
    for area in areas:
        area = area.replace("\\", "/").replace("$DSH_HOME", place.dsh_home)
        if area.startswith("~/") or place.is_absolute(area):
            area = place.resolve(area).rstrip("/") + "/" * area.endswith("/")
        patterns.append(f"*{place.fold(area).replace('[', '[[]')}*")
    return patterns


def _serves(example: str, target: str, place: Place) -> bool:
    """A file is served by one of the same name, and a folder by a file inside it."""
    name, wanted = (posixpath.basename(place.fold(path)) for path in (example, target))
    return name == wanted or fnmatchcase(name, wanted) or place.inside(example, target)


def _read_whole(state: State, place: Place) -> Iterator[str]:
    spans = defaultdict(list)
    for look in chain.from_iterable(state.looks.values()):
        if span := _lines_shown(look):
            if look.paths is None:
                look.paths = action_of(look.tool, look.arguments, look.cwd, place).effects.reads
            for path in look.paths:
                spans[path].append(span)
    for path, shown in spans.items():
        reached = 0
        for first, last in sorted(shown):
            if first <= reached + 1:
                reached = max(reached, last)
        if reached == _END and (not place.native or _has_content(path)):
            yield path


def _lines_shown(look: Look) -> tuple[int, int] | None:
    if look.tool != "read":
        return None if look.arguments.get("view_range") else (1, _END)
    footer, offset = _FOOTER.search(look.ending), look.arguments.get("offset")
    return (offset if isinstance(offset, int) else 1, int(footer[1] or _END)) if footer else None


def _under_siblings(target: str, settings: GateSettings) -> Iterator[str]:
    parts = target.split("/")
    for depth in range(len(parts) - 2, max(len(parts) - 2 - settings.scan_levels, 0), -1):
        folder, rest = "/".join(parts[:depth]), "/".join(parts[depth + 1 :])
        names = []
        with suppress(OSError, ValueError), os.scandir(folder + "/") as entries:
            names = sorted(entry.name for entry in islice(entries, settings.entries_per_level))
        yield from (f"{folder}/{name}/{rest}" for name in names if name != parts[depth])


def _has_content(path: str) -> bool:
    return os.path.isfile(path) and os.path.getsize(path) > 0
