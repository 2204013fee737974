"""One pass of hyperscan finds where a rule may apply, and `re` then finds the value's span."""

from __future__ import annotations

import re
import threading
from functools import cache
from typing import NamedTuple

from dsh_keeper.scanning.engine import Engine
from dsh_keeper.scanning.rules import ENTROPY, REACH, RULE_IDS, RULES, Rule
from dsh_keeper.storage.disk import Buffer

_NAME_REACH = 60
_FILLER = b"Q7Z2" * 10
_COMPILING = threading.Lock()


class Match(NamedTuple):
    rule: str
    start: int
    end: int


def scan(data: Buffer, *, entropy: bool = False, markers: tuple[str, ...] = ()) -> list[Match]:
    """The spans of secret values, in order and apart from each other.

    The same pass finds `markers`, which are literal texts. Each comes back as a match whose `rule` is that text.
    """
    rules = (*RULES, ENTROPY) if entropy else RULES
    with _COMPILING:
        engine, owners = _engine(rules, markers)
    secrets, marked = [], []
    judged = [0] * len(rules)  # no byte is judged twice by one rule, which keeps hostile input linear
    for expression, end in engine.ends(data):
        index = owners[expression]
        if index >= len(rules):
            literal = markers[index - len(rules)]
            marked.append(Match(literal, end - len(literal.encode()), end))
        elif end > judged[index] and (match := _locate(rules[index], data, judged[index], end)):
            judged[index] = match.end
            if _is_real(rules[index], data, match):
                secrets.append(match)
    return sorted(_joined(secrets) + marked, key=lambda match: match.start)


def mask(text: str, *, entropy: bool = False) -> str:
    """Replace each secret value by a marker that names its rule."""
    data = text.encode(errors="surrogatepass")
    parts, kept = [], 0
    for match in scan(data, entropy=entropy):
        parts += [data[kept : match.start], stand_in(match.rule).encode()]
        kept = match.end
    return b"".join([*parts, data[kept:]]).decode(errors="surrogatepass") if parts else text


def mask_cut(text: str) -> str:
    """For text that was cut short elsewhere. Also masks an ending that could be the start of a secret."""
    masked = mask(text)
    data = masked.encode(errors="surrogatepass")
    for length in range(1, len(_FILLER)):
        for match in scan(data + _FILLER[:length] + b"@"):
            if match.start < len(data) < match.end:
                return data[: match.start].decode(errors="surrogatepass") + stand_in(match.rule)
    return masked


def stand_in(rule: str) -> str:
    return f"[masked {rule}]"


def hint(match: Match, data: Buffer) -> str:
    """What may be shown of a value: the prefix that all tokens of its kind share, such as `ghp_…`."""
    value = bytes(data[match.start : min(match.end, match.start + REACH)])
    public = next((rule.public for rule in RULES if rule.id == match.rule and re.match(rule.start, value)), 0)
    return value[:public].decode() + "…"


def _locate(rule: Rule, data: Buffer, earliest: int, end: int) -> Match | None:
    """The value whose trigger ends at `end`."""
    trigger, rest = _patterns(rule)
    found = trigger.search(data, max(end - REACH, earliest), end)
    if not found or not (tail := rest.match(data, found.end(1))):
        return None
    return Match(rule.id, found.start(1), tail.end())


def _is_real(rule: Rule, data: Buffer, match: Match) -> bool:
    if not rule.is_real(bytes(data[match.start : match.end])):
        return False
    return not (rule.unless and re.search(rule.unless, data[max(match.start - _NAME_REACH, 0) : match.start]))


def _joined(matches: list[Match]) -> list[Match]:
    joined: list[Match] = []
    for match in sorted(matches, key=lambda match: match.start):
        if joined and match.start < (last := joined[-1]).end:
            joined[-1] = Match(min(last.rule, match.rule, key=RULE_IDS.index), last.start, max(last.end, match.end))
        else:
            joined.append(match)
    return joined


@cache
def _engine(rules: tuple[Rule, ...], markers: tuple[str, ...]) -> tuple[Engine, list[int]]:
    """With the number of the rule or marker that each expression belongs to."""
    groups = [*(rule.cues for rule in rules), *([re.escape(literal.encode())] for literal in markers)]
    engine = Engine([cue for cues in groups for cue in cues], cached=True)
    return engine, [index for index, cues in enumerate(groups) for _ in cues]


@cache
def _patterns(rule: Rule) -> tuple[re.Pattern[bytes], re.Pattern[bytes]]:
    return re.compile(rule.trigger), re.compile(rule.rest)
