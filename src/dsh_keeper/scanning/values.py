"""Tells a real secret from a placeholder or a piece of source code, by its value alone."""

from __future__ import annotations

import re
from collections import Counter
from math import log2

_SAMPLE = 512  # judging the start of a value keeps the cost of a huge one bounded
_WORDS = b"test example dummy fake sample placeholder redacted changeme xxxx your fixture"
# Mixed spellings such as `tEsT` turn up in real tokens by chance.
_PLACEHOLDER = b"|".join([*_WORDS.split(), *_WORDS.upper().split(), *_WORDS.title().split(), b"hangeMe"])
_MANUAL_JWT = b".eyJzdWIiOiIxMjM0NTY3ODkw"  # {"sub":"1234567890", the subject in every JWT tutorial
_MANUAL_PASSWORD = rb"(?i)(?:my)?(?:password|secret|token)[0-9]{1,3}"
_CODE = rb"^[<{\[(/~.^]|^[$%@]\w+%?$|://|\$[{(]|\{\{|\{\w*\}|%[sd(]|\.\.\.|\*\*\*|\w\(\w*\)|\[\w*-\w"
_SIZES = (b"32", b"64", b"128", b"256", b"512", b"25519")  # numbers that identifiers hold
_PIECES = rb"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|[0-9]+"


def is_no_placeholder(value: bytes) -> bool:
    return not re.search(_PLACEHOLDER, value[:_SAMPLE])


def is_token(value: bytes) -> bool:
    """Its prefix says much already, so only words such as `sk-toggleable-label-arrow` are let off."""
    return is_no_placeholder(value) and not (
        len(re.findall(rb"[_-]", value[:_SAMPLE])) > 2 and _is_name(value, digits=8)
    )


def is_aws_key(value: bytes) -> bool:
    return len(value) == 20 and is_no_placeholder(value)


def is_jwt(value: bytes) -> bool:
    parts = value.split(b".", 3)
    return len(parts) > 2 and len(parts[2]) >= 20 and _MANUAL_JWT not in value and is_no_placeholder(parts[2])


def is_private_key(value: bytes) -> bool:
    """Source code that handles keys has the first line too, but no body after it."""
    body = re.search(rb"[A-Za-z0-9+/]{40,64}", value)
    return body is not None and is_no_placeholder(body[0]) and not _is_name(body[0])


def is_credential(value: bytes) -> bool:
    """Only its surroundings call it secret, so it must not read as a name, a path or a template."""
    value = value[:_SAMPLE].partition(b" ")[0]
    if not re.search(rb"[0-9]|[a-z][A-Z]", value) or not re.search(rb"[A-Za-z]", value) or not is_no_placeholder(value):
        return False
    if (
        len(value) >= 20
        and re.fullmatch(rb"[A-Za-z0-9+/=_-]+", value)
        and _entropy(value) >= 3.8
        and not _is_name(value)
    ):
        return True
    if not re.search(rb"[0-9]", value) or re.search(_CODE, value) or re.fullmatch(_MANUAL_PASSWORD, value):
        return False
    return not (re.search(rb"[_:.-]", value) and _is_name(value, digits=1))


def is_bare_credential(value: bytes) -> bool:
    """Without quotes it may also be an expression, such as `sha256.digest` or `OAuth2Token`."""
    value = value[:_SAMPLE]
    if re.fullmatch(rb"[A-Za-z_]\w{0,30}(?:[?!]?\.[A-Za-z_]\w{0,30})+[!:]?", value):
        return False
    is_identifier = re.fullmatch(rb"\w+(?:[a-z]{3}|Key):?", value) and _is_name(value, digits=2, mean=3)
    return not is_identifier and is_credential(value)


def is_dense(value: bytes) -> bool:
    return _entropy(value[:_SAMPLE]) >= 4.3 and not _is_name(value)


def _is_name(value: bytes, digits: int = 4, mean: float = 3.4) -> bool:
    """Whether it falls into words, as identifiers do. Random text falls into pieces of one or two characters."""
    pieces = re.findall(_PIECES, value[:_SAMPLE])
    numbers = [piece for piece in pieces if piece.isdigit()]
    if len(numbers) > 2 or any(len(number) > digits and number not in _SIZES for number in numbers):
        return False
    words = [len(piece) for piece in pieces if not piece.isdigit()]
    return sum(words) >= mean * len(words) and max(words, default=0) <= 16


def _entropy(value: bytes) -> float:
    """Bits for each character."""
    return -sum(number * log2(number / len(value)) for number in Counter(value).values()) / len(value)
