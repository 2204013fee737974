"""Words whose value is only partly known, and the options among them.

A word is a string that may hold wildcards and two markers. A `**` path segment stands for any depth of folders.
A list of words is both "all of these" and "any of these", because a verdict has to hold for each in either case.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence

UNKNOWN = "\ue000"
"""Any text at all, or none."""
SOME = "\ue001"
"""Part of one particular name, such as a date or a process id. It is never empty and has no slash."""

Words = list[str]
MAX_WORDS = 256

# Half a character cannot be encoded, and a verdict that cannot be sent stops nothing.
_SHOWN = {ord(UNKNOWN): "…", ord(SOME): "*", **dict.fromkeys(range(0xD800, 0xE000), "\ufffd")}
_NOT_ASCII = re.compile(r"[^\x01-\x7f]")


def shown(word: str) -> str:
    return word.translate(_SHOWN)


def as_ascii(source: str) -> bytes:
    """The source for a parser, one byte to a character, so that its offsets index the original."""
    return _NOT_ASCII.sub("x", source).encode()


def joined(heads: Words, tails: Words, between: str = "") -> Words:
    """Every head followed by every tail."""
    if len(heads) > 1 and len(tails) > 1 and len(heads) * len(tails) > MAX_WORDS:
        return [UNKNOWN]
    words = [head + between + tail for head in heads for tail in tails]
    return words if sum(map(len, words)) <= 1 << 20 else [UNKNOWN]


def lines(output: Iterable[str]) -> Words:
    return [line for text in output for line in text.splitlines() if line]


def leaf(path: str) -> str:
    return path.replace("\\", "/").rstrip("/").rpartition("/")[2]


def parent(path: str) -> str:
    folder, slash, _ = path.replace("\\", "/").rstrip("/").rpartition("/")
    if folder.endswith("**"):
        return f"{folder}/{SOME}"
    return folder or slash or (UNKNOWN if UNKNOWN in path else ".")


def narrowed(paths: Words) -> Words:
    """What is left of listed paths after a filter that selects some of them."""
    return [path.rstrip("/")[:-1] + SOME if leaf(path) == "*" else path for path in paths]


def within_names(path: str) -> str:
    """Unknown text that is part of a name, as in `release/app-$version`, is a wildcard. Any other may lead anywhere."""
    segments = path.split("/")
    for index, segment in enumerate(segments):
        if UNKNOWN in segment and not any(map(str.isalnum, segment)):  # what follows must not cancel it with `..`
            return "/".join([*segments[:index], UNKNOWN])
        segments[index] = re.sub(f"[*{UNKNOWN}]*{UNKNOWN}[*{UNKNOWN}]*", "*", segment)
    return "/".join(segments)


def names(text: str) -> frozenset[str]:
    return frozenset(text.split())


class Options:
    """Arguments in the GNU convention. `valued` names the options that take a value, without their dashes.

    With `in_order`, the first operand ends the options, as it does for a program that runs another.
    """

    def __init__(self, args: Sequence[str], valued: str = "", *, in_order: bool = False) -> None:
        self._given: dict[str, Words] = {}
        self.operands: Words = []
        self.dashes_at: int | None = None
        """How many operands came before `--`."""
        takes_value = valued.split()
        rest = iter(args)
        for word in rest:
            if word == "--":
                self.dashes_at = len(self.operands)
                self.operands += rest
            elif word[:2] == "--":
                name, equals, value = word[2:].partition("=")
                self._given.setdefault(name, []).append(next(rest, "") if name in takes_value and not equals else value)
            elif word[:1] == "-" and word != "-":
                for end, letter in enumerate(word[1:], 2):
                    if letter in takes_value:
                        self._given.setdefault(letter, []).append(word[end:] or next(rest, ""))
                        break
                    self._given.setdefault(letter, [])
            else:
                self.operands += [word, *rest] if in_order else [word]

    def has(self, *options: str) -> bool:
        return any(option in self._given for option in options)

    def starts(self, prefix: str) -> bool:
        """Whether a long option begins so: they may be abbreviated, and some come in families."""
        return any(name.startswith(prefix) for name in self._given)

    def values(self, *options: str) -> Words:
        return [value for option in options for value in self._given.get(option, ())]
