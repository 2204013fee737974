"""`keeper extract`."""

from __future__ import annotations

import os
import sys
from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path

from dsh_keeper.cli.main import Printed
from dsh_keeper.cli.parsing import Parser, whole_number
from dsh_keeper.cli.running import context
from dsh_keeper.dsh import layout
from dsh_keeper.history.context import Context
from dsh_keeper.history.extract import Options, open_transcript, raw_log, read_transcript
from dsh_keeper.places import absolute
from dsh_keeper.reports import Problem, Report, UsageError
from dsh_keeper.storage import disk
from dsh_keeper.text.transcript import as_json_lines, as_markdown
from dsh_keeper.wording import size

EXAMPLES = (
    'keeper extract "Fix the login page"',
    "keeper extract session-4971 --out chat.html",
    "keeper extract session-4971 --branch 3fa9 --no-reasoning",
    "keeper extract session-4971 --raw --out session.v4.jsonl.zstd",
)
_FORMS = {".md": "markdown", ".txt": "markdown", ".jsonl": "jsonl", ".html": "html"}
_MARKDOWN_TOOL_CHARS = 2000


class ExtractReport(Report):
    out: str
    bytes: int


def configure(parser: Parser) -> None:
    parser.shared()
    parser.add_argument("name", nargs="?", metavar="SESSION", help="an id, the start of one, or a title")
    parser.add_argument("--session", metavar="SESSION", help="the same, as an option")
    parser.add_argument("--branch", default="", help="an archived branch, as `keeper inventory` names it")
    parser.add_argument("--out", metavar="FILE", help="write to this .md, .jsonl or .html file")
    parser.flag("--force", help="replace that file if it exists")
    parser.flag("--jsonl", help="one JSON object on each line")
    parser.flag("--raw", help="the exact log file, unmasked; with --jsonl or a .jsonl file, its decompressed lines")
    parser.flag("--no-reasoning", help="leave out the model's reasoning")
    parser.add_argument(
        "--max-tool-chars",
        type=whole_number(0, 2**53),
        metavar="N",
        help=f"cut longer tool calls and results; 0 cuts none (default: {_MARKDOWN_TOOL_CHARS} in Markdown, else 0)",
    )
    parser.flag("--show-secrets", help="do not mask secrets")


def run(args: Namespace) -> Report:
    if (args.name is None) == (args.session is None):
        raise UsageError(
            "USAGE", "Name one conversation, as in `keeper extract SESSION`. `keeper inventory` lists them."
        )
    session, out = args.name or args.session or "", absolute(args.out) if args.out else None
    form = _form(args, out)
    tool_chars = _MARKDOWN_TOOL_CHARS * (form == "markdown") if args.max_tool_chars is None else args.max_tool_chars
    options = Options(args.branch, not args.no_reasoning, tool_chars, args.show_secrets)
    with context(args) as ctx:
        if out:
            _check_target(ctx, out, force=args.force)
        if form == "report":
            return read_transcript(ctx, session, options)
        if args.raw:
            parts, problems = raw_log(ctx, session, args.branch, decoded=form == "jsonl")
        else:
            parts, problems = _rendered(ctx, session, options, form)
        if out:
            disk.save_stream(out, parts)
            return ExtractReport(str(out), out.stat().st_size, problems=problems)
        sys.stdout.buffer.writelines(parts)
        return Printed(problems=problems)


def render(report: Report) -> Iterator[str]:
    if isinstance(report, ExtractReport):
        yield f"Wrote {report.out} ({size(report.bytes)})."


def _form(args: Namespace, out: Path | None) -> str:
    if out is None:
        if "json" in args and (args.raw or args.jsonl):
            raise UsageError("USAGE", "--json prints one report. Add --out for the log or the lines, or drop --json.")
        if args.raw and sys.stdout.isatty():
            raise UsageError("USAGE", "A raw log could drive the terminal. Give --out, or pipe it to a program.")
        return "report" if "json" in args else "jsonl" if args.jsonl else "markdown"
    form = _FORMS.get(out.suffix.lower())
    if form in ("markdown", "html") and (args.jsonl or args.raw):
        raise UsageError("USAGE", f"--jsonl and --raw do not go with a {out.suffix} file. Name a .jsonl or .zstd file.")
    if not (form or args.jsonl or args.raw):
        raise UsageError("USAGE", f"The name {out.name} does not say what to write. End it in .md, .jsonl or .html.")
    return "jsonl" if args.jsonl else form or "log"


def _check_target(ctx: Context, out: Path, *, force: bool) -> None:
    is_in_vault = ctx.store.path and Path(os.path.realpath(out)).is_relative_to(os.path.realpath(ctx.store.path))
    if is_in_vault or layout.is_among_sessions(ctx.home, out):
        raise UsageError(
            "BAD_OUT", f"{out} is among DSH's logs or in the vault, where it does harm. Write it elsewhere."
        )
    if out.exists() and not out.is_file():
        raise UsageError("BAD_OUT", f"{out} is not a file. Give --out the name of one.")
    if os.path.lexists(out) and not force:
        raise UsageError("OUT_EXISTS", f"{out} exists. Choose another name, or replace it with --force.")


def _rendered(ctx: Context, session: str, options: Options, form: str) -> tuple[Iterator[bytes], list[Problem]]:
    transcript = open_transcript(ctx, session, options)
    if form == "html":
        from dsh_keeper.text.page import as_page

        texts = as_page(transcript)
    else:
        texts = as_json_lines(transcript) if form == "jsonl" else as_markdown(transcript)
    return map(str.encode, texts), transcript.problems
