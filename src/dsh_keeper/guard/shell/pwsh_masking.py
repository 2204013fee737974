"""Prepares PowerShell for its tree-sitter grammar.

The grammar reads statements and expressions well, but fails on everyday arguments: `$HOME/x`, `a,b`, `--`,
`--format=%h`, `stash@{0}`. So each argument word and string is overwritten with a harmless one of the same length,
and the interpreter reads its real text from the source.
"""

from __future__ import annotations

import re

from dsh_keeper.guard.shell.run import Run
from dsh_keeper.guard.shell.words import as_ascii, names


def _parenthesised(depth: int) -> str:
    inner = f"|{_parenthesised(depth - 1)}" if depth else ""
    return rf"""\((?:'[^'\n]*+'|[^()]{inner})*+\)"""


SUBEXPRESSION = rf"\${_parenthesised(5)}"
STRING = rf"""@'[ \r]*\n.*?(?:\n'@|\Z)|@"[ \r]*\n.*?(?:\n"@|\Z)|'(?:''|[^'])*+'|"(?:`.|""|{SUBEXPRESSION}|[^"])*+\""""
VARIABLE = r"\$(?:\{[^{}]*+\}|(?:\w+:(?=\w))?\w+|[?$^])"
_TYPE = r"\[(?:[^][\n]|\[[^][\n]*+\])*+\]"
_SKIPPED = re.compile(r"(?:[ \t\r]|`\r?\n|<#.*?(?:#>|\Z)|#[^\n]*+)++", re.DOTALL)
_STRING = re.compile(STRING, re.DOTALL)
_WORD = re.compile(rf"(?:{STRING}|{SUBEXPRESSION}|\$\{{[^{{}}]*+\}}|@\{{\w+\}}|`.|>&\d|[^\s;|&,(){{}}])++", re.DOTALL)
_MEMBERS = re.compile(rf"(?:\.\w+|::\w+|{_TYPE})*+")
_EXPRESSION_ARGUMENT = re.compile(rf"{VARIABLE}(?:\.\w+|{_TYPE})++")
_TOKEN = re.compile(rf"{VARIABLE}|{_TYPE}|(?:\.|::|-)?\w+|.", re.DOTALL)
_STARTS_EXPRESSION = re.compile(r"""[$@'"\[!,+-]|\d[\d.]*(?:[kmgt]b)?(?![\w])""", re.IGNORECASE)
_SIZE = re.compile(r"\d++[KMGT]B")
_CHOICE = re.compile(r"\?\?=?|(?<=\s)[?:](?=\s)")
_OPENER = re.compile(r"[@$]?\(|@?\{")
_REDIRECTION = re.compile(r"[\d*]?>>?(?:&\d)?")
_KEYWORD = re.compile(
    r"(?:(?:if|elseif|foreach|for|while|until|param)(?=\s*\()|(?:else|do|try|finally|begin|process|end|default)(?=\s*\{)"
    r"|(?:function|filter)\s+[\w:.-]+|(?:catch|switch|trap|return|throw|exit|break|continue)(?![\w-]))",
    re.IGNORECASE,
)
_BEFORE_STATEMENT = names("return throw exit = in")


def masked(run: Run, source: str) -> bytes:
    text = bytearray(as_ascii(source))
    mode = "start"  # or "arguments", "expression", "key" (of a hash table) or "stage" (after a pipe)
    enclosing: list[tuple[str, str]] = []
    position = 0

    def overwrite(end: int, filler: bytes) -> int:
        text[position:end] = filler * (end - position)
        return end

    while position < len(source):
        run.step()
        character = source[position]
        if skipped := _SKIPPED.match(source, position):
            position = overwrite(skipped.end(), b" ")
        elif character == "\n" and mode == "stage":
            position = overwrite(position + 1, b" ")
        elif character in ";\n":
            mode = "key" if enclosing and enclosing[-1][0] == "@{" else "start"
            position += 1
        elif character == "|" or source.startswith("&&", position):
            position += 2 if source[position + 1 : position + 2] == character else 1
            mode = "stage"
        elif character in ")}":
            opener, mode = enclosing.pop() if enclosing else ("", "expression")
            position += 1
            if mode == "arguments" and (members := _MEMBERS.match(source, position)):
                position = members.end()
            elif opener == "{" and mode == "expression":
                mode = "start"
                if source[position : position + 8].lower() == " default":  # it wants a line break here too
                    position = overwrite(position + 1, b";")
            elif opener == "param(":  # the grammar wants a line break here
                mode = "start"
                if source[position : position + 1] == " ":
                    position = overwrite(position + 1, b";")
        elif (opened := _OPENER.match(source, position)) and (mode != "arguments" or opened[0] != "$("):
            declares = source[max(0, position - 6) : position].lower().strip(" {\n") == "param"
            enclosing.append(("param(" if declares else opened[0], mode if mode == "arguments" else "expression"))
            mode, position = "key" if opened[0] == "@{" else "start", opened.end()
        elif mode == "arguments":
            word = _WORD.match(source, position)
            if not word:
                end = position + 1
                while character == "," and source[end : end + 1].isspace():
                    end += 1
                position = overwrite(end, b" ")
            elif _EXPRESSION_ARGUMENT.fullmatch(word[0]):
                position = word.end()
            elif word[0][0] == "-" and source[word.end() : word.end() + 1] in ("(", "{"):
                position = overwrite(word.end(), b"x")
                text[position - 1] = ord(" ")
            else:
                position = overwrite(word.end(), b"x")
        elif mode == "start" and (keyword := _KEYWORD.match(source, position)):
            mode, position = "start" if keyword[0].lower() in _BEFORE_STATEMENT else "expression", keyword.end()
        elif mode in ("start", "stage") and (character == "&" or source.startswith(". ", position)):
            mode, position = "arguments", overwrite(position + 1, b"x")
            if source[position : position + 1] not in " ({":
                text[position - 1] = ord(" ")
        elif mode in ("start", "stage") and not _STARTS_EXPRESSION.match(source, position):
            mode = "arguments"
        elif string := _STRING.match(source, position):
            start, mode = position, "expression"
            position = overwrite(string.end(), b"x")
            text[start] = text[position - 1] = ord("'")
        elif source.startswith("..", position):  # a range, whose ends stand for all of it
            text[position : position + 2] = b" ,"
            position += 2
        elif size := _SIZE.match(source, position):  # which it knows in lower case only
            mode, position = "expression", overwrite(size.end(), b"1")
        elif choice := _CHOICE.match(source, position):  # which the grammar lacks; a list stands for any of its items
            position = overwrite(choice.end(), b" ")
            text[position - 1] = ord("=" if choice[0] == "??=" else ",")
        elif source[position : position + 8].lower() == ".foreach":  # which the grammar knows in one form only
            text[position + 1] = ord("x")
            position += 8
        elif redirection := _REDIRECTION.match(source, position):
            mode, position = "arguments", redirection.end()
        elif token := _TOKEN.match(source, position):
            mode, position = "start" if token[0].lower() in _BEFORE_STATEMENT else "expression", token.end()
    return bytes(text)
