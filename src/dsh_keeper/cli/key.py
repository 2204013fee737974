"""`keeper key`."""

from __future__ import annotations

from argparse import Namespace
from collections.abc import Iterator

from dsh_keeper.cli.parsing import Parser
from dsh_keeper.cli.running import context
from dsh_keeper.history import keys
from dsh_keeper.history.keys import KeysReport
from dsh_keeper.history.rotation import RotationReport, rotate
from dsh_keeper.places import absolute
from dsh_keeper.wording import local_time

EXAMPLES = ("keeper key list", "keeper key add --label paper", "keeper key remove 9c41", "keeper key rotate")


def configure(parser: Parser) -> None:
    actions = parser.actions(
        list="show the keys that open the vault",
        add="add a passphrase or a key file",
        passwd="change a passphrase",
        remove="remove a key, but never the last",
        rotate="seal everything under a new master key, and replace the copies",
    )
    _, add, passwd, remove, rotating = actions
    add.add_argument("--label", help="what to call it")
    passwd.add_argument("key", nargs="?", metavar="KEY", help="which one, if there are several")
    remove.add_argument("key", metavar="KEY", help="an id or label from `keeper key list`")
    for action in (add, rotating):
        text = "use this key file, generated if it is new, instead of a passphrase"
        action.add_argument("--new-key-file", type=absolute, metavar="FILE", help=text)
    for action in actions:
        action.shared()


def run(args: Namespace) -> KeysReport | RotationReport:
    with context(args) as ctx:
        if args.action == "add":
            return keys.add_key(ctx, label=args.label, key_file=args.new_key_file)
        if args.action == "passwd":
            return keys.change_passphrase(ctx, args.key)
        if args.action == "remove":
            return keys.remove_key(ctx, args.key)
        return rotate(ctx, args.new_key_file) if args.action == "rotate" else keys.list_keys(ctx)


def render(report: KeysReport | RotationReport) -> Iterator[str]:
    if isinstance(report, RotationReport):
        yield "Everything is sealed under a new master key. No earlier key opens it."
        yield from (f"Replaced the copy in {location}." for location in report.replaced_copies)
        return
    yield from (f"{verb} key {key}." for verb, key in (("Added", report.added), ("Removed", report.removed)) if key)
    for key in report.keys:
        yield f"{key.id}  {key.kind:<11}  {local_time(key.created_at)}  {key.label}{' (in use)' * key.in_use}"
