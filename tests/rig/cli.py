"""Running `keeper` inside the test process."""

import io
import json
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import dataclass

from dsh_keeper.cli.main import main


@dataclass
class Result:
    code: int
    out: str
    err: str


def keeper(*arguments):
    out, err = io.TextIOWrapper(io.BytesIO(), encoding="utf-8", newline=""), io.StringIO()
    with redirect_stdout(out), redirect_stderr(err):
        code = main([str(argument) for argument in arguments])
    out.flush()
    return Result(code, out.buffer.getvalue().decode(errors="surrogateescape"), err.getvalue())


def report(*arguments, exits=0):
    """The JSON report of a command that must end with this exit code."""
    result = keeper(*arguments, "--json")
    assert result.code == exits, result.out
    return json.loads(result.out)


def codes(report):
    return {problem["code"] for problem in report["problems"]}
