"""The argument parser, and the options that many commands share.

A command module has `EXAMPLES`, `configure(parser)`, `run(args) -> Report` and `render(report) -> Iterable[str]`.
"""

from __future__ import annotations

import argparse
from collections.abc import Callable
from typing import Any, NoReturn

from dsh_keeper.reports import UsageError

_SHARED = {
    "store": ("VAULT", "the vault (default: the one in keeper's folder)"),
    "home": ("DIR", "the DSH home (default: $DSH_HOME, else ~/.dsh)"),
    "key-file": ("FILE", "a file that holds the key or passphrase"),
}


class Parser(argparse.ArgumentParser):
    def __init__(self, **options: Any) -> None:
        super().__init__(allow_abbrev=False, formatter_class=argparse.RawDescriptionHelpFormatter, **options)
        self.add_argument("--json", action="store_true", default=argparse.SUPPRESS, help="print one JSON object")

    def error(self, message: str) -> NoReturn:
        raise UsageError("USAGE", f"{message[:1].upper()}{message[1:]}. See `{self.prog} --help`.")

    def shared(self, *names: str) -> None:
        """Add `--store`, `--home` and `--key-file`, or just those named."""
        for name in names or _SHARED:
            self.add_argument(f"--{name}", metavar=_SHARED[name][0], help=_SHARED[name][1])

    def flag(self, *names: str, help: str) -> None:
        self.add_argument(*names, action="store_true", help=help)

    def repeated(self, name: str, metavar: str, help: str) -> None:
        self.add_argument(name, action="append", default=[], metavar=metavar, help=f"{help} (repeatable)")

    def actions(self, **summaries: str) -> list[Parser]:
        """Add subcommands, of which the one chosen arrives as `args.action`."""
        group = self.add_subparsers(dest="action", required=True, metavar="ACTION")
        return [group.add_parser(name, help=text, description=text) for name, text in summaries.items()]


def whole_number(low: int, high: int) -> Callable[[str], int]:
    def parse(text: str) -> int:
        if not text.isdecimal() or len(text) > 20 or not low <= int(text) <= high:
            raise argparse.ArgumentTypeError(f"expected a whole number from {low} to {high}")
        return int(text)

    return parse
