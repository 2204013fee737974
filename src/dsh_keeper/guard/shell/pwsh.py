"""Follows a PowerShell script: statements, expressions and the commands that run script blocks.

A file object is the text of its path. Script blocks and hash tables are handles to entries of this interpreter.
"""

from __future__ import annotations

import re

import tree_sitter_powershell
from tree_sitter import Language, Node

from dsh_keeper.guard.shell import cmdlets, dotnet
from dsh_keeper.guard.shell.pwsh_arguments import Argument, Bound, flattened
from dsh_keeper.guard.shell.pwsh_masking import STRING, SUBEXPRESSION, VARIABLE, masked
from dsh_keeper.guard.shell.run import Run
from dsh_keeper.guard.shell.syntax import Walker
from dsh_keeper.guard.shell.words import SOME, UNKNOWN, Words, joined, leaf

_LANGUAGE = Language(tree_sitter_powershell.language())
_TYPOGRAPHY = str.maketrans("“”‘’", "\"\"''")
"""PowerShell takes these quotes for plain ones."""
_HANDLE = f"{UNKNOWN}#"
_IN_STRING = re.compile(rf'(`.|""|{SUBEXPRESSION}|{VARIABLE})', re.DOTALL)
_IN_WORD = re.compile(rf"({STRING}|`.|{SUBEXPRESSION}|{VARIABLE})", re.DOTALL)
_PARAMETER = re.compile(r"[-\u2013]([A-Za-z][\w-]*)(?::(.*))?", re.DOTALL)
_REDIRECTION = re.compile(r"([\d*]?)(>>?)(.*)", re.DOTALL)


def interpret(run: Run, source: str, args: Words, stdin: Words) -> Words:
    run.variables.update({"$input": stdin, "$args": [UNKNOWN] if args else []})
    return _PowerShell(run).interpret(source.removeprefix("\ufeff").translate(_TYPOGRAPHY), [])


class _PowerShell(Walker):
    def __init__(self, run: Run) -> None:
        super().__init__(run, _LANGUAGE, masked)
        self._blocks: dict[str, tuple[str, Node]] = {}
        self._tables: dict[str, dict[str, Words]] = {}
        self._aliases: dict[str, str] = {}

    def visit(self, node: Node, stdin: Words) -> Words:
        while node.child_count == 1 and node.type.endswith("_expression"):  # a dozen levels of precedence
            node = node.children[0]
        return super().visit(node, stdin)

    def on_pipeline_chain(self, node: Node, stdin: Words) -> Words:
        output: Words = []
        for stage in node.named_children:
            if stage.type == "redirections":
                self._arguments(re.findall(r"\S+", self.text(stage)), output)
            else:
                with self.run.captured(node.named_child_count > 1 or ">" in self.text(stage)):
                    output = self.visit(stage, output)
        return output

    def on_if_statement(self, node: Node, stdin: Words) -> Words:
        self.in_turn(node.children_by_field_name("condition"), [])
        branches = [[child] for child in node.named_children if child.type != "pipeline"]
        return self.one_of(branches if branches and branches[-1][0].type == "else_clause" else [*branches, []], [])

    def on_foreach_statement(self, node: Node, stdin: Words) -> Words:
        *head, body = node.named_children
        self._assign(self.text(head[-2]), self.visit(head[-1], []))
        return self.visit(body, [])

    def on_function_statement(self, node: Node, stdin: Words) -> Words:
        self._blocks[self.text(node.named_children[0]).lower()] = self.source, node
        return []

    def on_script_block_expression(self, node: Node, stdin: Words) -> Words:
        handle = f"{_HANDLE}{len(self._blocks)}"
        self._blocks[handle] = self.source, node
        return [handle]

    def on_hash_literal_expression(self, node: Node, stdin: Words) -> Words:
        entries = [entry.named_children for body in node.named_children for entry in body.named_children]
        table = {self.text(each[0]).strip("'\"").lower(): self.visit(each[-1], []) for each in entries if each}
        handle = f"{_HANDLE}table{len(self._tables)}"
        self._tables[handle] = table
        return [handle]

    def on_assignment_expression(self, node: Node, stdin: Words) -> Words:
        target, operator, *rest = node.named_children
        with self.run.captured():
            value = self.in_turn(rest, [])
        if self.text(operator) == "+=":
            before = self.visit(target, [])
            value = (
                joined(before, value) if len(before) == 1 and value[:1] and value[0][:1] in "\\/" else before + value
            )
        for name in self.text(target).split(","):
            self._assign(name.rpartition("]")[2].strip(), value)
        return []

    def on_script_parameter(self, node: Node, stdin: Words) -> Words:
        for name, *default in _parameters(node) if self.run.variables.get("$args") == [] else []:
            self.run.variables.setdefault(_key(self.text(name)), self.in_turn(default, []) or [UNKNOWN])
        return []

    def on_variable(self, node: Node, stdin: Words) -> Words:
        return self._variable(self.text(node))

    def on_string_literal(self, node: Node, stdin: Words) -> Words:
        return self._word(self.text(node))

    def on_integer_literal(self, node: Node, stdin: Words) -> Words:
        return [self.text(node)]

    def on_additive_expression(self, node: Node, stdin: Words) -> Words:
        left, right = (self.visit(side, []) for side in (node.children[0], node.children[-1]))
        return left + right if len(left) != 1 else joined(left, right or [""])

    def on_format_expression(self, node: Node, stdin: Words) -> Words:
        templates, values = (self.visit(side, []) for side in (node.children[0], node.children[-1]))
        given = {str(index): value for index, value in enumerate(values)}
        return [re.sub(r"\{(\d+)[^}]*\}", lambda hole: given.get(hole[1], UNKNOWN), each) for each in templates]

    def on_comparison_expression(self, node: Node, stdin: Words) -> Words:
        left, *_, right = [self.visit(side, []) for side in node.named_children]
        splits = self.text(node.children[1]).lower() == "-split" and right in ([","], [";"], [" "])
        return dotnet.method(self.run, left, "split", [right]) if splits else [UNKNOWN]

    on_additive_argument_expression = on_additive_expression
    on_format_argument_expression = on_format_expression
    on_comparison_argument_expression = on_comparison_expression

    def on_element_access(self, node: Node, stdin: Words) -> Words:
        with self.run.captured():
            owners = self.visit(node.children[0], [])
        return [word for owner in owners for entry in self._tables.get(owner, {"": [owner]}).values() for word in entry]

    def on_member_access(self, node: Node, stdin: Words) -> Words:
        name = self.text(node.children[-1]).lower()
        with self.run.captured():
            owners = self.visit(node.children[0], [])
        if owners and owners[0] in self._tables:
            return self._tables[owners[0]].get(name, [UNKNOWN])
        return dotnet.member(owners, name)

    def on_invokation_expression(self, node: Node, stdin: Words) -> Words:
        owner, _, name, *rest = node.children
        listed = [each for child in rest for group in child.named_children for each in group.named_children]
        args = [self.visit(each, []) for each in listed]
        with self.run.command([self.text(node)]):
            if owner.type == "type_literal":
                return dotnet.static(self.run, self.text(owner), self.text(name).lower(), args)
            owners = self.visit(owner, [])
            blocks = [word for word in owners + [word for arg in args for word in arg] if word in self._blocks]
            if blocks and self.text(name).lower() == "where":
                return cmdlets.selected(owners, self._source_of(blocks[0]))
            if blocks:
                return self._invoke(blocks[0], [], owners)
            return dotnet.method(self.run, owners, self.text(name).lower(), args)

    def on_command(self, node: Node, stdin: Words) -> Words:
        elements = node.children[:1] + [each for child in node.children[1:] for each in child.named_children]
        parts: list[str | Words] = []
        end = node.start_byte
        for element in elements:
            if element.type == "command_argument_sep":
                continue
            if "," in self.source[end : element.start_byte]:
                parts.append(",")
            end = element.end_byte
            if element.type in ("command_name", "generic_token"):
                # Masking blanks the last letter of a parameter that touches a bracket.
                touches = self.source[end + 1 : end + 2] in ("(", "{") and not self.source[end].isspace()
                parts.append(self.source[element.start_byte : end + touches].strip())
            else:
                parts.append(self.visit(element, []))
        output: Words = []
        arguments = self._arguments(parts[1:] if parts[0] in ("&", ".") else parts, output)
        for name in arguments[0].values if arguments else []:
            output += self._execute(name, arguments[1:], stdin)
        return output

    def _arguments(self, parts: list[str | Words] | Words, output: Words) -> list[Argument]:
        """Evaluate words, and send `output` where they redirect it."""
        arguments: list[Argument] = []
        rest = iter(parts)
        for part in rest:
            if not isinstance(part, str):
                arguments.append(Argument(None, part))
            elif part == "," and arguments:
                last = arguments.pop()
                arguments.append(last._replace(values=last.values + self._word(next(rest, ""))))
            elif redirection := _REDIRECTION.fullmatch(part):
                for file in self._word(redirection[3] or next(rest, "")) if redirection[3][:1] != "&" else []:
                    with self.run.command([redirection[2], file]):
                        self.run.write(file, replaces=redirection[2] == ">", content=output)
            elif parameter := _PARAMETER.fullmatch(part):
                arguments.append(Argument(parameter[1], self._word(parameter[2]) if parameter[2] else []))
            elif re.fullmatch(r"@\w+", part):
                for value in self._variable(f"${part[1:]}"):
                    table = self._tables.get(value)
                    arguments += [Argument(*entry) for entry in table.items()] if table else [Argument(None, [value])]
            elif part != "--%":
                arguments.append(Argument(None, self._word(part)))
        return arguments

    def _execute(self, spelled: str, arguments: list[Argument], stdin: Words) -> Words:
        name = spelled.lower().rpartition("\\")[2] if spelled.lower().startswith("microsoft.") else spelled.lower()
        if name in self._blocks:
            return self._invoke(name, arguments, stdin)
        name = self._aliases.get(name, name)
        name = cmdlets.ALIASES.get(name, name)
        words = flattened(arguments)
        blocks = [word for word in words if word in self._blocks and word.startswith(_HANDLE)]
        match name:
            case "where-object":
                return cmdlets.selected(stdin, " ".join(self._source_of(word) for word in words))
            case "foreach-object" if not blocks:
                member, *args = [each.values for each in arguments if each.parameter is None] or [[""]]
                called = "".join(member).lower()
                if called == "delete":
                    return dotnet.method(self.run, stdin, called, args)
                return dotnet.member(stdin, called)
            case "invoke-expression":
                return self.interpret("\n".join([word for word in words if word.lower() != "-command"] or stdin), [])
            case "set-alias" | "new-alias":
                bound = Bound(arguments, "name value")
                self._aliases["".join(bound.get("name")).lower()] = "".join(bound.get("value")).lower()
                return []
            case "set-variable" | "new-variable":
                bound = Bound(arguments, "name value")
                self._assign("$" + "".join(bound.get("name")), bound.get("value"))
                return []
        if blocks and name not in ("select-object", "sort-object", "group-object", "format-table"):
            passed = [Argument(None, [word]) for word in Bound(arguments, "block", "argumentlist").get("argumentlist")]
            return [word for block in blocks for word in self._invoke(block, passed, stdin)]
        output = cmdlets.call(self.run, name, spelled, arguments, stdin, self.source)
        return self.run.call([spelled, *words], stdin) if output is None else output

    def _invoke(self, name: str, arguments: list[Argument], stdin: Words) -> Words:
        if name not in self._blocks:
            return [UNKNOWN]
        source, node = block = self._blocks[name]
        if node.type == "function_statement":
            del self._blocks[name]  # while it runs, which ends recursion
        outer, self.source = self.source, source
        declared = {self.text(each[0])[1:].lower(): each[1:] for each in _parameters(node)}
        bound = Bound(arguments, " ".join(declared))
        for parameter, default in declared.items():
            self._assign(f"${parameter}", bound.get(parameter) or self.in_turn(default, []) or [UNKNOWN])
        item = self.run.variables.get("$_", [UNKNOWN])
        self.run.variables.update({"$_": stdin or item, "$input": stdin, "$args": flattened(arguments)})
        with self.run.nested():
            output = self.in_turn(node.named_children, [])
        self.source, self._blocks[name], self.run.variables["$_"] = outer, block, item
        return output

    def _source_of(self, word: str) -> str:
        if word not in self._blocks:
            return word
        self._invoke(word, [], [SOME])
        source, node = self._blocks[word]
        return source[node.start_byte : node.end_byte]

    def _assign(self, spelled: str, value: Words) -> None:
        self.run.variables[_key(spelled)] = value

    def _variable(self, spelled: str) -> Words:
        key = _key(spelled)
        if key[:1] != "$":
            return self.run.environment(key) or [UNKNOWN]
        automatic = {"$home": [self.run.place.home], "$pwd": self.run.cwds, "$pid": [SOME], "$null": [""]}
        automatic |= {"$true": ["True"], "$false": ["False"]}
        return self.run.variables.get(key, automatic.get(key, [UNKNOWN]))

    def _word(self, text: str | Words, pieces: re.Pattern[str] = _IN_WORD) -> Words:
        if not isinstance(text, str):
            return text
        words = [""]
        for index, piece in enumerate(pieces.split(text)):
            self.run.step()
            if index % 2 == 0:
                value = [piece]
            elif piece[0] == "`" or (piece == '""' and pieces is _IN_STRING):
                value = [{"n": "\n", "t": "\t", "r": "\r"}.get(piece[1], piece[1])]
            elif piece[0] == "$":
                value = self.interpret(piece[2:-1], []) if piece[1] == "(" else self._variable(piece)
                if piece == text and pieces is _IN_WORD:
                    return value
            else:
                body = piece[2:-2].strip() if piece[0] == "@" else piece[1:-1]
                value = (
                    self._word(body, _IN_STRING) if '"' in piece[:2] and piece[0] != "'" else [body.replace("''", "'")]
                )
            words = joined(words, value or [""])
        return words


def _key(spelled: str) -> str:
    scope, _, name = leaf(spelled[1:].strip("{}")).lower().rpartition(":")
    return name.upper() if scope == "env" else "$_" if name == "psitem" else f"${name}"


def _parameters(node: Node) -> list[list[Node]]:
    """The variable and default value of each parameter that a function or script block declares."""
    if node.type == "script_parameter":
        return [[child for child in node.named_children if child.type != "attribute_list"]]
    inner = [child for child in node.named_children if child.type not in ("script_block_body", "statement_list")]
    return [each for child in inner for each in _parameters(child) if each]
