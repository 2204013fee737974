"""A search query, and a quick way to the log lines that may show a match for it."""

from __future__ import annotations

import re
from array import array
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from itertools import groupby
from re import _parser  # type: ignore[attr-defined]  # the only reading of a pattern that is sure to agree with `re`
from typing import Any

from dsh_keeper.reports import UsageError
from dsh_keeper.scanning.engine import Engine

MAX_QUERY_CHARS = 2000
_WORDS_USED = 4
_LETTERS_USED = 24
_LAST_CASED = 0x1E943


class Query:
    """`pattern` decides, on text as it was shown.

    In a log that text is JSON-escaped, once or twice, which changes punctuation and white space in many ways. So lines
    are chosen by the query's words alone, in their order. A query without any has to look at every line.
    """

    def __init__(self, text: str, *, regex: bool = False) -> None:
        if not text.strip() or len(text) > MAX_QUERY_CHARS:
            raise UsageError("BAD_QUERY", f"Give some text to search for, of at most {MAX_QUERY_CHARS:,} characters.")
        source = text if regex else r"\r?\n".join(map(re.escape, re.split(r"\r?\n", text)))
        try:
            self.pattern = re.compile(source, re.IGNORECASE | re.MULTILINE)
            self._engine = _engine(_parser.parse(source))
        except (re.error, RecursionError, OverflowError) as error:
            raise UsageError("BAD_QUERY", f"That is no regular expression: {error}. Fix it, or drop --regex.") from None

    def lines(self, block: bytes) -> Iterator[bytes]:
        """Of a block of whole lines, all that can hold a match, and few others."""
        view, at = memoryview(block), 0
        while at < len(block):
            end = self._engine.first_end(view[at:]) if self._engine else 1
            if end is None:
                return
            start = block.rfind(b"\n", 0, at + end - 1) + 1
            at = block.find(b"\n", at + end - 1) + 1 or len(block)
            yield block[start:at]


def _engine(tree: Any) -> Engine | None:
    import hyperscan

    lookalikes: set[str] = set()
    if expression := _required(tree, lookalikes):
        with suppress(hyperscan.error):  # too large for it
            return Engine([f"(?i){one}".encode() for one in (expression, *map(_spellings, lookalikes))])
    return None


def _required(tree: Any, lookalikes: set[str]) -> str:
    """An expression for words that every match holds. Empty if there are none."""
    parts = []
    for is_word, nodes in groupby(tree, _is_letter):
        if is_word:
            parts.append("".join(_letter(chr(code), lookalikes) for _, code in list(nodes)[:_LETTERS_USED]))
        else:
            parts.extend(_inside(kind, value, lookalikes) for kind, value in nodes)
    longest = sorted(range(len(parts)), key=lambda at: -len(parts[at]))[:_WORDS_USED]
    return ".*".join(parts[at] for at in sorted(longest) if parts[at])


def _is_letter(node: Any) -> bool:
    return node[0] is _parser.LITERAL and (chr(node[1]).isalnum() or chr(node[1]) == "_")


def _inside(kind: Any, value: Any, lookalikes: set[str]) -> str:
    if kind is _parser.SUBPATTERN or (kind in (_parser.MAX_REPEAT, _parser.MIN_REPEAT) and value[0] > 0):
        return _required(value[-1], lookalikes)
    if kind is _parser.BRANCH and all(branches := [_required(branch, lookalikes) for branch in value[1]]):
        return f"(?:{'|'.join(branches)})"
    return ""


def _letter(letter: str, lookalikes: set[str]) -> str:
    """The few other letters that equal an ASCII one, such as `İ`, are looked for apart: plain words scan faster."""
    equals = _equals(letter)
    if letter.isascii():
        lookalikes.update(other for other in equals if not other.isascii())
        return letter
    return f"(?:{'|'.join(map(_spellings, equals))})"


def _spellings(letter: str) -> str:
    """As UTF-8, and as the escapes that a model may write in a tool's arguments."""
    escapes = "".join(rf"\\\\?u{unit}" for unit in letter.encode("utf-16-be").hex(" ", 2).split())
    return "".join(rf"\x{byte:02x}" for byte in letter.encode()) + "|" + escapes


@cache
def _equals(letter: str) -> list[str]:
    """The letters that `re` takes for this one when it ignores case."""
    return [letter] if letter.lower() == letter.upper() else re.findall(f"(?i){letter}", _alphabet())


@cache
def _alphabet() -> str:
    return array("I", range(_LAST_CASED + 1)).tobytes().decode("utf-32", "surrogatepass")
