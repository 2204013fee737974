"""Bash's expansion of one word: quotes, braces, tildes, parameters and splitting.

This works on the word's text, because the grammar cuts words such as `$a/$b/c` and `x.$$` in the wrong places.
"""

from __future__ import annotations

import re
from fnmatch import fnmatchcase
from typing import Literal

from dsh_keeper.guard.shell.run import Run
from dsh_keeper.guard.shell.words import MAX_WORDS, SOME, UNKNOWN, Options, Words, joined, lines

Context = Literal["argument", "assignment", "quoted"]
RESULT = "\ue002"
"""Encloses the index of a command substitution that has already been run."""
_BREAK = "\ue003"
_BRACED = r"\$\{(?:[^{}]|\{[^{}]*+\})*+\}"
_DOLLAR = rf"{_BRACED}|\$[A-Za-z_]\w*|\$[\d@*#?$!-]|{RESULT}\d+{RESULT}"
_QUOTED = r"""\$'(?:\\.|[^\\'])*+'|'[^']*+'|\$?"(?:\\.|[^\\"])*+\""""
_PIECE = re.compile(rf"({_QUOTED}|\\.|{_DOLLAR})", re.DOTALL | re.ASCII)
_QUOTED_PIECE = re.compile(rf'(\\[$`"\\\n]|{_DOLLAR})', re.ASCII)
_BRACES = re.compile(rf"{_QUOTED}|\\.|{_BRACED}|\{{([^{{}},]*+,[^{{}}]*+|\w+\.\.\w+(?:\.\.\d+)?)\}}", re.DOTALL)
_PARAMETER = re.compile(r"(\w+|[@*#?$!-])(\[[^]]*\])?(:?[-=?+]|##?|%%?|//?|)(.*)", re.DOTALL)
_SPECIAL = re.compile(rf"""[\\$'"{{~{RESULT}]""")
_ESCAPE = re.compile(r"\\(x[0-9a-fA-F]{1,2}|[0-7]{1,3}|.)", re.DOTALL)


def expand(run: Run, text: str, results: list[Words], context: Context) -> Words:
    if not _SPECIAL.search(text):
        return [text]
    if context != "argument":
        return _pieces(run, text, results, context)
    words: Words = []
    for spelling in _braces(run, text) if "{" in text else [text]:
        for word in _pieces(run, spelling, results, context):
            fields = [field for field in word.split(_BREAK) if field]
            words += fields or ([""] if spelling[:1] in ("'", '"') and "@" not in spelling else [])
    return words


def variable(run: Run, name: str) -> Words | None:
    value = run.variables.get(f"${name}")
    return run.environment(name) if value is None else value


def assign(run: Run, name: str, value: Words, *, export: bool = False) -> None:
    run.step(len(value) // 16)
    export = export or name in run.variables or name in run.place.env
    run.variables.pop(f"${name}", None)
    run.variables[name if export else f"${name}"] = value


def read(run: Run, args: Words, stdin: Words) -> None:
    options = Options(args, "a d n N p u")
    targets = options.operands + options.values("a") or ["REPLY"]
    rows = [_separated(run, line).strip(_BREAK).split(_BREAK) for line in lines(stdin)]
    for column, target in enumerate(targets):
        if options.has("a"):
            values = [field for row in rows for field in row]
        elif targets[1:]:
            values = [row[column] if len(row) == len(targets) else UNKNOWN for row in rows]
        else:
            values = lines(stdin)
        assign(run, target, values or [UNKNOWN])


def _separated(run: Run, text: str) -> str:
    separators = "".join(run.variables.get("$IFS", [" \t\n"]))
    return re.sub(f"[{re.escape(separators)}]+", _BREAK, text) if separators else text


def unescaped(text: str) -> str:
    """Backslash escapes as `$'...'` and printf read them."""

    def character(match: re.Match[str]) -> str:
        code = match[1]
        if code[0] in "01234567" or len(code) > 1:
            return chr(int(code[1:], 16) if code[0] == "x" else int(code, 8) or 10)
        return {"n": "\n", "t": "\t"}.get(code, code)

    return _ESCAPE.sub(character, text)


def _braces(run: Run, text: str) -> Words:
    done: Words = []
    pending = [text]
    while pending:
        word = pending.pop()
        run.step(1 + len(word) // 200)
        group = next((match for match in _BRACES.finditer(word) if match[1]), None)
        if not group:
            done.append(word)
        elif len(done) + len(pending) > MAX_WORDS:
            return [UNKNOWN]
        else:
            choices = group[1].split(",") if "," in group[1] else [SOME]
            pending += [word[: group.start()] + choice + word[group.end() :] for choice in reversed(choices)]
    return list(dict.fromkeys(done))


def _pieces(run: Run, text: str, results: list[Words], context: Context) -> Words:
    words = [""]
    if context != "quoted" and text[:1] == "~":
        user, slash, rest = text[1:].partition("/")
        known = {"": run.environment("HOME"), "+": run.cwds, "-": run.environment("OLDPWD")}
        words, text = known.get(user, [f"{run.place.home}/../{user}"]) or [UNKNOWN], slash + rest
    pieces = (_QUOTED_PIECE if context == "quoted" else _PIECE).split(text)
    run.step(len(pieces) // 4)
    for index, piece in enumerate(pieces):
        if not piece:
            continue
        run.step(len(words[0]) // 20_000)
        if index % 2 == 0:
            value = [piece]
        elif piece[0] == "\\":
            value = [piece[1].strip("\n")]
        elif piece[-1] == "'":
            value = [piece[1:-1] if piece[0] == "'" else unescaped(piece[2:-1])]
        elif piece[-1] == '"':
            value = _pieces(run, piece.removeprefix("$")[1:-1], results, "quoted")
        else:
            value = _substitute(run, piece, results) or [""]
            if context == "argument":
                value = [_separated(run, each) for each in value]
        words = joined(words, value)
    if "TMPDIR" in text and re.fullmatch(r'"?\$\{?TMPDIR\}?"?/\*?"?', text) and not _is_set(run, "TMPDIR"):
        return [UNKNOWN]  # most Linux systems do not set it, which makes this the root folder
    return words


def _is_set(run: Run, name: str) -> bool:
    return name in run.place.env or name in run.variables or f"${name}" in run.variables


def _substitute(run: Run, piece: str, results: list[Words]) -> Words:
    if piece[0] == RESULT:
        index = int(piece[1:-1])
        return results[index] if index < len(results) else [UNKNOWN]
    parts = _PARAMETER.fullmatch(piece[2:-1] if piece[1] == "{" else piece[1:])
    if not parts:
        return [UNKNOWN]
    name, _, operator, operand = parts.groups()
    if name in "$#?":
        return [SOME]
    if name.isdigit() or name in "@*":
        value = run.variables.get("$@")
        if value is not None and name.isdigit():
            value = run.variables.get("$0") if name == "0" else _positional(value, name)
    else:
        value = variable(run, name)
    if not operator:
        if value and operand in (",,", "^^"):
            return [each.lower() if operand == ",," else each.upper() for each in value]
        return [UNKNOWN] if value is None or operand else value
    operands = _pieces(run, operand, results, "assignment")
    if operator[-1] in "-=":
        value = [word for each in value or [""] for word in ([each] if each else operands)]
        if operator[-1] == "=":
            assign(run, name, value)
        return value
    if operator[-1] == "+":
        return operands if value and any(value) else [""]
    return [UNKNOWN] if value is None else [_edited(each, operator, operands[0]) for each in value]


def _positional(arguments: Words, number: str) -> Words:
    return arguments[int(number[:6]) - 1 :][:1]


def _edited(value: str, operator: str, operand: str) -> str:
    if operator[-1] == "?":
        return value
    if UNKNOWN in value + operand or len(value) > 1000:
        return UNKNOWN
    if operator[0] == "/":
        old, _, new = operand.partition("/")
        return value.replace(old, new, -1 if operator == "//" else 1) if old else UNKNOWN
    cuts = range(len(value) + 1)
    for cut in cuts if operator in ("#", "%%") else reversed(cuts):
        removed, kept = (value[:cut], value[cut:]) if operator[0] == "#" else (value[cut:], value[:cut])
        if fnmatchcase(removed, operand):
            return SOME if kept == "*" and value != "*" and operand != "/" else kept
    return value
