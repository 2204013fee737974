"""What PowerShell's own commands do to files and disks."""

from __future__ import annotations

import re
from collections.abc import Callable

from dsh_keeper.guard.shell import dotnet
from dsh_keeper.guard.shell.pwsh_arguments import Argument, Bound, flattened
from dsh_keeper.guard.shell.run import Run
from dsh_keeper.guard.shell.words import SOME, UNKNOWN, Words, joined, leaf, names, narrowed, parent

ALIASES = {
    alias: name
    for name, aliases in {
        "remove-item": "rm ri del erase rd rmdir",
        "get-childitem": "ls dir gci",
        "get-item": "gi resolve-path rvpa convert-path cvpa",
        "get-content": "cat gc type",
        "set-content": "clear-content clc out-file tee-object tee export-csv export-clixml",
        "add-content": "ac",
        "copy-item": "cp copy cpi",
        "move-item": "mv move mi",
        "rename-item": "ren rni",
        "new-item": "ni mkdir md",
        "set-location": "cd sl chdir",
        "push-location": "pushd",
        "pop-location": "popd",
        "get-location": "pwd gl",
        "foreach-object": "% foreach",
        "where-object": "? where",
        "select-object": "select",
        "sort-object": "sort",
        "select-string": "sls",
        "write-output": "echo write",
        "format-table": "ft fl fw measure group compare diff gm gcm gps ps gsv gv sleep cls oh",
        "invoke-expression": "iex",
        "start-process": "start saps",
        "set-alias": "sal",
        "set-variable": "sv set",
    }.items()
    for alias in aliases.split()
}
_WIPES = names("format-volume clear-disk remove-partition initialize-disk remove-virtualdisk reset-physicaldisk")
_ONLY_LOOKS = re.compile(
    r"(?:get|test|measure|compare|group|format|convertto|convertfrom|write|find|import)-"
    r"|out-(?:string|null|host)|start-sleep|clear-host|set-strictmode"
)
_NOT_A_FILE = re.compile(r"(?:env|variable|alias|function):", re.IGNORECASE)
_FILTERS = "include exclude filter depth attributes stream"


def call(run: Run, name: str, spelled: str, arguments: list[Argument], stdin: Words, script: str) -> Words | None:
    """The output of a cmdlet, or None if the name is not one."""
    if name in ("cd..", "cd\\", "cd~") or re.fullmatch(r"[a-z]:", name):
        name, arguments = "set-location", [Argument(None, [name.removeprefix("cd")])]
    if name in ("set-location", "push-location"):
        folders = Bound(arguments, "path", "stackname").get("path") or stdin or [run.place.home]
        folders = (run.environment("OLDPWD") or [UNKNOWN]) if folders == ["-"] else folders
        run.change_folder(folders, push=name[0] == "p", unchecked=not re.search(r"(?i)&&|stop|test-path|\$\?", script))
        return []
    if name not in _CMDLETS and name not in _WIPES:
        return [UNKNOWN] if _ONLY_LOOKS.match(name) else None
    pretends = Bound(arguments, "").has("whatif") or run.variables.get("$whatifpreference") == ["True"]
    if pretends and (name in _WIPES or name.startswith(("remove", "move", "copy", "rename", "set", "new"))):
        return []
    with run.command([spelled, *flattened(arguments), *(stdin if name == "remove-item" else [])]):
        if name in _WIPES:
            run.stop(f"{spelled} wipes a disk or a volume.")
            return []
        if spelled.lower() in ("mkdir", "md"):
            arguments = [*arguments, Argument("itemtype", ["directory"])]
        return _CMDLETS[name](run, arguments, stdin)


def selected(paths: Words, condition: str) -> Words:
    """What passes `Where-Object`. Naming a few exceptions still leaves everything else."""
    if re.search(r"""(?i)-(?:eq|like|in)\W+\.git(?![\w])""", condition):
        return [f"{path.rpartition('/')[0]}/.git" for path in paths]
    selects = re.search(r"(?i)-[ci]?(?:eq|like|match|in|contains|lt|le|gt|ge)\b", condition)
    excepts = re.search(r"(?i)-[ci]?(?:ne|not\w+)\b|iscontainer|\{\s*\$_\s*\}", condition)
    return paths if excepts and not selects else narrowed(paths)


def _filtered(bound: Bound, paths: Words, recursive: bool) -> Words:
    wanted = bound.get("include") or bound.get("filter")
    found: Words = []
    for path in paths:
        folder, name = (parent(path), leaf(path)) if re.search(r"[*?]", leaf(path)) else (path, "*")
        found += joined([folder.rstrip("/\\")], wanted or [name], "/**/" if recursive else "/")
    return found


def _remove(run: Run, arguments: list[Argument], stdin: Words) -> Words:
    bound = Bound(arguments, "path", _FILTERS)
    words = bound.get("path") + bound.surplus
    paths = [word for word in words if not re.fullmatch(r"(?i)/[sqf]|--\w*", word)] or stdin
    # Habits from other shells count as they were meant: outside Windows, `rm` is the native program.
    recursive = bound.has("recurse", "rf", "fr", "rfv") or any(word.lower() in ("/s", "--recursive") for word in words)
    if bound.get("include") or bound.get("filter"):
        paths = _filtered(bound, paths, recursive)
    for path in paths or [UNKNOWN]:
        if not _NOT_A_FILE.match(path):
            run.delete(path, recursive=recursive)
    return []


def _children(run: Run, arguments: list[Argument], stdin: Words) -> Words:
    bound = Bound(arguments, "path filter", _FILTERS)
    found = _filtered(bound, bound.get("path") or stdin or ["."], bound.has("recurse", "s") or bool(bound.get("depth")))
    if bound.has("hidden"):
        found = [path[:-1] + ".*" if leaf(path) == "*" else path for path in found]
    return [leaf(path) for path in found] if bound.has("name") else _absolute(run, found)


def _absolute(run: Run, words: Words) -> Words:
    return [path for word in words for path in ([word] if _NOT_A_FILE.match(word) else run.resolve(word, follow=False))]


def _content(run: Run, arguments: list[Argument], stdin: Words) -> Words:
    limits = "totalcount tail head first last"
    bound = Bound(arguments, "path", f"{limits} delimiter")
    whole = not any(map(bound.get, limits.split()))
    return [text for path in bound.get("path") or stdin for text in run.content(path, printed=whole)]


def _writer(*, appends: bool) -> Callable[[Run, list[Argument], Words], Words]:
    def write(run: Run, arguments: list[Argument], stdin: Words) -> Words:
        bound = Bound(arguments, "path value", "inputobject width variable delimiter")
        for path in bound.get("path") or ([] if bound.get("variable") else stdin):
            run.write(path, replaces=not appends and not bound.has("append"), content=bound.get("value") or stdin)
        return stdin

    return write


def _transfer(program: str) -> Callable[[Run, list[Argument], Words], Words]:
    def transfer(run: Run, arguments: list[Argument], stdin: Words) -> Words:
        bound = Bound(arguments, "destination" if stdin else "path destination", f"path {_FILTERS}")
        return run.call([program, "--", *(bound.get("path") or stdin), *(bound.get("destination") or ["."])])

    return transfer


def _rename(run: Run, arguments: list[Argument], stdin: Words) -> Words:
    bound = Bound(arguments, "newname" if stdin else "path newname")
    for path in bound.get("path") or stdin:
        run.call(["mv", "--", path, f"{parent(path)}/{leaf(''.join(bound.get('newname')))}"])
    return []


def _new(run: Run, arguments: list[Argument], stdin: Words) -> Words:
    bound = Bound(arguments, "path", "name itemtype type value target")
    paths = bound.get("path") or ["."]
    paths = joined(paths, bound.get("name"), "/") if bound.get("name") else paths
    is_folder = "".join(bound.get("itemtype") + bound.get("type")).lower().startswith("d")
    run.read_only = False
    for path in [] if is_folder else paths:
        run.write(path, replaces=bound.has("force"))
    return _absolute(run, paths)


def _join(run: Run, arguments: list[Argument], stdin: Words) -> Words:
    bound = Bound(arguments, "childpath" if stdin else "path childpath", "path additionalchildpath")
    paths = joined(bound.get("path") or stdin, bound.get("childpath"), "/")
    return ["/".join([path, *bound.get("additionalchildpath"), *bound.surplus]) for path in paths]


def _split(run: Run, arguments: list[Argument], stdin: Words) -> Words:
    bound = Bound(arguments, "path")
    return [(leaf if bound.has("leaf") else parent)(path) for path in bound.get("path") or stdin]


def _select(run: Run, arguments: list[Argument], stdin: Words) -> Words:
    bound = Bound(arguments, "property", "expandproperty first last skip skiplast")
    items = narrowed(stdin) if any(map(bound.get, ("first", "last", "skip", "skiplast"))) else stdin
    return dotnet.member(items, "".join(bound.get("expandproperty")).lower() or "path")


def _start(run: Run, arguments: list[Argument], stdin: Words) -> Words:
    valued = "workingdirectory verb windowstyle redirectstandardoutput redirectstandarderror"
    bound = Bound(arguments, "path argumentlist", valued)
    words = [word.strip('"') for word in re.findall(r'"[^"]*"|\S+', " ".join(bound.get("argumentlist")))]
    with run.subshell():
        run.change_folder(bound.get("workingdirectory"))
        return run.call(bound.get("path") + words)


def _new_object(run: Run, arguments: list[Argument], stdin: Words) -> Words:
    bound = Bound(arguments, "typename argumentlist", "comobject property")
    return bound.get("argumentlist") if "".join(bound.get("typename")).lower().endswith("info") else [UNKNOWN]


def _pop(run: Run, arguments: list[Argument], stdin: Words) -> Words:
    run.pop_folder()
    return []


_CMDLETS: dict[str, Callable[[Run, list[Argument], Words], Words]] = {
    "remove-item": _remove,
    "get-childitem": _children,
    "get-item": lambda run, arguments, stdin: _absolute(run, Bound(arguments, "path").get("path") or stdin),
    "get-content": _content,
    "select-string": lambda run, arguments, stdin: narrowed(stdin) or [UNKNOWN],
    "set-content": _writer(appends=False),
    "add-content": _writer(appends=True),
    "copy-item": _transfer("cp"),
    "move-item": _transfer("mv"),
    "rename-item": _rename,
    "new-item": _new,
    "join-path": _join,
    "split-path": _split,
    "select-object": _select,
    "start-process": _start,
    "new-object": _new_object,
    "pop-location": _pop,
    "sort-object": lambda run, arguments, stdin: stdin,
    "write-output": lambda run, arguments, stdin: flattened(arguments) or stdin,
    "get-location": lambda run, arguments, stdin: run.cwds,
    "new-temporaryfile": lambda run, arguments, stdin: [f"{run.place.temp[0]}/{SOME}"],
    **dict.fromkeys(("get-date", "get-random", "new-guid"), lambda run, arguments, stdin: [SOME]),
}
