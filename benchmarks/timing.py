"""Timing whole processes, interleaved, and printing the results as Markdown."""

import os
import random
import subprocess
import sys
import time
from collections.abc import Callable
from statistics import median
from typing import NamedTuple


class Contender(NamedTuple):
    """`commands` run one after another and are timed together. `prepare` is not timed."""

    commands: list[list]
    prepare: Callable[[], object] = lambda: None
    env: dict = {}  # noqa: RUF012 - never changed
    cwd: object = None


class Result(NamedTuple):
    seconds: float
    peak_mib: float


def run(command, env=None, cwd=None):
    """Returns the peak resident memory in MiB. Any exit code but 0 ends the benchmark."""
    arguments = [str(argument) for argument in command]
    streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE}
    with subprocess.Popen(
        arguments, env=os.environ | {k: str(v) for k, v in (env or {}).items()}, cwd=cwd, **streams
    ) as p:
        errors = p.stderr.read()
        _, status, usage = os.wait4(p.pid, 0)
        p.returncode = os.waitstatus_to_exitcode(status)
    if p.returncode:
        sys.exit(f"{' '.join(arguments)} ended with {p.returncode}:\n{errors.decode()}")
    return usage.ru_maxrss / (1 << 20 if sys.platform == "darwin" else 1 << 10)


def compare(
    contenders: dict[str, Contender], runs: int, each_round: Callable[[], object] = lambda: None
) -> dict[str, Result]:
    """The median time and the highest peak of each. They take turns, in an order that changes."""
    samples = {name: [] for name in contenders}
    for number in range(runs):
        each_round()
        for name, contender in random.Random(number).sample(list(contenders.items()), len(contenders)):
            contender.prepare()
            os.sync()  # nobody pays for what the one before left unflushed
            start = time.perf_counter()
            peak = max(run(command, contender.env, contender.cwd) for command in contender.commands)
            samples[name].append(Result(time.perf_counter() - start, peak))
    return {n: Result(median(r.seconds for r in rs), max(r.peak_mib for r in rs)) for n, rs in samples.items()}


def row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def table(title, *columns):
    print(f"\n### {title}\n")
    row(*columns)
    print("|---" * len(columns) + "|")
