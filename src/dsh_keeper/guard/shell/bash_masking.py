"""Keeps bash's tree-sitter grammar from misreading. Lengths stay the same, and words are read from the source."""

from __future__ import annotations

import re
from itertools import pairwise

from tree_sitter import Node

from dsh_keeper.guard.shell.run import Run
from dsh_keeper.guard.shell.words import as_ascii, names

# It takes an extended glob such as `!(keep)` for a subshell, and `\rm` for more of the line before.
_MISREAD = re.compile(r"""(?<=[\s/])[!@+]\([^()\s'"]*\)|(?<=\n)\\(?=\w)""")
_HEREDOC = re.compile(r"""((?<!<)<<-? ?['"\\]?)([A-Za-z_]\w*+)([^\n]*+\n)(.*?)((?<=\n)\t*\2\n|\Z)""", re.DOTALL)
_NEXT_COMMAND = re.compile(r"(?<![;\\]); (?!(?:then|do|done|else|elif|fi|esac)\b|[\s})#]|$)")
_SIMPLE = names("command declaration_command unset_command file_redirect")


def masked(run: Run, source: str) -> bytes:
    source = _MISREAD.sub(lambda found: "x" * len(found[0]), source)
    return as_ascii(_HEREDOC.sub(_heredoc, source))


def _heredoc(found: re.Match[str]) -> str:
    start, name, line, body, end = found.groups()
    if not end:
        return found[0]
    # It ends the text at any line that begins with the name, ends the name only at a space, and knows no `;` after it.
    body = "\n".join(each.replace(name, "." * len(name), each.lstrip().startswith(name)) for each in body.split("\n"))
    if line[0] in ";|&>)" and name[1:] and start[-1] not in "'\"":
        short = name[:-1].replace(name[0], "~", 1)
        name, end = f"{short} ", end.replace(name, f"{short}\n")
    return start + name + _NEXT_COMMAND.sub("&&", line) + body + end


def mended(text: bytes, root: Node) -> bytes:
    """The text with a `;` wherever the tree runs two lines together, as it can after a pipeline of three stages."""
    result, pending = bytearray(text), [root]
    while pending:
        node = pending.pop()
        if text.find(b"\n", node.start_byte, node.end_byte) < 0:
            continue
        children = [child for child in node.children if child.type != "comment"]
        pending += children
        for first, second in pairwise(children) if node.type in _SIMPLE else ():
            gap = text[first.end_byte : second.start_byte]
            if b"#" in gap or b"\n" in gap.replace(b"\\\n", b""):
                result[first.end_byte : second.start_byte] = b";".ljust(len(gap))
    return bytes(result)
