"""`keeper config`."""

from __future__ import annotations

import json
from argparse import Namespace
from collections.abc import Iterator
from typing import Any

import msgspec

from dsh_keeper.cli.parsing import Parser
from dsh_keeper.places import absolute, keeper_dir
from dsh_keeper.reports import Report, UsageError
from dsh_keeper.settings import file
from dsh_keeper.storage.store import open_store

EXAMPLES = (
    "keeper config list",
    "keeper config set onSecret quarantine",
    "keeper config set excludeProjects ~/clients ~/scratch",
    "keeper config unset guard.enabled",
)


class ConfigReport(Report):
    file: str
    settings: dict[str, Any]


def configure(parser: Parser) -> None:
    _, get, put, unset = parser.actions(
        list="show every setting", get="show one setting", set="change a setting", unset="return to the default"
    )
    for action in (get, put, unset):
        action.add_argument("key", metavar="KEY")
    put.add_argument("values", nargs="+", metavar="VALUE", help="several for a list, or [] for an empty one")


def run(args: Namespace) -> ConfigReport:
    folder = keeper_dir()
    if args.action in ("set", "unset"):
        file.update(folder, {args.key: _typed(args.key, args.values) if args.action == "set" else None})
    settings, problems = file.load(folder)
    values = file.flatten(settings)
    if args.action == "get":
        file.default_of(args.key)
    if args.action != "list":
        values = {key: value for key, value in values.items() if key == args.key}
    return ConfigReport(str(file.settings_path(folder)), values, problems=problems)


def render(report: ConfigReport) -> Iterator[str]:
    for key, value in report.settings.items():
        yield f"{key} = {json.dumps(value, ensure_ascii=False)}"


def _typed(key: str, words: list[str]) -> Any:
    default = file.default_of(key)
    is_list = isinstance(default, list | tuple)
    if len(words) > 1 and not is_list:
        raise UsageError("USAGE", f"{key} takes one value. Put quotes around a value that has spaces.")
    try:
        if is_list:
            is_json = len(words) == 1 and words[0].startswith(('["', "[]"))
            listed = msgspec.json.decode(words[0], type=list[str]) if is_json else words
            return [_placed(key, word) for word in listed]
        return msgspec.convert(_placed(key, words[0]), type(default), strict=False)
    except msgspec.DecodeError as error:
        raise UsageError("BAD_SETTING", f"Bad value for {key}: {error}.") from None


def _placed(key: str, word: str) -> str:
    if key == "store" and word:
        return open_store(word).location  # refuses an address that holds credentials
    return str(absolute(word)) if key in file.PATH_KEYS and file.is_relative(word) else word
