"""Runs one command and prints its report."""

from __future__ import annotations

import gc
import io
import os
import sys
from collections.abc import Callable, Iterable
from importlib import import_module
from typing import Any, NoReturn

import msgspec

from dsh_keeper import __version__
from dsh_keeper.cli import interrupts
from dsh_keeper.cli.commands import COMMANDS
from dsh_keeper.cli.parsing import Parser
from dsh_keeper.reports import KeeperError, Report, UsageError, explained
from dsh_keeper.text import problems
from dsh_keeper.wording import inert

_PROBLEMS_SHOWN = 50


class Markup(str):
    """A rendered line that is printed as it is. Its maker has made the foreign text in it inert."""


class Printed(Report):
    """The command wrote its own output, as a stream."""


def run() -> NoReturn:
    gc.set_threshold(200_000)  # a command builds many small records and few cycles
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):  # a Windows pipe would otherwise use the ANSI code page
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    try:
        with interrupts.handled():
            code = main(sys.argv[1:])
            sys.stdout.flush()
    except BrokenPipeError:  # the reader, such as `head`, has seen enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        code = 0
    gc.freeze()  # spares a last collection at exit
    sys.exit(code)


def main(argv: list[str]) -> int:
    as_json = "--json" in (argv[: argv.index("--")] if "--" in argv else argv)
    render: Callable[[Any], Iterable[str]] | None = None
    try:
        report, render = _dispatch(argv)
        code = report.exit_code
    except BrokenPipeError:
        raise
    except (KeeperError, OSError) as caught:
        error = explained(caught)
        report, code = Report(problems=[error.problem()]), error.exit_code
    except KeyboardInterrupt:
        report, code = Report(), interrupts.EXIT_CODE
        report.add("INTERRUPTED", interrupts.MESSAGE, "error")
    if as_json and not isinstance(report, Printed):
        _print_json(report, code)
        return code
    for line in render(report) if render else ():
        print(line if isinstance(line, Markup) else inert(line))
    sys.stdout.flush()
    for line in problems.render(report.problems, _PROBLEMS_SHOWN):
        print(inert(f"keeper: {line}"), file=sys.stderr)
    return code


def _print_json(report: Report, code: int) -> None:
    import json

    # ASCII output survives any console, and a file name that is not valid Unicode.
    print(json.dumps({"ok": code == 0, **msgspec.to_builtins(report)}, indent=2))


def _dispatch(argv: list[str]) -> tuple[Report, Callable[[Any], Iterable[str]]]:
    if argv[:1] == ["--json"] and argv[1:2] and argv[1] in COMMANDS:
        argv = [*argv[1:], "--json"]
    if argv[:1] == ["help"]:
        argv = [*argv[1:], "--help"]
    if argv[:1] in (["--help"], ["-h"]):
        return Printed(), lambda _: _overview()
    if argv[:1] == ["--version"]:
        return Printed(), lambda _: [f"keeper {__version__}"]
    name, *rest = argv if argv and not argv[0].startswith("-") else ["status", *argv]
    if name not in COMMANDS:
        from difflib import get_close_matches

        guess = "".join(f" Did you mean `keeper {close}`?" for close in get_close_matches(name, COMMANDS, 1))
        raise UsageError("USAGE", f"There is no command `{name}`.{guess} See `keeper --help`.")
    module, summary = COMMANDS[name]
    command = import_module(f"dsh_keeper.cli.{module}")
    examples = "".join(f"\n  {line}" for line in command.EXAMPLES)
    parser = Parser(prog=f"keeper {name}", description=f"{summary}.", epilog=f"examples:{examples}")
    command.configure(parser)
    return command.run(parser.parse_args(rest)), command.render


def _overview() -> Iterable[str]:
    yield "usage: keeper [COMMAND] [OPTIONS]\n"
    yield "Keeps DeepSeek Harness conversations in an encrypted vault, and guards its agent.\n\ncommands:"
    for name, (_, summary) in COMMANDS.items():
        yield f"  {name:<12} {summary}"
    yield "\nexamples:"
    yield "  keeper demo                     see it work, with no DSH needed"
    yield "  keeper plugin install           capture every conversation from now on"
    yield "  keeper sync ~/Dropbox/keeper    keep a copy elsewhere, and share it between machines"
    yield "  keeper restore --help           the options of one command"
