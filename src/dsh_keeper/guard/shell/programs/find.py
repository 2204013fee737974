"""Programs that search a tree and act on what they find."""

from __future__ import annotations

import re
from itertools import pairwise, takewhile

from dsh_keeper.guard.shell.run import Call, Program, Run
from dsh_keeper.guard.shell.words import SOME, Options, Words, joined, leaf, names

_BY_NAME = names("-name -iname -path -ipath -wholename")
_BY_PROPERTY = re.compile(r"-(?:[amc](?:time|min)|[ac]?newer\w*|size|i?regex|perm|user|group|inum|links|xtype|i?lname)")
_RUNS = names("-exec -execdir -ok -okdir")


def _find(run: Run, call: Call) -> Words:
    args = [arg for arg in call.args if arg not in ("-H", "-L", "-P", "-E")]
    roots = list(takewhile(lambda arg: arg[:1] != "-" and arg not in ("(", "!"), args))
    rest = iter(args[len(roots) :])
    roots = [root.rstrip("/") or "/." for root in roots or ["."]]
    wanted: list[str | None] = [None]  # the name that each alternative selects, or None for any
    groups: list[tuple[list[str | None], str | None, bool]] = []  # the state before each open bracket
    output: Words = []
    negated, acts, depth = False, False, ""

    def found() -> Words:
        patterns = [each or "*" for each in wanted]
        if depth == "0":
            return roots
        # Below the top level `**` marks the deletion as recursive, as it is even when `rm` has no `-r`.
        return joined(roots, patterns, "/" if depth == "1" and None not in wanted else "/**/")

    def narrow(name: str | None) -> None:
        if not negated and name and wanted[-1] in (None, SOME):
            wanted[-1] = name

    for arg in rest:
        if arg in ("!", "-not"):
            negated = not negated
            continue
        if arg == "(":
            groups.append((wanted[:-1], wanted[-1], negated))
            wanted = [None]
        elif arg == ")" and groups:
            before, current, excluded = groups.pop()
            wanted = before + ([current] if excluded else [each or current for each in wanted])
        elif arg in ("-o", "-or"):
            wanted.append(None)
        elif arg in _BY_NAME:
            pattern = next(rest, "")
            narrow(_selected_by_path(pattern) if "/" in pattern else pattern)
        elif _BY_PROPERTY.fullmatch(arg) or arg == "-empty":
            narrow(SOME)
        elif arg == "-type":
            narrow(SOME if next(rest, "") not in ("f", "d") else None)
        elif arg == "-maxdepth":
            depth = next(rest, "")
        elif arg == "-mindepth" and next(rest, "") not in ("0", "1"):
            roots = [f"{root}/*" for root in roots]
        elif arg == "-prune":
            if args[args.index(arg) + 1 :][:1] in (["-o"], ["-or"]):
                next(rest, "")
                wanted = [None]
        elif arg == "-delete":
            acts = True
            for path in found():
                run.delete(path, recursive=depth != "0")
        elif arg in _RUNS:
            acts = True
            command = list(takewhile(lambda word: word not in (";", "+"), rest))
            output += [line for path in found() for line in run.call([word.replace("{}", path) for word in command])]
        elif arg.startswith(("-fprint", "-fls")):
            run.write(next(rest, ""))
        negated = False
    return output if acts and not any(arg.startswith("-print") for arg in args) else output + found()


def _selected_by_path(pattern: str) -> str | None:
    named = [segment for segment in pattern.split("/") if segment.strip("*.")]
    return "/".join(named) if named and leaf(pattern) != "*" else f"{named[-1]}/*" if named else None


def _fd(run: Run, call: Call) -> Words:
    split = next((at for at, arg in enumerate(call.args) if arg in ("-x", "-X", "--exec", "--exec-batch")), None)
    options = Options(call.args[:split], "e t d E extension type max-depth exclude")
    pattern, *roots = options.operands or [""]
    selects = pattern.strip(".*^$") or options.has("e", "extension")
    found = [f"{root}/**/{'.git' if '.git' in pattern else SOME if selects else '*'}" for root in roots or ["."]]
    if split is not None:
        command = call.args[split + 1 :]
        for path in found:
            run.call([word.replace("{}", path) for word in command] if "{}" in "".join(command) else [*command, path])
    return found


def _forfiles(run: Run, call: Call) -> None:
    given = {switch.lower().replace("-", "/"): value for switch, value in pairwise([*call.args, ""])}
    name = given.get("/m", "*")
    name = SOME if "/d" in given and name in ("*", "*.*") else name
    path = f'"{given.get("/p", ".")}/{"**/" if "/s" in given else ""}{name}"'
    if "/c" in given:
        run.script("cmd", re.sub(r"(?i)@(?:path|file|relpath)", lambda _: path, given["/c"]))


PROGRAMS: dict[str, Program] = {"find gfind": _find, "fd fdfind": _fd, "forfiles": _forfiles}
