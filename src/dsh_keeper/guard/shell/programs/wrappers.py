"""Programs that run another command, and shells that run a script."""

from __future__ import annotations

import re

from dsh_keeper.guard.shell.effects import Shell
from dsh_keeper.guard.shell.run import Call, Program, Run
from dsh_keeper.guard.shell.targets import is_disk
from dsh_keeper.guard.shell.words import UNKNOWN, Options, Words, lines

# name: (its options that take a value, how many operands come before the command)
_PREFIXES = {
    "sudo": ("u g h p C D R T U user group chdir", 0),
    "env": ("u C S unset chdir split-string", 0),
    "timeout": ("k s signal kill-after", 1),
    "flock": ("w E timeout", 1),
    "npx": ("p package", 0),
    "wsl": ("d u distribution user cd", 0),
    **dict.fromkeys(("nice", "ionice", "watch"), ("n c adjustment interval", 0)),
    **dict.fromkeys(("stdbuf", "strace", "time"), ("i o e f", 0)),
    **dict.fromkeys(("doas", "gsudo", "pkexec", "exec"), ("u a user", 0)),
    **dict.fromkeys(("chroot", "taskset", "chrt"), ("", 1)),
    **dict.fromkeys(("command", "nohup", "setsid", "busybox", "caffeinate", "unbuffer", "winpty"), ("", 0)),
    **dict.fromkeys(("bunx", "pnpx", "uvx", "shx", "cross-env", "fakeroot"), ("", 0)),
}
_ASSIGNMENT = re.compile(r"\w+=")
_SUFFIXES: dict[str, Shell] = {"ps1": "pwsh", "bat": "cmd", "cmd": "cmd"}
_OVERWRITES = re.compile(r"-*(?:erase|format|wipe|flash|write|copy|restore|create|zap)")
_COMMAND = re.compile(r"-?rm -|(?:git|sudo|rimraf|find|rsync|dd|mkfs[.\w]*) |(?:ba|z)?sh -\w*c|python[\d.]* -c|node -e")


def unknown(run: Run, call: Call) -> Words | None:
    """A script that this command line has written, or a program whose arguments say what it does."""
    run.read_only = False
    if run.contents and (source := run.content(call.spelled)) != [UNKNOWN]:
        text, words = "\n".join(source), [call.spelled, *call.args]
        if interpreter := re.match(r"#!.*\b(python|node)", text):
            return run.call([interpreter[1], *words], call.stdin)
        suffix = call.spelled.rpartition(".")[2].lower()
        return run.script(_SUFFIXES.get(suffix, "bash"), text, words, call.stdin)
    if UNKNOWN in call.name and any(re.fullmatch(r"-(?:[rR]f|f[rR]|Recurse)", word) for word in call.args):
        return run.call(["rm", *call.args])
    if any(map(_OVERWRITES.fullmatch, call.args)) and (device := next(filter(is_disk, call.args), None)):
        run.stop(f"It overwrites the device {device}.")
    for index, word in enumerate(call.args):
        if _COMMAND.match(" ".join(call.args[index : index + 2])) and " " not in word:
            run.call([word.lstrip("-"), *call.args[index + 1 :]], call.stdin)
            break
    return None


def _takes_lines(run: Run, call: Call) -> None:
    """A program that hands whole arguments to a shell."""
    unknown(run, call)
    for line in [arg for arg in call.args if " " in arg] + (call.stdin if call.name in ("at", "batch") else []):
        run.script("bash", re.sub(r"^--[\w-]+=", "", line))


def _prefix(run: Run, call: Call) -> Words:
    valued, skipped = _PREFIXES[call.name]
    options = Options(call.args, valued, in_order=True)
    if call.name == "command" and options.has("v", "V"):
        return [UNKNOWN]
    if call.name == "wsl" and options.has("unregister"):
        run.stop("It deletes a WSL distribution with its whole disk.")
    words = options.operands[skipped:]
    with run.subshell():
        if call.name in ("env", "sudo", "wsl"):
            run.change_folder(options.values("C" if call.name == "env" else "D", "chdir", "cd"))
            words = " ".join(options.values("S", "split-string")).split() + words
        while words and _ASSIGNMENT.match(words[0]):
            name, _, value = words.pop(0).partition("=")
            run.variables[name] = [value]
        if call.name in ("watch", "wsl") or words[:1] == ["-c"]:
            return run.script("bash", _line(words[words[:1] == ["-c"] :], "'"), [], call.stdin)
        if not words and call.name == "sudo":  # a shell, which reads its input
            words = ["sh"]
        return run.call(words, call.stdin) if words else [UNKNOWN]


def _package_runner(run: Run, call: Call) -> Words | None:
    action, *rest = call.args or [""]
    if action in ("exec", "dlx", "x") or (action == "run" and call.name not in ("npm", "pnpm", "yarn")):
        return run.call(Options(rest, "with python p n package name prefix", in_order=True).operands, call.stdin)
    if call.name == "bun" and action in ("-e", "--eval"):
        return run.call(["node", *call.args])
    if action == "rimraf":
        return run.call(call.args)
    run.read_only &= action in ("ls", "list", "view", "info", "outdated", "why", "show", "-v")
    return None if run.read_only else unknown(run, call)


def _xargs(run: Run, call: Call) -> Words:
    args = ["-I{}" if arg in ("-i", "--replace") else arg for arg in call.args]
    options = Options(args, "I J n P L s d E a j max-args max-procs delimiter arg-file jobs replace", in_order=True)
    command, items = options.operands or ["echo"], lines(call.stdin) or [UNKNOWN]
    for file in options.values("a", "arg-file"):
        items = lines(run.content(file))
    if ":::" in command:
        command, items = command[: command.index(":::")], command[command.index(":::") + 1 :]
    if call.name == "parallel":
        command = " ".join(command).split()
    holes = options.values("I", "J", "replace") or ["{}"] * (call.name == "parallel" and "{}" in "".join(command))
    if holes and holes[0]:
        return [word for item in items for word in run.call([each.replace(holes[0], item) for each in command])]
    keeps_spaces = options.has("0", "d", "null", "delimiter")
    return run.call(command + (items if keeps_spaces else [word for item in items for word in item.split()]))


def _posix_shell(run: Run, call: Call) -> Words:
    options = Options(call.args, "o O rcfile init-file", in_order=True)
    if options.has("n"):
        return []
    if options.has("c"):
        return run.script("bash", "".join(options.operands[:1]), options.operands[1:], call.stdin)
    if options.has("s") or options.operands[:1] in ([], ["-"]):
        return run.script("bash", "\n".join(call.stdin), [call.name, *options.operands])
    return run.script("bash", "\n".join(run.content(options.operands[0])), options.operands, call.stdin)


def _switch_user(run: Run, call: Call) -> Words:
    run.read_only = False
    options = Options(call.args, "c u s command")
    if options.has("u"):
        return run.call(options.operands)
    with run.subshell():
        if "-" in options.operands or options.has("l", "login"):
            run.cwds = [UNKNOWN]
        return run.script("bash", "\n".join(options.values("c", "command") or call.stdin))


def _ssh(run: Run, call: Call) -> Words:
    options = Options(call.args, "b c D E F i J l L m o O p R S W w", in_order=True)
    run.read_only = False
    with run.subshell():
        run.cwds, run.variables = [UNKNOWN], {"HOME": [UNKNOWN]}
        return run.script("bash", " ".join(options.operands[1:]) or "\n".join(call.stdin), [], call.stdin)


def _powershell(run: Run, call: Call) -> Words:
    rest = iter(call.args)
    with run.subshell():
        for arg in rest:
            given = arg.lstrip("-/").lower()
            if arg[:1] not in "-/" or arg.lower().endswith(".ps1"):
                source = run.content(arg) if arg.lower().endswith(".ps1") else [" ".join([arg, *rest])]
            elif given and "command".startswith(given):
                source = [" ".join(rest)]
            elif given and "file".startswith(given):
                source = run.content(next(rest, ""))
            elif given == "ec" or (given and "encodedcommand".startswith(given)):
                source = [_decoded(run, next(rest, ""))]
            else:
                if given == "wd" or given.startswith("wo"):
                    run.change_folder([next(rest, "")])
                elif given.startswith(("ex", "ep", "w", "inp", "o", "v", "conf")):
                    next(rest, "")
                continue
            if source not in (["-"], []):
                text = "\n".join(source).strip()
                return run.script("pwsh", f"& {text}" if text[:1] == "{" else text, list(rest), call.stdin)
        return run.script("pwsh", "\n".join(call.stdin))


def _decoded(run: Run, encoded: str) -> str:
    import base64

    try:
        return base64.b64decode(encoded).decode("utf-16-le")
    except ValueError:
        run.stop("It runs an encoded command that cannot be read before it runs.")
        return ""


def _cmd(run: Run, call: Call) -> Words:
    for index, arg in enumerate(call.args):
        if switch := re.match(r"(?i)(?:/\w)*?//?[ck]", arg):
            words = [word for word in (arg[switch.end() :], *call.args[index + 1 :]) if word]
            # Git Bash needs `//s` for `/s`.
            line = _line([re.sub(r"^/(/\w)$", r"\1", word) for word in words], '"')
            is_wrapped = line[:1] == line[-1:] == '"' and len(words) == 1
            return run.script("cmd", line[1:-1] if is_wrapped else line, [], call.stdin)
    return run.script("cmd", "\n".join(call.stdin))


def _line(words: Words, quote: str) -> str:
    """One word is a whole command line. Several were split by the calling shell."""
    if len(words) == 1:
        return words[0]
    return " ".join(f"{quote}{word}{quote}" if " " in word and quote not in word else word for word in words)


def _cmd_builtin(run: Run, call: Call) -> Words:
    return run.script("cmd", _line([call.name, *call.args], '"'))


PROGRAMS: dict[str, Program] = {
    " ".join(_PREFIXES): _prefix,
    "npm pnpm yarn bun uv poetry pipenv pdm bundle conda": _package_runner,
    "tmux screen script at batch hyperfine concurrently nodemon nix-shell entr watchexec sg adb ansible": _takes_lines,
    "xargs parallel": _xargs,
    "bash sh zsh dash ksh ash fish": _posix_shell,
    "su runuser": _switch_user,
    "ssh": _ssh,
    "pwsh powershell": _powershell,
    "cmd": _cmd,
    "rd del": _cmd_builtin,
}
