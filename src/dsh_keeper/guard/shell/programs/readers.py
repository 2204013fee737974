"""Programs that look and print. Their output matters, because it may become the target of a deletion."""

from __future__ import annotations

import re

from dsh_keeper.guard.shell.bash_words import unescaped
from dsh_keeper.guard.shell.run import Call, Program, Run
from dsh_keeper.guard.shell.words import SOME, UNKNOWN, Options, Words, leaf, lines, narrowed, parent

_FORMAT = re.compile(r"%[-\d.]*[a-z]")


def _echo(run: Run, call: Call) -> Words:
    options = call.args[0] if call.args and re.fullmatch(r"-[neE]+", call.args[0]) else ""
    text = " ".join(call.args[bool(options) :])
    return [unescaped(text) if "e" in options else text]


def _printf(run: Run, call: Call) -> Words:
    template, *values = call.args or [""]
    pieces = _FORMAT.split(unescaped(template))
    holes = len(pieces) - 1
    rounds = [values[start : start + holes] for start in range(0, len(values), holes)] if holes else []
    return ["".join(map(str.__add__, pieces, [*given, *[""] * len(pieces)])) for given in rounds or [[]]]


def _cat(run: Run, call: Call) -> Words:
    options = Options(call.args, "n c lines bytes" if call.name in ("head", "tail") else "")
    files = [file for file in options.operands if file != "-"]
    whole = call.name not in ("head", "tail")
    output = [text for file in files for text in run.content(file, printed=whole)] if files else call.stdin
    return output if whole else narrowed(output)


def _grep(run: Run, call: Call) -> Words:
    options = Options(call.args, "e f m A B C g t T regexp file glob type include exclude exclude-dir max-count")
    files = options.operands[0 if options.has("e", "f", "regexp", "file") else 1 :]
    run.read_only &= not options.has("pre")
    if options.has("l", "L", "files-with-matches", "files"):
        return [f"{folder}/**/{SOME}" for folder in files or ["."]]
    if files or options.has("o"):
        return [UNKNOWN]
    return call.stdin if options.has("v") else narrowed(call.stdin)


def _sort(run: Run, call: Call) -> Words:
    options = Options(call.args, "o k t output" if call.name == "sort" else "f s w")
    for file in options.values("o", "output") if call.name == "sort" else options.operands[1:]:
        run.write(file)
    return [text for file in options.operands for text in run.content(file)] or call.stdin


def _list(run: Run, call: Call) -> Words:
    options = Options(call.args)
    if options.has("l"):
        return [UNKNOWN]
    return [path if options.has("d") or "*" in path else "*" for path in options.operands or ["*"]]


def _path(run: Run, call: Call) -> Words:
    paths = Options(call.args).operands
    if call.name == "basename":
        return [SOME if UNKNOWN in leaf(path) else leaf(path) for path in paths[:1]]
    if call.name == "dirname":
        return [parent(path) for path in paths]
    return [resolved for path in paths for resolved in run.resolve(path)]


def _mktemp(run: Run, call: Call) -> Words:
    options = Options(call.args, "p suffix")
    run.read_only = False
    name = re.sub(r"X{3,}", SOME, "".join(options.operands[:1])) or SOME
    folder = "".join(options.values("p", "tmpdir")[:1])
    if not folder and (not options.operands or options.has("t", "tmpdir")):
        folder = run.place.temp[0]
    return [f"{folder}/{name}" if folder else name]


def _translate(run: Run, call: Call) -> Words | None:
    if len(call.args) == 2 and len(call.args[0]) == 1 and call.args[1] == "\\n":
        return [text.replace(call.args[0], "\n") for text in call.stdin]
    return call.stdin if call.args[:1] == ["\\n"] else None


def _decode(run: Run, call: Call) -> Words | None:
    import base64

    if not Options(call.args).has("d", "D", "decode"):
        return [SOME]
    try:
        return [base64.b64decode("".join(lines(call.stdin))).decode(errors="replace")]
    except ValueError:
        return None


def _asks_or_acts(run: Run, call: Call) -> None:
    """A tool with subcommands, of which a few only look."""
    looks = ("list", "ls", "show", "info", "status", "version", "freeze", "outdated", "inspect", "-v", "-V")
    run.read_only &= "".join(call.args[:1]) in looks


PROGRAMS: dict[str, Program] = {
    "echo": _echo,
    "printf": _printf,
    "cat head tail tac less more bat nl": _cat,
    "grep egrep fgrep rg ag ack": _grep,
    "sort uniq": _sort,
    "ls": _list,
    "basename dirname realpath readlink cygpath wslpath": _path,
    "mktemp": _mktemp,
    "base64": _decode,
    "pwd": lambda run, call: run.cwds,
    "tr": _translate,
    "date whoami id hostname uname uuidgen seq nproc wc md5sum sha1sum sha256sum shasum": lambda run, call: [SOME],
    ": true false test [ sleep wait exit return break continue shopt umask ulimit": lambda run, call: [],
    "which where whereis type file stat du df tree diff cmp comm cut paste join column fold rev jq od hexdump strings "
    "ps pgrep lsof free uptime printenv groups locale man help tldr lsblk blkid findmnt expr bc yes findstr fc "
    "tasklist systeminfo netstat ss zcat getconf": lambda run, call: None,
    "pip pip3 systemctl cargo go brew": _asks_or_acts,
}
