"""Code given inline to Python, Node, Perl, Ruby or PHP: its calls that delete files or start commands."""

from __future__ import annotations

import ast
import re
import warnings
from functools import reduce

from dsh_keeper.guard.shell.run import Call, Program, Run
from dsh_keeper.guard.shell.words import SOME, UNKNOWN, Options, Words, joined, names, parent

_REMOVES_TREE = names("rmtree remove_tree rm_rf rm_r remove_dir remove_entry rimraf rimrafSync removeSync emptyDirSync")
_REMOVES = names("remove unlink unlinkSync rm rmSync rmdir rmdirSync")
_STARTS = names("system popen run call check_call check_output Popen exec execSync shell_exec")
_STARTERS = names("os subprocess")
_SAME_PATH = names("str expanduser abspath realpath resolve absolute normpath expand_path fspath sorted list")
_TEMPORARY = names("mkdtemp TemporaryDirectory mktmpdir tempdir")
_STRING = r"""'(?:\\.|[^\\'])*+'|"(?:\\.|[^\\"])*+"|`[^`]*+`"""
_SUBSTITUTION = r"\b[sm]/(?:\\.|[^/\n])*+/"
_BALANCED = rf"(?:{_STRING}|\((?:{_STRING}|\((?:{_STRING}|[^()])*+\)|[^()])*+\)|[^();\n])*+"
_STATEMENT = re.compile(
    rf"{_STRING}|{_SUBSTITUTION}|\b(?P<call>{'|'.join(_REMOVES_TREE | _REMOVES | _STARTS)})\b(?=[( ]\s*(?P<args>{_BALANCED}))"
    rf"|\b(?P<name>\w+)\s*(?:=(?![=>])|\bof\b)\s*(?=(?P<value>{_BALANCED}))"
)


def _python(run: Run, call: Call) -> Words | None:
    options = Options(call.args, "c m W X", in_order=True)
    if options.values("m") == ["dsh_keeper"]:
        return run.call(["keeper", *options.operands])
    run.read_only &= options.has("V")
    script = options.operands[0] if options.operands and not options.has("c", "m") else "-"
    source = "\n".join(options.values("c") or (call.stdin if script == "-" else run.content(script)))
    if re.search(r"rm|remove|unlink|system|subprocess|open|write_", source) and (tree := _parsed(source)):
        code = _Code(run)
        code.variables["argv"] = (options.operands if options.has("c") else options.operands[1:]) or [UNKNOWN]
        code.follow(tree)
    return None


def _other(run: Run, call: Call) -> None:
    is_javascript = call.name in ("node", "deno", "tsx")
    flags = "e p eval print" if is_javascript else "r" if call.name == "php" else "e E"
    options = Options(["-i" if arg[:2] == "-i" else arg for arg in call.args], f"{flags} M I")
    run.read_only &= call.args == ["-v"]
    if call.name in ("perl", "ruby") and options.has("i"):
        for file in options.operands:
            run.write(file)
    script = options.operands[1:2] if options.operands[:1] == ["eval"] else options.values(*flags.split())
    source = "\n".join(
        script or (run.content(options.operands[0]) if options.operands[:1] not in ([], ["-"]) else call.stdin)
    )
    code = _Code(run)
    for match in _STATEMENT.finditer(source):
        run.step()
        if match["name"]:
            tree = _parsed(_as_python(match["value"]))
            code.variables[match["name"]] = code.follow(tree) if tree else [UNKNOWN]
        elif match["call"] and (match["call"] not in _STARTS or not is_javascript or "child_process" in source):
            first = re.sub(r",\s*(?:\{|\(|\w+:|function).*", "", match["args"], flags=re.DOTALL)
            tree = _parsed(_as_python(first))
            recursive = bool(re.search(r"recursive\W*:\s*(?:true|!0|1)", match["args"]))
            code.act(match["call"], code.follow(tree) if tree else [UNKNOWN], recursive=recursive)


def _as_python(expression: str) -> str:
    """Paths are built much alike in all these languages."""
    expression = re.sub(r"`([^`]*)`", lambda text: 'f"""' + text[1].replace("${", "{") + '"""', expression)
    return re.sub(r"\$ENV\{(\w+)\}", r"{ENV['\1']}", expression).replace('"{ENV', 'f"{ENV').strip().lstrip("$")


def _parsed(source: str) -> ast.Module | None:
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(source)
    except (SyntaxError, ValueError):
        return None


class _Code:
    def __init__(self, run: Run) -> None:
        self.run = run
        self.variables: dict[str, Words] = {"__dirname": run.cwds}
        self._imported: dict[str, str] = {}

    def act(self, name: str, first: Words, *, recursive: bool = False) -> None:
        if name in _STARTS:
            self.run.script("cmd" if self.run.place.windows and self.run.shell != "bash" else "bash", " ".join(first))
        else:
            for path in first:
                self.run.delete(path, recursive=recursive or name in _REMOVES_TREE)

    def follow(self, node: ast.AST) -> Words:
        """Record what a node does, and return the paths or text that it may stand for."""
        self.run.step()
        match node:
            case ast.Constant(value=str(text)):
                return [text]
            case ast.Name(id=name):
                return self.variables.get(name, [UNKNOWN])
            case ast.Module(body=[ast.Expr(value=value)]) | ast.FormattedValue(value=value):
                return self.follow(value)
            case ast.List(elts=items) | ast.Tuple(elts=items) | ast.Set(elts=items):
                return [word for item in items for word in self.follow(item)]
            case ast.JoinedStr(values=items):
                return reduce(joined, map(self.follow, items), [""])
            case ast.BinOp(left=left, right=right, op=ast.Add() | ast.Div() as operator):
                return joined(self.follow(left), self.follow(right), "/" if isinstance(operator, ast.Div) else "")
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
            case ast.Attribute(value=value, attr="parent"):
                return [parent(path) for word in self.follow(value) for path in self.run.resolve(word)]
            case (
                ast.Assign(targets=[ast.Name(id=name)], value=value)
                | ast.withitem(optional_vars=ast.Name(id=name), context_expr=value)
                | ast.comprehension(target=ast.Name(id=name), iter=value)
            ):
                self.variables[name] = self.follow(value)
            case ast.For(target=ast.Name(id=name), iter=value, body=body):
                self.variables[name] = self.follow(value)
                self.follow(ast.Module(body, []))
            case ast.ListComp(generators=loops, elt=item) | ast.GeneratorExp(generators=loops, elt=item):
                return [self.follow(each) for each in (*loops, item)][-1]
            case ast.alias(name=name, asname=alias):
                self._imported[alias or name] = name
            case ast.Call():
                return self._call(node)
            case _:
                for child in ast.iter_child_nodes(node):
                    self.follow(child)
        return [UNKNOWN]

    def _call(self, node: ast.Call) -> Words:
        run, function = self.run, node.func
        spelled = getattr(function, "id", "")
        name = function.attr if isinstance(function, ast.Attribute) else self._imported.get(spelled, spelled)
        module = getattr(getattr(function, "value", None), "id", "os")
        owner = self.follow(function.value) if isinstance(function, ast.Attribute) else [UNKNOWN]
        args = [self.follow(arg) for arg in (*node.args, *(each.value for each in node.keywords if each.arg == "path"))]
        first = args[0] if args else owner
        if name in _STARTS and not (
            spelled in self._imported if spelled else self._imported.get(module, module) in _STARTERS
        ):
            return [UNKNOWN]  # such as a function of the script's own that is called `run`
        if name in _STARTS and node.args and isinstance(node.args[0], ast.List):
            run.call(first)
        elif name in _REMOVES_TREE or name in _REMOVES or name in _STARTS:
            self.act(name, first)
        elif name in ("write_text", "write_bytes") or (name == "open" and args[1:2] and "w" in "".join(args[1])):
            for path in first if name == "open" else owner:
                run.write(path)
        elif name in ("join", "Path", "resolve") and args:
            return reduce(lambda heads, tails: joined(heads, tails, "/"), args)
        elif name in ("glob", "rglob", "iglob"):
            return first if owner == [UNKNOWN] else joined(owner, first, "/**/" if name == "rglob" else "/")
        elif name in ("iterdir", "listdir"):
            return joined(first, ["*"], "/") if name == "iterdir" else ["*"]
        elif name in _SAME_PATH:
            return first
        elif name in ("getenv", "get") and args:
            return run.environment("".join(first)) or [UNKNOWN]
        elif name in ("home", "homedir"):
            return [run.place.home]
        elif name in ("cwd", "getcwd", "Path"):
            return run.cwds
        elif name in ("gettempdir", "tmpdir") or name in _TEMPORARY:
            return [run.place.temp[0] + (f"/{SOME}" if name in _TEMPORARY else "")]
        elif name == "mkdtempSync":
            return joined(first, [SOME])
        return [UNKNOWN]


PROGRAMS: dict[str, Program] = {"python py pypy pypy3": _python, "node deno tsx perl ruby php": _other}
