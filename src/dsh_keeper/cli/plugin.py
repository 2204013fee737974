"""`keeper plugin`."""

from __future__ import annotations

import sys
from argparse import Namespace
from collections.abc import Iterator

from dsh_keeper.cli.parsing import Parser
from dsh_keeper.cli.running import context
from dsh_keeper.history import remotes
from dsh_keeper.history.context import Context
from dsh_keeper.history.plugin_health import PluginHealth, health, read_launch
from dsh_keeper.places import dsh_home, keeper_dir
from dsh_keeper.reports import KeeperError, Report, explained
from dsh_keeper.wording import local_time

EXAMPLES = (
    "keeper plugin install",
    "keeper plugin install --store D:/vault --key-file ~/keeper.key",
    "keeper plugin status",
    "keeper plugin uninstall",
)


class PluginReport(Report):
    action: str
    home: str
    changed: bool = False
    plugin: PluginHealth | None = None
    store: str | None = None
    created_vault: bool = False
    remotes: list[str] | None = None


def configure(parser: Parser) -> None:
    for action in parser.actions(
        install="capture every conversation from now on, and guard the agent",
        status="show whether the plugin is installed and working",
        uninstall="take the plugin out of DSH; the vault stays",
    ):
        action.shared()


def run(args: Namespace) -> PluginReport:
    home = dsh_home(args.home)
    report = PluginReport(args.action, str(home))
    if args.action == "install":
        _install(args, report)
    elif args.action == "uninstall":
        from dsh_keeper.plugin.install import uninstall

        report.changed = uninstall(keeper_dir(), home)
    report.plugin = health(keeper_dir(), home)
    report.problems += report.plugin.problems
    return report


def render(report: PluginReport) -> Iterator[str]:
    plugin = report.plugin
    assert plugin
    if report.action == "install":
        yield f"{'Installed the plugin' if report.changed else 'The plugin is already installed'} in {report.home}."
        yield f"It captures into the {'new ' * report.created_vault}vault in {report.store}."
        if report.remotes:
            yield f"It syncs with {', '.join(report.remotes)}."
        else:
            yield "To keep a copy away from this machine, run `keeper sync REMOTE` once. The plugin does the rest."
        if report.changed:
            yield "Restart DSH if it is running. Then `/keeper status` in a conversation shows the plugin at work."
    elif report.changed:
        yield f"Removed the plugin from {report.home}. The vault, its key and the settings stay."
    elif not plugin.installed:
        yield f"The plugin is not installed in {report.home}."
    else:
        yield f"The plugin is installed in {report.home}."
        if plugin.last_seen:
            host = f" in DSH {plugin.host_version}" if plugin.host_version else ""
            yield f"Its hooks are {plugin.hooks}. It was last seen at {local_time(plugin.last_seen)}{host}."
        else:
            yield "DSH has not loaded it yet."
        if plugin.store:
            yield f"It captures into {plugin.store}."


def _install(args: Namespace, report: PluginReport) -> None:
    from dsh_keeper.plugin import install

    home = dsh_home(args.home)
    install.check(home)
    if (earlier := read_launch(home)) and not args.store:  # running it again must not start another vault
        args.store, args.key_file = earlier.store, args.key_file or earlier.key_file
    with context(args) as ctx:
        created = install.prepare_vault(ctx)
        report.problems += created.problems if created else ctx.notes
        report.store, report.created_vault = ctx.store.location, created is not None
        if not install.share_with_command_line(ctx):
            message = "Other commands use a different vault. Give them --store, or run `keeper config set store`."
            report.add("OTHER_VAULT", message, "note")
        store, key_file = ctx.store.location if args.store else "", str(ctx.key_file) if args.key_file else ""
        report.changed = install.install(ctx.keeper_dir, home, store, key_file)
        if ctx.ask and "json" not in args:
            try:
                _offer_safety(ctx, report)
            except (KeeperError, OSError) as error:
                report.problems.append(explained(error).problem("skip"))
        report.remotes = [remote.location for remote in remotes.remembered(ctx)]


def _offer_safety(ctx: Context, report: PluginReport) -> None:
    """The remote comes first: joining another machine's vault brings that vault's passphrase along."""
    from dsh_keeper.history import keys, sync
    from dsh_keeper.plugin.install import has_recovery

    question = "Keep a copy in a folder, s3://bucket/prefix or a WebDAV address (Enter to skip): "
    if not remotes.remembered(ctx) and (remote := _answer(question).strip("\"'")):
        report.problems += sync.sync(ctx, remote).problems
    question = "Set a recovery passphrase, which opens the vault if this machine's key is lost? [y/N] "
    if not has_recovery(ctx) and _answer(question).lower() in ("y", "yes"):
        keys.add_key(ctx)


def _answer(question: str) -> str:
    print(question, end="", file=sys.stderr, flush=True)
    return sys.stdin.readline().strip()
