"""The .NET properties and methods with which PowerShell builds paths and changes files."""

from __future__ import annotations

import re
from functools import reduce

from dsh_keeper.guard.shell.run import Run
from dsh_keeper.guard.shell.words import SOME, UNKNOWN, Words, joined, leaf, names, parent

_SAME_PATH = names("fullname path providerpath pspath tostring tolower toupper trim trimend getfullpath new")
_ONLY_COMPUTES = re.compile(r"get|to|is|read|exists|contains|startswith|endswith|split|substring|indexof|replace|round")


def member(owners: Words, name: str) -> Words:
    if name in _SAME_PATH:
        return owners
    if name in ("name", "basename", "pschildname"):
        return [leaf(owner) for owner in owners]
    if name in ("parent", "directory", "directoryname", "psparentpath"):
        return [parent(owner) for owner in owners]
    return [SOME if name in ("guid", "ticks", "id", "year", "now", "utcnow", "today") else UNKNOWN]


def method(run: Run, owners: Words, name: str, args: list[Words]) -> Words:
    if name in ("delete", "deletefolder", "deletefile"):
        for path in owners if name == "delete" else args[0] if args else []:
            run.delete(path, recursive=name == "deletefolder" or (name == "delete" and args[:1] == [["True"]]))
        return []
    if name in _SAME_PATH or owners == [SOME]:
        return owners
    if name == "replace" and [len(arg) for arg in args] == [1, 1] and args[0][0]:
        return [owner.replace(args[0][0], args[1][0]) for owner in owners]
    if name == "split" and [len(arg) for arg in args] == [1] and args[0][0]:
        return [part for owner in owners for part in owner.split(args[0][0])]
    if name in ("getdirectories", "getfiles"):
        return joined(owners, args[0] if args else ["*"], "/")
    if name == "getstring" and args:
        return args[0]
    run.read_only &= bool(_ONLY_COMPUTES.match(name))
    return [UNKNOWN]


def static(run: Run, owner: str, name: str, args: list[Words]) -> Words:
    first = args[0] if args else []
    if name in ("delete", "deletedirectory", "deletefile"):
        if not any("recycle" in word.lower() for arg in args[1:] for word in arg):
            for path in first:
                run.delete(path, recursive=name == "deletedirectory" or args[1:2] not in ([], [["False"]]))
    elif name.startswith(("writeall", "appendall")) or name == "createdirectory":
        for path in first:
            run.write(path, replaces=name.startswith("write"))
    elif name in ("move", "copy") and len(args) > 1:
        run.call(["mv" if name == "move" else "cp", "--", *first, *args[1]])
    elif name.startswith("readall"):
        return [text for path in first for text in run.content(path)]
    elif name in ("combine", "join") and "path" in owner.lower():
        return reduce(lambda heads, tails: joined(heads, tails, "/"), args[1:], first)
    elif name in ("getdirectories", "getfiles"):
        return method(run, first, name, args[1:])
    elif name in ("gettemppath", "gettempfilename", "createtempsubdirectory"):
        return [f"{run.place.temp[0]}/{'' if name == 'gettemppath' else SOME}"]
    elif name in ("newguid", "getrandomfilename"):
        return [SOME]
    elif name == "getcurrentdirectory":
        return run.cwds
    elif name == "getenvironmentvariable" and first:
        return run.environment(first[0]) or [UNKNOWN]
    elif name == "getfolderpath" and first:
        folders = {"userprofile": "", "localapplicationdata": "/AppData/Local"}
        return [run.place.home + folders.get(first[0].lower(), f"/{first[0]}")]
    else:
        return method(run, first, name, args[1:])
    return []
