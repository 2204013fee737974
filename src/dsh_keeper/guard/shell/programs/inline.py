"""Code given inline to Python, Node, Perl, Ruby, PHP or R."""

from __future__ import annotations

import re
from functools import reduce

from dsh_keeper.guard.shell.programs.python import REMOVES, REMOVES_TREE, STARTS, Code, parsed
from dsh_keeper.guard.shell.run import Call, Program, Run
from dsh_keeper.guard.shell.words import UNKNOWN, Options, Words, names

_SPAWNS = names("spawn spawnSync execFile execFileSync system2")
_STRING = r"""\\.|'(?:\\.|[^\\'])*+'|"(?:\\.|[^\\"])*+"|`[^`]*+`"""
# A substitution, a match or a comment.
_SKIPPED = r"\b[sm]/(?:\\.|[^/\n])*+/|(?<!\S)(?://|# )[^\n]*+|(?<!\S)/\*(?s:.*?)(?:\*/|\Z)"
_GROUP = reduce(lambda inner, _: rf"\((?:{_STRING}|{inner}|[^()])*+\)", range(4), r"\(\)")
_BALANCED = rf"(?:{_STRING}|{_GROUP}|[^();\n])*+"
_VALUE = rf"(?:{_STRING}|{_GROUP}|\[(?:{_STRING}|[^][])*+\]|[^(),;\n])*+"
_CALLED = "|".join(REMOVES_TREE | REMOVES | STARTS | _SPAWNS | {"chdir"})
_STATEMENT = re.compile(
    rf"{_STRING}|{_SKIPPED}|\b(?P<call>{_CALLED})\b(?=[( ]\s*(?P<args>{_BALANCED}))"
    rf"|\b(?P<name>\w++)\s*(?:=(?![=>])|\bof\b)\s*(?=(?P<value>{_VALUE}))"
    r"|(?P<items>\[[^][]*+\]|\b\w++)\.(?:forEach|map|each)\s*(?:\(|\{|do)[\s(|]*(?P<item>\w+)"
)


def _python(run: Run, call: Call) -> Words | None:
    options = Options(call.args, "c m W X", in_order=True)
    if options.values("m") == ["dsh_keeper"]:
        return run.call(["keeper", *options.operands])
    run.read_only &= options.has("V")
    script = options.operands[0] if options.operands and not options.has("c", "m") else "-"
    source = "\n".join(options.values("c") or (call.stdin if script == "-" else run.content(script)))
    if not re.search(r"rm|remove|unlink|system|subprocess|open|write_", source):
        return None
    code = Code(run)
    code.variables["argv"] = (options.operands if options.has("c") else options.operands[1:]) or [UNKNOWN]
    code.variables["__file__"] = [UNKNOWN if script == "-" else script]
    with run.subshell():
        if tree := parsed(source):
            code.follow(tree)
        else:  # it may be for a newer Python, or hold text that the shell has yet to substitute
            _scan(code, source, may_start=True)
    return None


def _other(run: Run, call: Call) -> None:
    is_javascript = call.name in ("node", "deno", "tsx")
    flags = "e p eval print" if is_javascript else "r" if call.name == "php" else "e E"
    args = ["-i" if arg[:2] == "-i" else arg for arg in call.args]
    options = Options(args, f"{flags} M I r")
    run.read_only &= call.args == ["-v"]
    if call.name in ("perl", "ruby") and options.has("i"):
        for file in options.operands:
            run.write(file)
    script = options.operands[1:2] if options.operands[:1] == ["eval"] else options.values(*flags.split())
    source = "\n".join(
        script or (run.content(options.operands[0]) if options.operands[:1] not in ([], ["-"]) else call.stdin)
    )
    with run.subshell():
        may_start = not is_javascript or "child_process" in source
        _scan(Code(run), source, may_start=may_start, runs_backticks=not is_javascript)


def _scan(code: Code, source: str, *, may_start: bool, runs_backticks: bool = False) -> None:
    """Find calls and assignments by their look, and read their values as Python."""
    run = code.run
    for match in _STATEMENT.finditer(source):
        run.step(1 + len(match["args"] or match["value"] or "") // 100)
        if match[0][0] == "`" and runs_backticks:
            code.act("system", [match[0][1:-1]])
        elif name := match["name"] or match["item"]:
            code.variables[name] = _value(code, match["value"] or match["items"] or "")
        elif (name := match["call"]) and (may_start or name not in STARTS | _SPAWNS):
            given = match["args"]
            named = re.search(r",\s*\w++\s*$", given) if name.startswith("rm") else None  # options, set elsewhere
            given = given[: named.start()] if named else given
            first = _value(code, re.sub(r"(?s),\s*(?:\{|\(|\w+ ?[:=]|function).*", "", given))
            recursive = bool(re.search(r"(?i)recursive\W*[:=]\s*(?:true|t\b|!0|1)", source if named else given))
            if name in _SPAWNS:
                run.call(first)
            else:
                code.act(name, first, recursive=recursive or (name == "remove" and "fs-extra" in source))


def _value(code: Code, expression: str) -> Words:
    """Paths are built much alike in all these languages."""
    expression = re.sub(r"`([^`]*)`", lambda text: 'f"""' + text[1].replace("${", "{") + '"""', expression)
    expression = re.sub(r"\$ENV\{(\w+)\}", r"{ENV['\1']}", expression).replace('"{ENV', 'f"{ENV')
    expression = re.sub(r"""require\(['"](?:node:)?(\w+)['"]\)""", r"\1", expression)
    tree = parsed(expression.strip().lstrip("$"))
    return code.follow(tree) if tree else [UNKNOWN]


PROGRAMS: dict[str, Program] = {"python py pypy pypy3": _python, "node deno tsx perl ruby php rscript": _other}
