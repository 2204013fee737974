"""Builds a job's context from the command line, with a terminal's prompts and progress bars."""

from __future__ import annotations

import sys
from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager

from dsh_keeper.history.context import Advance, Context, no_progress
from dsh_keeper.reports import UsageError
from dsh_keeper.wording import inert

_LONG_WORK_BYTES = 16 << 20


def context(args: Namespace) -> Context:
    """Use it in a `with` block."""
    return Context(
        store=getattr(args, "store", None),
        home=getattr(args, "home", None),
        key_file=getattr(args, "key_file", None),
        ask=_ask if sys.stdin and sys.stdin.isatty() and sys.stderr.isatty() else None,
        progress=_progress if sys.stderr.isatty() else no_progress,
    )


def _ask(prompt: str) -> str:
    from getpass import getpass

    try:
        return getpass(inert(prompt))
    except EOFError:
        raise UsageError("NO_KEY", "No passphrase was typed. Run the command again.") from None


@contextmanager
def _progress(label: str, total: int) -> Iterator[Advance]:
    if total < _LONG_WORK_BYTES:
        yield lambda _: None
        return
    from tqdm import tqdm

    with tqdm(desc=label, total=total, unit="B", unit_scale=True, unit_divisor=1024, leave=False, delay=0.2) as bar:
        yield bar.update
