"""The user's allow patterns, each of which excuses whole simple commands and nothing around them."""

from __future__ import annotations

from collections.abc import Sequence
from fnmatch import fnmatchcase

from dsh_keeper.guard.shell.place import Place
from dsh_keeper.guard.shell.words import shown


def is_allowed(words: Sequence[str], patterns: Sequence[str], place: Place) -> bool:
    command = _plain(shown(" ".join(words)), place)
    return any(_fits(command, _plain(pattern, place)) for pattern in patterns)


def _plain(text: str, place: Place) -> list[str]:
    words = text.replace("\\", "/").replace('"', "").replace("'", "").split()
    return place.fold(" ".join(place.home + word[1:] if word[:2] == "~/" else word for word in words)).split()


def _fits(command: list[str], pattern: list[str]) -> bool:
    if command == pattern:
        return True
    if not fnmatchcase(" ".join(command), " ".join(pattern).replace("[", "[[]")):
        return False
    # A wildcard in a path stands for names there, not for a way out of it or for a second target.
    if any("/" in word and "*" in word for word in pattern):
        climbs = any(".." in word.split("/") for word in command if word not in pattern)
        return not climbs and (len(command) == len(pattern) or "*" in pattern)
    return True
