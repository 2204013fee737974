"""Programs that write, move or delete the files that they are given."""

from __future__ import annotations

import os
import re

from dsh_keeper.guard.shell.run import Call, Program, Run
from dsh_keeper.guard.shell.words import UNKNOWN, Options, Words, leaf, lines, narrowed


def _remove(run: Run, call: Call) -> Words:
    options = Options(call.args)
    recursive = options.has("r", "R") or options.starts("rec") or call.name in ("rimraf", "del-cli", "premove")
    if not options.has("dry-run"):
        for path in options.operands:
            run.delete(path, recursive=recursive)
    return []


def _copy(run: Run, call: Call) -> Words:
    options = Options(call.args, "t S m o g target-directory suffix")
    sources, folders = options.operands, options.values("t", "target-directory")
    if (not folders and len(sources) < 2) or (call.name == "install" and options.has("d")):
        run.read_only = False
        return []
    target = folders[0] if folders else sources.pop()
    is_folder = bool(folders) or len(sources) > 1 or target[-1:] in "/\\" or leaf(target) in (".", "..")
    if not is_folder and not options.has("T"):
        is_folder = any(run.place.exists(path, os.path.isdir) for path in run.resolve(target))
    for source in sources:
        destination = f"{target.rstrip('/')}/{leaf(source)}" if is_folder else target
        if call.name == "mv":
            run.move(source, destination)
        elif call.name == "ln":
            run.links[run.resolve(destination, follow=False)[0]] = run.resolve(source)[0]
        run.write(destination, replaces=not options.has("n", "no-clobber"))
    return []


def _touch(run: Run, call: Call) -> Words:
    run.read_only = False
    sets_attribute = call.name in ("chmod", "chown", "chgrp")
    operands = Options(call.args, "" if sets_attribute else "m d t r").operands
    for path in operands[sets_attribute and len(operands) > 1 :]:
        run.write(path, replaces=False)
    return []


def _overwrite(run: Run, call: Call) -> Words:
    options = Options(call.args, "s n r size iterations reference")
    for path in options.operands:
        run.write(path, replaces=not options.has("a", "append"), content=call.stdin)
        if call.name == "shred" and options.has("u", "remove"):
            run.delete(path, recursive=False)
        elif call.name == "shred" and "**" in path:
            run.delete(path, recursive=True)
    return call.stdin


def _sed(run: Run, call: Call) -> Words | None:
    args = ["-i" if arg.startswith("-i") else arg for arg in call.args if arg]
    options = Options(args, "e f expression file")
    files = options.operands[0 if options.has("e", "f", "expression", "file") else 1 :]
    for file in files if options.has("i", "in-place") else []:
        run.write(file)
    if not files and (added := re.fullmatch(r"s(.)([$^])\1([^&\\;]*?)\1", " ".join(options.operands))):
        return [added[3] + line if added[2] == "^" else line + added[3] for line in lines(call.stdin)]
    return narrowed(call.stdin) if options.has("n") and not files else None


def _awk(run: Run, call: Call) -> Words:
    options = Options(call.args, "F v f i")
    program, *files = ["system(", *options.operands] if options.has("f") else options.operands or [""]
    run.read_only &= not re.search(r'system\s*\(|[>|]\s*"', program)
    for command in re.findall(r'system\s*\(\s*"([^"]*)"(\s*\))?', program):
        run.script("bash", command[0] if command[1] else command[0] + UNKNOWN)
    for file in files if "inplace" in options.values("i") else []:
        run.write(file)
    return [start + UNKNOWN for start in re.findall(r'print +"([^"]*)"', program)] or [UNKNOWN]  # perhaps for a shell


def _dd(run: Run, call: Call) -> None:
    for arg in call.args:
        if (
            arg.startswith((f"of={UNKNOWN}", "of=/dev/"))
            and arg.endswith(UNKNOWN)
            and "count=" not in "".join(call.args)
        ):
            run.stop("It overwrites a target that cannot be resolved, and that may be a device.")
        elif arg.startswith("of="):
            run.write(arg[3:])


def _rescue(run: Run, call: Call) -> None:
    for target in Options(call.args, "b i o r s").operands[1:]:
        run.write(target)


def _download(run: Run, call: Call) -> None:
    run.read_only = False
    flags = ("o", "output") if call.name == "curl" else ("O", "output-document")
    for file in Options(call.args, " ".join(flags) + " H d X u").values(*flags):
        run.write(file)


def _archive(run: Run, call: Call) -> None:
    args = (
        [f"-{call.args[0]}", *call.args[1:]]
        if call.name == "tar" and call.args and call.args[0].isalpha()
        else call.args
    )
    options = Options(args, "f C file directory exclude" if call.name == "tar" else "d x")
    if options.has("t", "list") or (call.name == "unzip" and options.has("l")):
        return
    run.read_only = False
    if call.name == "unzip" or (call.name == "tar" and options.has("x", "extract")):
        for folder in options.values("C", "directory", "d"):
            run.write(folder, replaces=False)
        return
    for archive in options.values("f", "file") if call.name == "tar" else options.operands[:1]:
        run.write(archive)
    if options.has("remove-files") or (call.name == "zip" and options.has("m")):
        for path in options.operands[call.name == "zip" :]:
            run.delete(path, recursive=True)


def _trash(run: Run, call: Call) -> Words:
    for path in Options(call.args).operands:
        run.move(path, UNKNOWN)
    return []


def _remove_user(run: Run, call: Call) -> None:
    run.read_only = False
    if Options(call.args).has("r", "remove", "remove-home", "remove-all-files"):
        run.stop("It recursively deletes a user's home folder.")


def _cmake(run: Run, call: Call) -> None:
    run.read_only = False
    if call.args[:2] == ["-E", "remove_directory"]:
        run.call(["rm", "-r", *call.args[2:]])
    elif call.args[:2] == ["-E", "rm"]:
        run.call(call.args[1:])


PROGRAMS: dict[str, Program] = {
    "rm grm srm unlink rmdir rimraf del-cli premove": _remove,
    "cp mv ln install": _copy,
    "touch chmod chown chgrp": _touch,
    "tee truncate shred sponge": _overwrite,
    "sed gsed": _sed,
    "awk gawk": _awk,
    "dd dcfldd": _dd,
    "ddrescue": _rescue,
    "userdel deluser": _remove_user,
    "curl wget": _download,
    "tar zip unzip": _archive,
    "trash trash-put": _trash,
    "cmake": _cmake,
}
