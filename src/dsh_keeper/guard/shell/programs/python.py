"""Python code that a command line holds: its calls that delete or write files, or start commands."""

from __future__ import annotations

import ast
import re
import warnings
from functools import reduce

from dsh_keeper.guard.shell.run import Run
from dsh_keeper.guard.shell.words import SOME, UNKNOWN, Words, joined, leaf, names, narrowed, parent

# These names include those of the languages whose expressions `inline.py` hands over.
REMOVES_TREE = names(
    "rmtree remove_tree rm_rf rm_r remove_dir remove_entry rimraf rimrafSync removeSync emptyDir emptyDirSync"
)
REMOVES = names("remove unlink unlinkSync rm rmSync rmdir rmdirSync")
STARTS = names("system popen run call check_call check_output getoutput Popen exec execSync shell_exec")
_STARTERS = names("os subprocess")
_SAME_PATH = names(
    "str expanduser abspath realpath resolve absolute normpath expand_path fspath as_posix "
    "sorted list reversed strip values"
)
_TEMPORARY = names("mkdtemp TemporaryDirectory mktmpdir tempdir")
_SOME_NAME = names("uuid4 uuid1 randomUUID getpid time now today strftime randint token_hex range")
_SELECTS = names("endswith startswith match fullmatch search fnmatch")


def parsed(source: str) -> ast.Module | None:
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(source)
    except (SyntaxError, ValueError):
        return None


def _filled(pieces: Words, values: Words) -> Words:
    """A template with any of the values in each of its holes."""
    return reduce(lambda heads, piece: joined(joined(heads, values), [piece]), pieces[1:], pieces[:1])


class Code:
    def __init__(self, run: Run) -> None:
        self.run = run
        self.variables: dict[str, Words] = {"__dirname": run.cwds}
        self._imported: dict[str, str] = {}
        self._functions: dict[str, ast.FunctionDef] = {}
        self._returned: Words = []

    def act(self, name: str, first: Words, *, recursive: bool = False) -> None:
        if name in STARTS:
            self.run.script("cmd" if self.run.place.windows and self.run.shell != "bash" else "bash", " ".join(first))
        elif name == "chdir":
            self.run.change_folder(first)
        else:
            for path in first:
                self.run.delete(path, recursive=recursive or name in REMOVES_TREE)

    def follow(self, node: ast.AST) -> Words:
        """Record what a node does, and return the paths or text that it may stand for."""
        self.run.step()
        match node:
            case ast.Constant(value=str(text)):
                return [text]
            case ast.Constant(value=int()):
                return [SOME]
            case ast.Name(id=name) if name in self._functions:  # handed to something that will call it
                self._invoke(name, [], {})
            case ast.Name(id=name):
                return self.variables.get(name, [UNKNOWN])
            case ast.Module(body=[ast.Expr(value=value)]) | ast.FormattedValue(value=value) | ast.Starred(value=value):
                return self.follow(value)
            case ast.List(elts=items) | ast.Tuple(elts=items) | ast.Set(elts=items) | ast.BoolOp(values=items):
                return [word for item in items for word in self.follow(item)]
            case ast.Dict(values=items):
                return [word for item in items for word in self.follow(item)]
            case ast.IfExp(test=test, body=body, orelse=other):
                self.follow(test)
                return self.follow(body) + self.follow(other)
            case ast.BinOp(left=ast.Constant(value=str(text)), op=ast.Mod(), right=value):
                return _filled(re.split(r"%[\d.]*[sd]", text), self.follow(value))
            case ast.JoinedStr(values=items):
                return reduce(joined, map(self.follow, items), [""])
            case ast.BinOp(left=left, right=right, op=ast.Add() | ast.Div() as operator):
                return (self._below if isinstance(operator, ast.Div) else joined)(self.follow(left), self.follow(right))
            case (
                ast.Attribute(value=ast.Attribute(attr="env"), attr=name)
                | ast.Subscript(
                    value=ast.Attribute(attr="environ" | "env") | ast.Name(id="ENV"),
                    slice=ast.Constant(value=str(name)),
                )
            ):
                return self.run.environment(name) or [UNKNOWN]
            case ast.Subscript(value=ast.Attribute(attr="argv")):
                return self.variables.get("argv", [UNKNOWN])
            case ast.Subscript(value=value, slice=ast.Slice()):
                return narrowed(self.follow(value))
            case ast.Attribute(value=ast.Name(id="self"), attr=name):
                return self.variables.get(f".{name}", [UNKNOWN])
            case ast.Attribute(value=value, attr="parent"):
                return [parent(path) for word in self.follow(value) for path in self.run.resolve(word)]
            case ast.Attribute(value=value, attr="name" | "stem" | "path" as part):
                return [word if part == "path" or UNKNOWN in word else leaf(word) for word in self.follow(value)]
            case ast.Assign(targets=[ast.Tuple(elts=targets)], value=ast.Tuple(elts=items)):
                for target, words in zip(targets, list(map(self.follow, items)), strict=False):
                    self._bind(target, words)
            case (
                ast.Assign(targets=[target], value=value)
                | ast.AnnAssign(target=target, value=ast.expr() as value)
                | ast.withitem(optional_vars=ast.expr() as target, context_expr=value)
            ):
                self._bind(target, self.follow(value))
            case ast.AugAssign(target=target, op=operator, value=value):
                self._bind(target, self.follow(ast.BinOp(target, operator, value)))
            case ast.For(body=body):
                self._loop(node, [each.test for each in ast.walk(node) if isinstance(each, ast.If)])
                self.follow(ast.Module(body, []))
            case ast.comprehension(ifs=conditions):
                self._loop(node, conditions)
            case ast.ListComp(generators=loops, elt=item) | ast.GeneratorExp(generators=loops, elt=item):
                return [self.follow(each) for each in (*loops, item)][-1]
            case ast.FunctionDef(name=name, decorator_list=[]) if node.col_offset == 0:
                self._functions[name] = node
            case ast.Return(value=ast.expr() as value):
                self._returned = self._returned + self.follow(value)
            case ast.alias(name=name, asname=alias):
                self._imported[alias or name] = name
            case ast.Call():
                return self._call(node)
            case _:
                for child in ast.iter_child_nodes(node):
                    self.follow(child)
        return [UNKNOWN]

    def _bind(self, target: ast.expr, value: Words) -> None:
        if isinstance(target, ast.Name):
            self.variables[target.id] = value
        elif isinstance(target, ast.Attribute):
            self.variables[f".{target.attr}"] = value
        for each in getattr(target, "elts", ()):
            self._bind(each, [UNKNOWN])

    def _loop(self, loop: ast.For | ast.comprehension, conditions: list[ast.expr]) -> None:
        tests = [each for condition in conditions for each in ast.walk(condition)]
        self.run.step(len(tests))
        selects = any(
            isinstance(each, ast.Eq | ast.In | ast.Lt | ast.Gt) or getattr(each, "attr", "") in _SELECTS
            for each in tests
        )
        match loop.target, loop.iter:
            case ast.Tuple(elts=[folder, *listed]), ast.Call(func=ast.Attribute(attr="walk", value=owner), args=args):
                self._bind(folder, joined(self.follow(args[0] if args else owner), ["/**"]))
                for each in listed:
                    self._bind(each, [SOME if selects else "*"])
            case ast.Tuple(elts=[key, target]), ast.Call(func=ast.Attribute(attr="items", value=items)):
                self._bind(key, [UNKNOWN])
                self._bind(target, self.follow(items))
            case target, items:
                self._bind(target, narrowed(self.follow(items)) if selects else self.follow(items))

    def _invoke(self, name: str, args: list[Words], keywords: dict[str, Words]) -> Words:
        function = self._functions.pop(name)  # taken out while it runs, which ends recursion
        parameters = [each.arg for each in function.args.args]
        defaults = dict(zip(parameters[::-1], map(self.follow, function.args.defaults[::-1]), strict=False))
        given = (
            {parameter: [UNKNOWN] for parameter in parameters} | defaults | dict(zip(parameters, args, strict=False))
        )
        outer = self.variables, self._returned
        self.variables, self._returned = self.variables | given | keywords, []
        self.follow(ast.Module(function.body, []))
        returned, (self.variables, self._returned), self._functions[name] = self._returned, outer, function
        return returned or [UNKNOWN]

    def _below(self, folders: Words, paths: Words) -> Words:
        """Python's way of joining, in which an absolute path replaces what came before."""
        absolute = [path for path in paths if self.run.place.is_absolute(path)]
        return absolute + joined(folders, [path for path in paths if path not in absolute], "/")

    def _call(self, node: ast.Call) -> Words:
        run, function = self.run, node.func
        spelled = getattr(function, "id", "")
        name = function.attr if isinstance(function, ast.Attribute) else self._imported.get(spelled, spelled)
        module = getattr(getattr(function, "value", None), "id", "os")
        owner = self.follow(function.value) if isinstance(function, ast.Attribute) else [UNKNOWN]
        args = [self.follow(arg) for arg in node.args]
        keywords = {each.arg or "": self.follow(each.value) for each in node.keywords}
        first = args[0] if args else keywords.get("path", owner)
        if spelled in self._functions:
            return self._invoke(spelled, args, keywords)
        if name == "map" and args[1:] and "rmtree" in ast.unparse(node.args[0]):
            self.act("rmtree", args[1])
        elif name in STARTS:
            if spelled in self._imported if spelled else self._imported.get(module, module) in _STARTERS:
                with run.subshell():
                    run.change_folder(keywords.get("cwd", []))
                    run.call(first) if first[1:] else self.act(name, first)
        elif name in REMOVES_TREE or name in REMOVES or name == "chdir":
            self.act(name, first)
        elif name in ("write_text", "write_bytes") or (name == "open" and args[1:2] and "w" in "".join(args[1])):
            for path in first if name == "open" else owner:
                run.write(path)
        elif name in ("append", "extend") and module in self.variables:
            self.variables[module] = owner + first
        elif name == "join" and module == "path" and args:  # Node's, which only ever goes on from the first
            return reduce(lambda heads, tails: joined(heads, tails, "/"), args)
        elif name in ("join", "Path", "resolve", "joinpath") and args:
            return reduce(self._below, [owner, *args] if name == "joinpath" else args)
        else:
            return self._value(name, owner, first, args)
        return [UNKNOWN]

    def _value(self, name: str, owner: Words, first: Words, args: list[Words]) -> Words:
        run = self.run
        if name in ("glob", "rglob", "iglob"):
            return first if owner == [UNKNOWN] else joined(owner, first, "/**/" if name == "rglob" else "/")
        if name in ("iterdir", "scandir", "listdir", "readdirSync"):
            return joined(first, ["*"], "/") if name in ("iterdir", "scandir") else ["*"]
        if name in _SAME_PATH:
            return first
        if name == "split" and (not args or owner == [UNKNOWN]):  # a string's at its spaces, or that of shlex
            return " ".join(first).split()
        if name == "format" and args:
            return _filled(re.split(r"\{[^{}]*\}", "".join(owner)), [word for arg in args for word in arg])
        if name == "dirname":
            return [parent(path) for path in first]
        if name in ("getenv", "get") and args:
            return run.environment("".join(first)) or (args[1] if args[1:] and owner == [UNKNOWN] else [UNKNOWN])
        if name in ("home", "homedir"):
            return [run.place.home]
        if name in ("cwd", "getcwd", "Path"):
            return run.cwds
        if name in ("gettempdir", "tmpdir") or name in _TEMPORARY:
            return [run.place.temp[0] + (f"/{SOME}" if name in _TEMPORARY else "")]
        if name == "mkdtempSync":
            return joined(first, [SOME])
        return [SOME if name in _SOME_NAME else UNKNOWN]
