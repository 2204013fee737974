"""Follows a line or batch file of Windows' cmd."""

from __future__ import annotations

import re

from dsh_keeper.guard.shell.run import Run
from dsh_keeper.guard.shell.words import SOME, UNKNOWN, Words, joined, leaf, lines, names, narrowed, parent

_TOKEN = re.compile(r'\d?>>?(?:&\d)?|<|&&?|\|\|?|[()\n]|(?:"[^"\n]*+"?|\^.|\(x86\)|[^\s&|<>()"^])++', re.DOTALL)
_VARIABLE = re.compile(r"%%?~[a-z]+\d|%%?(?:~[fdpnx]*)?([A-Za-z\d])(?![\w%(:])|%([^%\s]+)%|!(\w+)!|%[\d*]")
_PARTS = re.compile(r'(?:"[^"]*+"?|[^",;])++')
_SEPARATORS = ("&", "&&", "||", "|", "\n")
_QUIET = names("setlocal endlocal title cls pause exit goto ver chcp timeout color vol")
_NATIVE = {"copy": "cp", "move": "mv", "md": "mkdir", "mkdir": "mkdir", "type": "cat"}


def interpret(run: Run, source: str, args: Words, stdin: Words) -> Words:
    """`args` begin with `%0`."""
    source = re.sub(r"(?im)^[ \t]*@?(?:rem\b|::).*|\^\r?\n", "", source.removeprefix("\ufeff"))
    run.variables.update({f"${number}": [arg] for number, arg in enumerate(args)})
    # A label that is called begins a subroutine, which runs only then.
    called = {label.lower() for label in re.findall(r"(?i)\bcall +(:\w+)", source)}
    main, *sections = re.split(r"(?m)^[ \t]*(:\w+)", source)
    routine = ""
    bodies = {routine: [main]}
    for label, body in zip(sections[::2], sections[1::2], strict=True):
        routine = label.lower() if label.lower() in called else ""
        bodies.setdefault(routine, []).append(body)
    run.variables.update({f"${label}": body for label, body in bodies.items() if label})
    return _sequence(run, _TOKEN.findall("\n".join(bodies[""])), stdin)


def _sequence(run: Run, tokens: Words, stdin: Words) -> Words:
    output: Words = []
    start = depth = 0
    run.step(len(tokens) // 2)
    for index, token in enumerate([*tokens, "\n"]):
        depth = max(0, depth + (token == "(") - (token == ")"))
        # The body of `for` reaches to the end of the line.
        ends = token == "\n" or (token in _SEPARATORS and tokens[start].lower().lstrip("@") != "for")
        if (ends and depth == 0) or index == len(tokens):
            with run.captured(token == "|" or ">" in tokens[start:index]):
                result = _statement(run, tokens[start:index], stdin)
            output, stdin = (output, result) if token == "|" else (output + result, [])
            start = index + 1
    return output


def _statement(run: Run, tokens: Words, stdin: Words) -> Words:
    if not tokens:
        return []
    run.step(len(tokens) // 4)
    name = tokens[0].lower().lstrip("@")
    if name == "(":
        end = _closing(tokens, 0)
        with run.nested():
            return _sequence(run, tokens[1:end], stdin) + _statement(run, tokens[end + 1 :], stdin)
    if name == "start" and tokens[1:] and tokens[1][0] == '"':  # the window's title
        tokens = [name, *tokens[2:]]
    if name == "call":  # which expands variables a second time
        return _statement(run, [re.sub(r"%(%\w+%)%", r"\1", token) for token in tokens[1:]], stdin)
    if name in ("else", ""):
        return _statement(run, tokens[1:], stdin)
    if name == "if":
        rest = tokens[1:]
        while rest and rest[0].lower() in ("/i", "not"):
            rest = rest[1:]
        is_unary = rest[:1] and rest[0].lower() in ("exist", "defined", "errorlevel")
        return _statement(run, rest[2 if is_unary else 1 if rest and "==" in rest[0] else 3 :], stdin)
    if name == "for" and "(" in tokens:
        return _loop(run, tokens)
    words: Words = []
    files: list[tuple[str, str]] = []
    remaining = iter(tokens)
    for token in remaining:
        if not re.fullmatch(r"\d?>>?(?:&\d)?|<", token):
            # For cmd's own commands a comma or a semicolon outside quotes is a space.
            parts = _PARTS.findall(token) if name in ("rd", "rmdir", "del", "erase") else [token]
            words += [word for part in parts for word in _expand(run, part)]
        elif "&" not in token:
            files += [(token, file) for file in _expand(run, next(remaining, ""))]
    with run.command(words):
        output = _command(run, words, stdin) if words else []
        for operator, file in files:
            if operator != "<":
                run.write(file, replaces=">>" not in operator, content=output)
    return output


def _closing(tokens: Words, start: int) -> int:
    depth = 0
    for index in range(start, len(tokens)):
        depth += (tokens[index] == "(") - (tokens[index] == ")")
        if depth == 0:
            return index
    return len(tokens)


def _loop(run: Run, tokens: Words) -> Words:
    start = tokens.index("(")
    end = _closing(tokens, start)
    head, listed = tokens[1 : start - 1], tokens[start + 1 : end]
    switches = {word.lower() for word in head}
    values = [value for token in listed for word in _expand(run, token) for value in word.split(",") if value]
    if "/f" in switches:
        text = " ".join(listed)
        values = lines(interpret(run, text[1:-1].replace("^", ""), [], [])) if text[:1] in "'`" else [UNKNOWN]
    elif "/l" in switches:
        values = [SOME]
    elif "/r" in switches:
        roots = [root for word in head[:-1] if word[0] != "/" for root in _expand(run, word)]
        values = joined(roots or ["."], [SOME if value == "." else value for value in values], "/**/")
    run.variables[f"${''.join(head[-1:]).lstrip('%')}"] = values
    with run.nested():
        return _sequence(run, tokens[end + 2 :], [])


def _expand(run: Run, token: str) -> Words:
    text = re.sub(r"\^(.)", r"\1", token).replace('"', "")
    words, position = [""], 0
    for match in _VARIABLE.finditer(text):
        run.step()
        value = run.variables.get(f"${match[1]}") if match[1] else _environment(run, match[2] or match[3] or "")
        words = joined(joined(words, [text[position : match.start()]]), value or [UNKNOWN])
        position = match.end()
    return joined(words, [text[position:]])


def _environment(run: Run, spelled: str) -> Words | None:
    name, _, edit = spelled.partition(":")
    value = run.environment(name)
    if not edit or value in (None, [SOME]):
        return value
    old, equals, new = edit.partition("=")
    return [each.replace(old, new) for each in value or []] if old and equals else None


def _command(run: Run, words: Words, stdin: Words) -> Words:
    # Switches need no space before them, and neither does the folder of `cd`.
    head = re.fullmatch(
        r"(?i)@?(cd(?=[.\\])|echo(?=\.)|(?:rd|rmdir|del|erase|dir|cd)(?=/)|.*)(.*)", words[0], re.DOTALL
    )
    name, args = (head[1].lower(), [head[2]] * bool(head[2]) + words[1:]) if head else ("", [])
    is_switch = re.compile(r"(?:/[\w?-](?::\S*|[dhsr-]*))+", re.IGNORECASE).fullmatch
    switches = {part for arg in args if is_switch(arg) for part in arg.lower().split("/")}
    operands = [arg for arg in args if not is_switch(arg)]
    match name:
        case "rd" | "rmdir" | "del" | "erase":
            for path in [] if "?" in switches else operands:
                if name[0] == "r" or "s" not in switches:
                    run.delete(path, recursive="s" in switches)
                else:  # this deletes the name in every folder below
                    run.delete(f"{parent(path)}/**/{leaf(path)}" if "*" in leaf(path) else path, recursive=True)
        case "cd" | "chdir" | "pushd":
            run.change_folder([" ".join(operands)] if operands else [], push=name == "pushd")
        case "popd":
            run.pop_folder()
        case "set":
            variable, equals, value = " ".join(operands).partition("=")
            if equals:
                run.variables[variable.upper()] = [UNKNOWN if "p" in switches else value]
        case "echo":
            return [" ".join(args)]
        case "dir":
            found = [path if re.search(r"[*?]", path) or "s" in switches else f"{path}/*" for path in operands or ["*"]]
            return [f"{parent(path)}/**/{leaf(path)}" if "s" in switches else leaf(path) for path in found]
        case "find" | "findstr":
            return stdin if "v" in switches else narrowed(stdin)
        case "ren" | "rename" if len(operands) == 2:
            return run.call(["mv", "--", operands[0], f"{parent(operands[0])}/{operands[1]}"])
        case "start":
            started = [arg for arg in args if arg and arg.lower() not in ("/b", "/wait", "/min", "/max")]
            return _command(run, started, stdin) if started else []
        case _ if name[:1] == ":" and (body := run.variables.pop(f"${name}", None)):  # which ends recursion
            with run.nested():
                interpret(run, "\n".join(body), words, stdin)
            run.variables[f"${name}"] = body
        case _ if name in _NATIVE:
            return run.call([_NATIVE[name], "--", *operands], stdin)
        case _ if re.fullmatch(r"[a-z]:", name):
            if not all(cwd.lower().startswith(name) for cwd in run.cwds):
                run.change_folder([name])
        case _ if name not in _QUIET:
            return run.call([words[0].lstrip("@"), *words[1:]], stdin)
    return []
