"""What a secret looks like.

The same expressions serve plain text and log text, where a string is JSON-escaped once or, in tool arguments, twice.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from dsh_keeper.scanning import values

RULES_VERSION = 1  # raise it with any change here or in `values`, so that stored findings are made again
REACH = 200  # no trigger is longer


class Rule(NamedTuple):
    """The trigger is `lead + start + after`, which is of bounded length. The value is `start + rest`."""

    id: str
    start: bytes
    rest: bytes
    lead: bytes = b""
    is_real: Callable[[bytes], bool] = values.is_no_placeholder
    public: int = 0  # how many of the value's first characters are the same for everyone
    after: bytes = b""
    unless: bytes = b""  # what, just before the value, shows that it is no credential
    names: tuple[bytes, ...] = (b"",)  # one of these, in any case, stands before `lead`

    @property
    def trigger(self) -> bytes:
        """Its first group is `start`."""
        return b"(?i:%s)%s(%s)%s" % (b"|".join(self.names), self.lead, self.start, self.after)

    @property
    def cues(self) -> list[bytes]:
        """For hyperscan, which scans faster with an expression for each name, and compiles faster without edges."""
        lead = b"" if self.lead == _EDGE else self.lead
        return [b"(?i:%s)%s%s%s" % (name, lead, self.start, self.after) for name in self.names]


_ALNUM = rb"[A-Za-z0-9]"
_WORD = rb"[A-Za-z0-9_-]"
_BASE64 = rb"[A-Za-z0-9+/]"
_ENCODED = rb"[A-Za-z0-9+/_=-]"
# What may stand before a token: no letter or digit, unless that ends an escape, a colour code or a URL escape.
_EDGE = rb"(?:^|[^A-Za-z0-9]|\\[nrt]|\\u00[01][0-9a-f]|[0-9\[]m|%[0-9][0-9A-F])"
_QUOTE = rb"""\\{0,7}["'`]"""
_SPACE = rb"(?:[ \t]|\\{1,2}t){0,12}"
_KEYS = b"api access secret private account auth master".split()
_NAMES: tuple[bytes, ...] = (*(kind + gap + b"key" for kind in _KEYS for gap in (b"", b"_", b"-")), b"secret", b"token")
_NAMES += (b"password", b"passwd", b"passphrase")
_ASSIGNED = rb"(?:" + _QUOTE + rb"\]?)?" + _SPACE + rb"(?::=|=>|[:=])" + _SPACE
_QUOTED = rb"""[^\x00-\x20"'`\\\x7f-\xff]"""
_BARE = rb"""[^\x00-\x20"'`\\\x7f-\xff,;&<>(){}\[\]]"""
_IN_URL = rb"""[^\x00-\x20"'`\\/@,]"""
_UP_TO_QUOTE = rb"""(?:[^\x00-\x1f"'`\\]{1,64}(?=%s))?""" % _QUOTE
# Cursors and request ids are called tokens too, and `::` or `:secret:` is part of a longer name.
_HARMLESS = (
    rb"(?:(?i:(?:next|page|ward|continuation|sync|lock|change|update|request|idempotency|publickey)[_-]?token)"
    rb"|ClientToken|::\w+|:secret)\W*$"
)
_PEM = rb"-----%s [A-Z0-9 ]{0,20}PRIVATE KEY(?: BLOCK)?-----"
# Between the lines of a key there may be escapes, line numbers, diff marks or a language's string syntax.
_PEM_BODY = rb"(?s:.{0,200}?%s{40,}+(?:.{1,32}?%s{20,}+)*+(?:.{0,100}?%s|(?:\\+[rn]|\s){0,2}[A-Za-z0-9+/=]*))?" % (
    _BASE64,
    _BASE64,
    _PEM % b"END",
)


def _token(id: str, prefix: bytes, public: int, body: bytes, least: int) -> Rule:
    return Rule(id, b"%s%s{%d}" % (prefix, body, least), body + b"*", _EDGE, values.is_token, public)


def _assignment(opening: bytes, body: bytes, closing: bytes, is_real: Callable[[bytes], bool]) -> Rule:
    start, rest = body + b"{8}", body + b"*" + closing
    return Rule("secret-assignment", start, rest, _ASSIGNED + opening, is_real, unless=_HARMLESS, names=_NAMES)


# Where two rules match the same text, the earlier one names it.
RULES = (
    Rule("private-key", _PEM % b"BEGIN", _PEM_BODY, is_real=values.is_private_key),
    _token("anthropic-key", rb"sk-ant-", 7, _WORD, 20),
    _token("openrouter-key", rb"sk-or-v1-", 9, _ALNUM, 20),
    _token("openai-key", rb"sk-", 3, _WORD, 20),  # also the shape of DeepSeek's, Moonshot's and DashScope's keys
    _token("github-token", rb"gh[pousr]_", 4, _ALNUM, 20),
    _token("github-pat", rb"github_pat_", 11, rb"\w", 20),
    _token("gitlab-token", rb"glpat-", 6, rb"[A-Za-z0-9_.-]", 20),
    _token("npm-token", rb"npm_", 4, _ALNUM, 30),
    _token("pypi-token", rb"pypi-AgE", 5, _WORD, 30),
    Rule("aws-key", rb"A[KS]IA[A-Z0-9]{16}", _BASE64 + b"*", _EDGE, values.is_aws_key, 4),
    _token("google-key", rb"AIza", 4, _WORD, 35),
    _token("google-oauth", rb"GOCSPX-", 7, _WORD, 20),
    _token("google-oauth", rb"ya29\.", 5, rb"[A-Za-z0-9_.-]", 30),
    _token("alibaba-key", rb"LTAI", 4, _ALNUM, 12),
    _token("tencent-key", rb"AKID", 4, _ALNUM, 32),
    _token("digitalocean-token", rb"do[opr]_v1_", 7, _ALNUM, 32),
    _token("huggingface-token", rb"hf_", 3, _ALNUM, 30),
    _token("groq-key", rb"gsk_", 4, _ALNUM, 32),
    _token("xai-key", rb"xai-", 4, _ALNUM, 32),
    _token("slack-token", rb"xox[abeprs]-", 5, _WORD, 20),
    _token("stripe-key", rb"[rs]k_live_", 8, _ALNUM, 20),
    Rule("jwt", rb"eyJ(?:hbGci|0eXAi|raWQi)", rb"[A-Za-z0-9_.-]*", _EDGE, values.is_jwt, 3),
    Rule("bearer", rb"[A-Za-z0-9._~+/-]{16}", rb"[A-Za-z0-9._~+/=-]*", rb"(?i:bearer) ", values.is_credential),
    Rule("url-password", _IN_URL + b"{6,100}", b"", rb"://[A-Za-z0-9_.%+-]{0,64}:", values.is_credential, after=b"@"),
    _assignment(b"b?" + _QUOTE, _QUOTED, _UP_TO_QUOTE, values.is_credential),
    _assignment(b"", _BARE, b"", values.is_bare_credential),
)
ENTROPY = Rule("high-entropy", _ENCODED + b"{40}", _ENCODED + b"*", rb"(?:^|[^A-Za-z0-9+/_=-])", values.is_dense)
SHAPELESS = ("bearer", "url-password", "secret-assignment")  # rules that know a value only by what stands before it
RULE_IDS = tuple(dict.fromkeys(rule.id for rule in (*RULES, ENTROPY)))
