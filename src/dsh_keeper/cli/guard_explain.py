"""`keeper guard explain`."""

from __future__ import annotations

import json
import os
import sys
from argparse import Namespace
from codecs import BOM_UTF8, BOM_UTF16_BE, BOM_UTF16_LE
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache
from itertools import chain

import msgspec

from dsh_keeper.cli.main import Printed
from dsh_keeper.cli.parsing import Parser
from dsh_keeper.guard.shell.effects import Shell
from dsh_keeper.guard.shell.place import Place
from dsh_keeper.guard.surroundings import place_of
from dsh_keeper.places import dsh_home, keeper_dir
from dsh_keeper.reports import Report, UsageError
from dsh_keeper.settings import file
from dsh_keeper.wording import count

_SHELLS: dict[str, Shell] = {"bash": "bash", "sh": "bash", "pwsh": "pwsh", "powershell": "pwsh", "cmd": "cmd"}


class Explanation(Report, kw_only=True):
    irreversible: bool
    reason: str
    culprit: str | None
    read_only: bool
    writes: tuple[str, ...]
    deletes: tuple[str, ...]


class _Question(msgspec.Struct):
    command: str
    shell: str | None = None
    cwd: str | None = None


def configure(parser: Parser) -> None:
    parser.add_argument("command", nargs="?", metavar="COMMAND", help="the command line, in quotes")
    parser.add_argument("--shell", choices=_SHELLS, default="bash", help="its language (default: bash)")
    parser.add_argument("--cwd", metavar="DIR", help="the workspace (default: the current folder)")
    parser.flag("--jsonl", help='answer each line of {"command", "shell", "cwd"} on standard input with a line')
    parser.shared()


def run(args: Namespace) -> Report:
    from dsh_keeper.guard.shell.analysis import analyse

    if args.jsonl == (args.command is not None):
        raise UsageError("USAGE", "Give either a command in quotes or --jsonl. See `keeper guard explain --help`.")
    settings, problems = file.load(keeper_dir())

    @lru_cache(maxsize=64)
    def place(workspace: str) -> Place:
        return place_of(workspace, dsh_home(args.home), keeper_dir(), settings, args.store or "", args.key_file or "")

    def explain(question: _Question) -> Explanation:
        shell = _SHELLS.get((question.shell or args.shell).lower())
        if not shell:
            raise ValueError(f"`shell` is one of {', '.join(_SHELLS)}")
        where = place(question.cwd or args.cwd or os.getcwd())
        effects = analyse(question.command, shell, where, allow=settings.guard.irreversible.allow)
        harmless = "It only reads." if effects.read_only else "Nothing in it is known to be irreversible."
        return Explanation(
            irreversible=effects.irreversible is not None,
            reason=effects.irreversible or harmless,
            culprit=effects.culprit,
            read_only=effects.read_only,
            writes=effects.writes,
            deletes=effects.deletes,
        )

    report = _answer_lines(explain) if args.jsonl else explain(_Question(args.command))
    report.problems += problems
    return report


def _answer_lines(explain: Callable[[_Question], Explanation]) -> Printed:
    bad = 0
    for number, line in enumerate(_lines(), 1):
        if not line.strip():
            continue
        try:
            verdict = explain(msgspec.convert(json.loads(line.decode("utf-8-sig")), _Question))
            answer = {"irreversible": verdict.irreversible, "reason": verdict.reason}
        except (ValueError, RecursionError) as error:
            # Answers stay in step with the questions, and a reader that ignores `error` errs on the safe side.
            bad += 1
            reason = f"Line {number} cannot be read as a JSON object in UTF-8: {error}."
            answer = {"irreversible": True, "reason": reason, "error": "BAD_LINE"}
        print(json.dumps(answer), flush=True)
    report = Printed()
    if bad:
        report.add("BAD_LINE", f'{count(bad, "line")} could not be read. Give UTF-8 lines like {{"command": "ls"}}.')
    return report


def _lines() -> Iterable[bytes]:
    first = sys.stdin.buffer.readline()
    if first.startswith((BOM_UTF16_LE, BOM_UTF16_BE)):  # as Windows PowerShell saves a file
        return (first + sys.stdin.buffer.read()).decode("utf-16", "replace").encode().splitlines()
    return chain([first.removeprefix(BOM_UTF8)], sys.stdin.buffer)


def render(report: Explanation) -> Iterator[str]:
    yield f"{'irreversible' if report.irreversible else 'ordinary'}: {report.reason}"
    if report.culprit:
        yield f"  command  {report.culprit}"
    yield from (f"  writes   {path}" for path in report.writes)
    yield from (f"  deletes  {path}" for path in report.deletes)
