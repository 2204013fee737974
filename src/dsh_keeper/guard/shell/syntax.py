"""What the interpreters of bash and PowerShell share: walking a tree-sitter tree, also a broken one."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable
from functools import partial

from tree_sitter import Language, Node, Parser

from dsh_keeper.guard.shell.run import Run, TooComplexError
from dsh_keeper.guard.shell.words import Words

MAX_PIPES = 2000
_CHUNK = 1024
_FRAGMENT = re.compile(r"""(?:"[^"\n]*"|'[^'\n]*'|\$\{[^{}\n]*+\}|\{[^{}\s;]*+\}|[^;&|\n(){}])+""")
_KEYWORDS = re.compile(r"(?:\s*(?:do|then|else|elif|if|while|until|!)\s)*")
_HEREDOC = re.compile(r"""(<<-?\s*['"\\]?(\w+)[^\n]*\n).*?(?:^\s*\2$|\Z)""", re.DOTALL | re.MULTILINE)
_INERT = re.compile(r"@'\s*?\n.*?(?:\n'@|\Z)|<#.*?(?:#>|\Z)", re.DOTALL)  # PowerShell's here-strings and comments


class Walker:
    """Calls the method `on_<node type>` for each node. Without one, the node's children run in turn."""

    def __init__(self, run: Run, language: Language, prepare: Callable[[Run, str], bytes]) -> None:
        self.run = run
        self.source = ""
        self._parser, self._prepare = Parser(language), prepare

    def interpret(self, source: str, stdin: Words, *, salvage: bool = True) -> Words:
        root = self.parse(self._prepare(self.run, source + "\n"))
        output = self.within(source + "\n", root, stdin)
        if root.has_error and salvage:
            # The shell may well accept what the grammar does not, and a broken tree can hide whole commands.
            self.run.read_only = False
            for fragment in _FRAGMENT.findall(_INERT.sub("''", _HEREDOC.sub(r"\1", source + "\n"))):
                self.run.step(5)
                self.interpret(_KEYWORDS.sub("", fragment, count=1), [], salvage=False)
        return output

    def parse(self, text: bytes) -> Node:
        if len(text) <= _CHUNK:
            return self._parser.parse(text).root_node
        # One step of the parser, which nothing interrupts, takes quadratic memory for a pipeline that ends in an error.
        if text.count(b"|") > MAX_PIPES and _HEREDOC.sub(r"\1", text.decode()).count("|") > MAX_PIPES:
            raise TooComplexError
        # Recovery from errors can take quadratic time, so the input ends when the time is up.
        root = self._parser.parse(lambda at, _: b"" if self.run.is_spent() else text[at : at + _CHUNK]).root_node
        self.run.step(root.descendant_count // 20)
        if self.run.is_spent():
            raise TooComplexError
        return root

    def within(self, source: str, node: Node, stdin: Words) -> Words:
        """Run a node of another source, such as a function that was defined there."""
        outer, self.source = self.source, source
        with self.run.nested(node.end_byte - node.start_byte):
            output = self.visit(node, stdin)
        self.source = outer
        return output

    def visit(self, node: Node, stdin: Words) -> Words:
        method: Callable[[Node, Words], Words] | None = getattr(self, f"on_{node.type}", None)
        output = method(node, stdin) if method else self.in_turn(node.named_children, stdin)
        self.run.step(1 + len(output) // 64)
        return output

    def in_turn(self, nodes: Iterable[Node], stdin: Words) -> Words:
        return [word for node in nodes for word in self.visit(node, stdin)]

    def on_while_statement(self, node: Node, stdin: Words) -> Words:
        before = self.run.cwds, dict(self.run.variables)
        output = self.in_turn(node.named_children, stdin)
        is_over = before[1].get("$@") and not self.run.variables.get("$@")  # it has shifted the last argument away
        if before != (self.run.cwds, self.run.variables) and not is_over:
            self.in_turn(node.named_children, stdin)  # a second round sees what the first has changed
        return output

    def one_of(self, branches: Iterable[list[Node]], stdin: Words) -> Words:
        return self.run.either(partial(self.in_turn, branch, stdin) for branch in branches)

    def text(self, node: Node | None) -> str:
        return self.source[node.start_byte : node.end_byte] if node else ""
