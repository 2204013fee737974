"""`keeper plugin`."""

from __future__ import annotations

from argparse import Namespace
from collections.abc import Iterator

from dsh_keeper.cli.parsing import Parser
from dsh_keeper.history.plugin_health import PluginHealth, health
from dsh_keeper.places import dsh_home, keeper_dir
from dsh_keeper.reports import Report

EXAMPLES = ("keeper plugin install", "keeper plugin status", "keeper plugin uninstall")


class PluginReport(Report):
    action: str
    home: str
    changed: bool
    plugin: PluginHealth


def configure(parser: Parser) -> None:
    for action in parser.actions(
        install="capture every conversation from now on, and guard the agent",
        status="show whether the plugin is installed and working",
        uninstall="take the plugin out of DSH; the vault stays",
    ):
        action.shared()


def run(args: Namespace) -> PluginReport:
    from dsh_keeper.plugin import install

    folder, home, changed = keeper_dir(), dsh_home(args.home), False
    if args.action == "install":
        install.check(home)
        changed = install.install(folder, home)
    elif args.action == "uninstall":
        changed = install.uninstall(folder, home)
    found = health(folder, home)
    return PluginReport(args.action, str(home), changed, found, problems=found.problems)


def render(report: PluginReport) -> Iterator[str]:
    yield f"The plugin is {'' if report.plugin.installed else 'not '}installed in {report.home}."
