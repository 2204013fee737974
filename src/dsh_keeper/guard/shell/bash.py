"""Follows a bash script: its control flow, variables, redirections and builtins."""

from __future__ import annotations

import re

import tree_sitter_bash
from tree_sitter import Language, Node

from dsh_keeper.guard.shell.bash_masking import masked, mended
from dsh_keeper.guard.shell.bash_words import RESULT, Context, assign, expand, read, variable
from dsh_keeper.guard.shell.run import Run
from dsh_keeper.guard.shell.syntax import Walker
from dsh_keeper.guard.shell.words import SOME, UNKNOWN, Options, Words, joined, names

_LANGUAGE = Language(tree_sitter_bash.language())
_SUBSTITUTIONS = names("command_substitution process_substitution arithmetic_expansion")
_REDIRECTS = names("file_redirect heredoc_redirect herestring_redirect")
_SEQUENCES = names("program compound_statement subshell do_group")
_BACKTICKS = re.compile(r"(?<!\\)`([^`]*)`")
_LOOPS_IN_FULL = 32


def interpret(run: Run, source: str, args: Words, stdin: Words) -> Words:
    """`args` begin with `$0`."""
    if args:
        run.variables.update({"$0": args[:1], "$@": args[1:]})
    return _Bash(run).interpret(source.replace("\r\n", "\n").removeprefix("\ufeff"), stdin)


class _Bash(Walker):
    def __init__(self, run: Run) -> None:
        super().__init__(run, _LANGUAGE, masked)
        self._functions: dict[str, tuple[str, Node]] = {}
        self._aliases: dict[str, str] = {}
        self._late_arguments: dict[int, list[Node]] = {}
        self._traps: Words = []
        self._locals: list[dict[str, Words]] = []  # for each running function, the values that it has hidden
        self._stops_on_error = False

    def parse(self, text: bytes) -> Node:
        root = super().parse(text)
        while (better := mended(text, root)) != text:
            text, root = better, super().parse(better)
        return root

    def on_program(self, node: Node, stdin: Words) -> Words:
        known = len(self._traps)
        output = self.in_turn(node.named_children, stdin)
        for trap in self._traps[known:]:
            self.interpret(trap, [])
        del self._traps[known:]
        return output

    def on_subshell(self, node: Node, stdin: Words) -> Words:
        with self.run.subshell():
            return self.on_program(node, stdin)

    on_command_substitution = on_process_substitution = on_subshell

    def on_pipeline(self, node: Node, stdin: Words) -> Words:
        for stage in node.named_children:
            if stage.type == "redirected_statement":  # the grammar puts all of `cd x && a 2>&1` in the first stage
                with self.run.captured():
                    stdin = self.visit(stage, stdin)
            elif stage.type != "comment":
                with self.run.subshell(), self.run.captured():
                    stdin = self.visit(stage, stdin)
        return stdin

    def on_list(self, node: Node, stdin: Words) -> Words:
        later: list[list[Node]] = []
        while node.type == "list":  # a long chain is a deep tree
            node, *rest = node.children
            later.append(rest)
        output = self.visit(node, stdin)
        for operator, *right in reversed(later):
            if operator.type == "||":  # what came before has failed, so it has put no work away
                saved, self.run.saved = self.run.saved, {}
                output, self.run.saved = output + self.one_of([[], right], stdin), saved
            else:
                output = output + self.in_turn(right, stdin)
        return output

    def on_if_statement(self, node: Node, stdin: Words) -> Words:
        clauses = [child for child in node.named_children if child.type in ("elif_clause", "else_clause")]
        first = [child for child in node.named_children if child not in clauses]
        skipped: list[list[Node]] = [] if clauses and clauses[-1].type == "else_clause" else [[]]
        return self.one_of([first, *([clause] for clause in clauses), *skipped], stdin)

    def on_case_statement(self, node: Node, stdin: Words) -> Words:
        return self.one_of(([child] for child in node.named_children), stdin)

    def on_for_statement(self, node: Node, stdin: Words) -> Words:
        listed = node.children_by_field_name("value")
        values = self._words(listed) if listed else self.run.variables.get("$@", [UNKNOWN])
        output: Words = []
        for value in [[each] for each in values] if len(values) <= _LOOPS_IN_FULL else [values]:
            assign(self.run, self.text(node.child_by_field_name("variable")), value)
            output += self.in_turn(node.children_by_field_name("body"), stdin)
        return output

    def on_c_style_for_statement(self, node: Node, stdin: Words) -> Words:
        for name in re.findall(r"(\w+)\s*=", self.text(node).partition(";")[0]):
            assign(self.run, name, [SOME])
        return self.in_turn(node.children_by_field_name("body"), stdin)

    def on_function_definition(self, node: Node, stdin: Words) -> Words:
        if body := node.child_by_field_name("body"):
            self._functions[self.text(node.child_by_field_name("name"))] = self.source, body
        return []

    def on_variable_assignment(self, node: Node, stdin: Words, *, export: bool = False) -> Words:
        target = self.text(node.child_by_field_name("name"))
        name = target.partition("[")[0]
        given = node.child_by_field_name("value")
        is_array = given is not None and given.type == "array"
        if given and is_array:
            value = [re.sub(r"^\[[^]]*\]=", "", word) for word in self._words(given.named_children)]
        else:
            value = self._word([given], "assignment") if given else [""]
        if name != target or node.children[1].type == "+=":
            before = variable(self.run, name) or []
            value = before + value if is_array or name != target else joined(before or [""], value)
        assign(self.run, name, value, export=export)
        return []

    def on_declaration_command(self, node: Node, stdin: Words) -> Words:
        export = node.children[0].type == "export"
        for child in node.named_children:
            name = self.text(child.child_by_field_name("name") or child)
            if self._locals and node.children[0].type == "local" and (hidden := variable(self.run, name)):
                self._locals[-1].setdefault(name, hidden)
            if child.type == "variable_assignment":
                self.on_variable_assignment(child, stdin, export=export)
            elif export and (value := variable(self.run, name)):
                assign(self.run, name, value, export=True)
        return []

    def on_unset_command(self, node: Node, stdin: Words) -> Words:
        for child in node.named_children:
            assign(self.run, self.text(child), [" \t\n" if self.text(child) == "IFS" else ""])
        return []

    def on_redirected_statement(self, node: Node, stdin: Words) -> Words:
        redirects = [child for child in node.named_children if child.type in _REDIRECTS]
        heredocs = [redirect for redirect in redirects if redirect.type == "heredoc_redirect"]
        # The grammar hangs the rest of a heredoc's line below it, and late arguments below a redirection.
        redirects += [child for heredoc in heredocs for child in heredoc.children_by_field_name("redirect")]
        late = [word for each in redirects for word in self._destination(each)[1]]
        late += [word for heredoc in heredocs for word in heredoc.children_by_field_name("argument")]
        body = last = node.child_by_field_name("body")
        while last and last.type in ("list", "pipeline"):
            last = last.children[-1]
        if last and late:
            self._late_arguments[last.id] = late
        if body and last and body.type == "list":  # a redirection belongs to the last command alone
            self.in_turn(body.named_children[:-1], stdin)
            body = body.children[-1]
        stdin = self._input(redirects, stdin)
        with self.run.captured(any(self.text(redirect).startswith((">", "1>", "&>")) for redirect in redirects)):
            output = self._output(redirects, self.visit(body, stdin) if body else [])
        for heredoc in heredocs:
            output = next((self.visit(pipe, output) for pipe in heredoc.children if pipe.type == "pipeline"), output)
            output = output + self.in_turn(heredoc.children_by_field_name("right"), [])
        return output

    def on_file_redirect(self, node: Node, stdin: Words) -> Words:
        return self._output([node], self._input([node], []))

    def on_command(self, node: Node, stdin: Words) -> Words:
        children = node.named_children
        assignments = [child for child in children if child.type == "variable_assignment"]
        redirects = [child for child in children if child.type in _REDIRECTS]
        parts = [child for child in node.children if child.type != "variable_assignment" and child not in redirects]
        words = self._words(parts + self._late_arguments.pop(node.id, []))
        stdin = self._input(redirects, stdin)
        if words[:1] == ["read"]:  # which has to set variables of this shell
            separators = variable(self.run, "IFS") or [" \t\n"]
            self.in_turn(assignments, [])
            read(self.run, words[1:], stdin)
            assign(self.run, "IFS", separators)
            return []
        if not assignments or words[:1] == ["cd"]:
            return self._output(redirects, self._execute(node, words, stdin))
        with self.run.subshell():
            for assignment in assignments:
                self.on_variable_assignment(assignment, [], export=True)
            return self._output(redirects, self._execute(node, words, stdin))

    def _execute(self, node: Node, words: Words, stdin: Words) -> Words:
        run = self.run
        name, *args = words or [":"]
        if function := self._functions.pop(name, None):  # taken out while it runs, which ends recursion
            outer, run.variables["$@"] = run.variables.get("$@", [UNKNOWN]), args
            self._locals.append({})
            output = self.within(*function, stdin)
            for local, value in self._locals.pop().items():
                assign(run, local, value)
            run.variables["$@"], self._functions[name] = outer, function
            return output
        if name in self._aliases:
            name, *args = *(self._aliases[name].split() or [name]), *args
        match name:
            case "cd" | "pushd":
                folders = Options(args).operands or [run.place.home]
                folders = (run.environment("OLDPWD") or [UNKNOWN]) if folders == ["-"] else folders
                unchecked = not self._stops_on_error and node.parent is not None and node.parent.type in _SEQUENCES
                run.change_folder(folders, push=name == "pushd", unchecked=unchecked)
            case "popd":
                run.pop_folder()
            case "eval":
                run.read_only &= UNKNOWN not in "".join(args)
                return self.interpret(" ".join(args), stdin)
            case "source" | "." if args:
                return self.interpret("\n".join(stdin if args[0] == "/dev/stdin" else run.content(args[0])), [])
            case "trap":
                self._traps += [trap for trap in Options(args).operands[:1] if trap not in self._traps]
            case "alias":
                self._aliases |= {arg.partition("=")[0]: arg.partition("=")[2] for arg in args}
            case "mapfile" | "readarray":
                read(run, args, stdin)
            case "printf" if args[1:] and args[0] == "-v":
                assign(run, args[1], run.call([name, *args[2:]]))
            case "set":
                options = Options(args, "o")
                self._stops_on_error |= options.has("e") or "errexit" in args
                if options.dashes_at is not None:
                    run.variables["$@"] = options.operands
            case "shift":
                run.variables["$@"] = (
                    run.variables["$@"][1:] if run.variables.get("$@", [UNKNOWN]) != [UNKNOWN] else [UNKNOWN]
                )
            case "builtin" | "time" if args:
                return self._execute(node, args[1:] if args[0] == "-p" else args, stdin)
            case _:
                return run.call([name, *args], stdin)
        return []

    def _input(self, redirects: list[Node], stdin: Words) -> Words:
        for redirect in redirects:
            if redirect.type == "herestring_redirect":
                stdin = self._word(redirect.named_children, "assignment")
            elif redirect.type == "heredoc_redirect":
                stdin = self._heredoc(redirect)
            elif any(child.type == "<" for child in redirect.children):
                stdin = [
                    text for file in self._words(self._destination(redirect)[0]) for text in self.run.content(file)
                ]
        return stdin

    def _output(self, redirects: list[Node], output: Words) -> Words:
        for redirect in redirects:
            operator = next((child.type for child in redirect.children if not child.is_named), "")
            if redirect.type == "file_redirect" and ">" in operator:
                is_stdout = self.text(redirect.child_by_field_name("descriptor")) in ("", "1")
                for file in self._words(self._destination(redirect)[0]):
                    if operator != ">&" or not file.isdigit():
                        with self.run.command([operator, file]):
                            self.run.write(file, replaces=">>" not in operator, content=output if is_stdout else None)
                output = [] if is_stdout else output
        return output

    def _destination(self, redirect: Node) -> tuple[list[Node], list[Node]]:
        first, *rest = _adjacent(redirect.children_by_field_name("destination")) or [[]]
        return first, [node for word in rest for node in word]

    def _heredoc(self, node: Node) -> Words:
        parts = {child.type: child for child in node.children}
        if "heredoc_body" not in parts:
            return []
        if re.search(r"""['"\\]""", self.text(parts.get("heredoc_start"))):
            return [self.text(parts["heredoc_body"])]
        text, results = self._substituted([parts["heredoc_body"]])
        for command in _BACKTICKS.findall(text):  # the grammar overlooks these, and bash does not
            with self.run.subshell():
                self.interpret(command, [])
        return expand(self.run, text, results, "quoted")

    def _words(self, nodes: list[Node]) -> Words:
        return [word for group in _adjacent(nodes) for word in self._word(group, "argument")]

    def _word(self, nodes: list[Node], context: Context) -> Words:
        return expand(self.run, *self._substituted(nodes), context) if nodes else []

    def _substituted(self, nodes: list[Node]) -> tuple[str, list[Words]]:
        """The text of a word with its substitutions run and replaced by references to their output."""
        position, end = nodes[0].start_byte, nodes[-1].end_byte
        text = self.source[position:end]
        results: list[Words] = []
        if "(" not in text and "`" not in text:
            return text, results
        pieces, pending = [], nodes[::-1]
        while pending:
            node = pending.pop()
            if node.type not in _SUBSTITUTIONS:
                pending += node.named_children[::-1]
                continue
            with self.run.captured():
                output = [each.rstrip("\n") for each in self.visit(node, [])]
            if node.type == "process_substitution":
                pipe = self.run.place.resolve(f"/dev/pipe/{UNKNOWN}")
                self.run.contents[pipe], output = output, [pipe]
            start = node.end_byte - len(self.text(node).lstrip())
            pieces += [self.source[position:start], f"{RESULT}{len(results)}{RESULT}"]
            results.append([SOME] if node.type == "arithmetic_expansion" else output)
            position = node.end_byte
        return "".join(pieces) + self.source[position:end], results


def _adjacent(nodes: list[Node]) -> list[list[Node]]:
    """Nodes with nothing between them are one word."""
    groups: list[list[Node]] = []
    for node in nodes:
        if groups and groups[-1][-1].end_byte == node.start_byte:
            groups[-1].append(node)
        elif node.type != "comment":
            groups.append([node])
    return groups
