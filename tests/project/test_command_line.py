"""The conventions of every command, and that the manual covers them all."""

import argparse
import json
import re
import shlex
from importlib import import_module
from pathlib import Path

import pytest

from dsh_keeper import places
from dsh_keeper.cli.commands import COMMANDS
from dsh_keeper.cli.parsing import Parser
from dsh_keeper.settings.file import Settings, flatten
from rig.cli import codes, keeper, report
from rig.logs import Log

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]
COMMON = {"-h", "--help", "--json", "--store", "--home", "--key-file"}


def text(page):
    return page.read_text(encoding="utf-8")


def parser_of(name):
    parser = Parser(prog=f"keeper {name}")
    import_module(f"dsh_keeper.cli.{COMMANDS[name][0]}").configure(parser)
    return parser


def leaves(parser):
    groups = [action for action in parser._actions if isinstance(action, argparse._SubParsersAction)]
    return list(groups[0].choices.values()) if groups else [parser]


def parses(line):
    name, *rest = shlex.split(re.split(r" [<>|] | #", line)[0])[1:] or ["status"]
    return "--help" in (name, *rest) or parser_of(name).parse_args(rest) is not None


@pytest.mark.parametrize("name", COMMANDS)
def test_each_command_and_option_is_in_the_manual(name):
    manual = text(ROOT / "docs/commands.md")
    tables = {"snapshot": "### snapshot", **dict.fromkeys(("restore", "sync", "import"), "### Restoring")}
    table = manual.partition(tables[name])[2].partition("\n#")[0] if name in tables else ""
    for parser in leaves(parser_of(name)):
        (row,) = (line for line in manual.splitlines() if re.match(rf"\| [^|]*`{parser.prog}[` ]", line))
        options = {option for action in parser._actions for option in action.option_strings} - COMMON
        assert options <= set(re.findall(r"--[a-z-]+", row + table))


@pytest.mark.parametrize("name", COMMANDS)
def test_help_needs_no_vault_and_its_examples_parse(name, tmp_path, capsys):
    from dsh_keeper.cli.main import main

    with pytest.raises(SystemExit, match="0"):
        main([name, "--help"])
    examples = capsys.readouterr().out.partition("examples:\n")[2].splitlines()
    assert examples
    assert all(parses(line[line.index("keeper") :]) for line in examples)
    assert not (tmp_path / "keeper").exists()


def test_each_setting_is_in_the_manual():
    history, guard = text(ROOT / "docs/plugin.md"), text(ROOT / "docs/guard.md")
    for key in flatten(Settings()):
        page, name = (guard, key.removeprefix("guard.")) if key.startswith("guard.") else (history, key)
        assert f"`{name}`" in page or f"`{key}`" in page, key


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_manuals_commands_parse_and_its_links_lead_somewhere(page):
    for block in re.findall(r"```sh\n(.*?)```", text(page), re.DOTALL):
        assert all(parses(line.strip()) for line in block.splitlines() if line.strip().startswith("keeper "))
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", text(page)):
        target = page.parent / path if path else page
        assert target.exists(), path
        headings = re.findall(r"^#+ (.*)", text(target), re.MULTILINE) if anchor else []
        assert not anchor or anchor in [re.sub(r"[^\w -]", "", one).lower().replace(" ", "-") for one in headings]


@pytest.mark.parametrize(
    ("arguments", "code"),
    [(["snapshot", "--fast"], "USAGE"), (["snapshot", "--dry"], "USAGE"), (["snapshop"], "USAGE"), ([], "NO_VAULT")],
)
def test_a_mistake_exits_with_2_and_one_json_object(arguments, code):
    answer = report(*arguments, exits=2)
    assert (answer["ok"], codes(answer)) == (False, {code})
    assert keeper(*arguments).err.startswith("keeper: error: ")


def test_the_demo_compares_the_bytes_and_leaves_nothing(tmp_path):
    assert json.loads(keeper("demo", "--json").out)["ok"]
    assert [path.name for path in tmp_path.iterdir()] == ["user"]


def test_names_from_a_log_cannot_drive_the_terminal(a):
    Log("s\x1b[2J", f"{a.project}\x1b]0;x\x07").say("title \x1b[31m\x9b").write(a.home)
    results = [a.keeper("snapshot"), a.keeper("inventory"), a.keeper("forget", "title")]
    a.wipe()
    shown = "".join(result.out + result.err for result in [*results, a.keeper("restore")])
    assert "\\x1b" in shown
    assert not re.search("[\x1b\x07\x9b]", shown)


@pytest.mark.parametrize(("plain", "long"), [(r"C:\a", r"\\?\C:\a"), (r"\\nas\share\a", r"\\?\UNC\nas\share\a")])
def test_long_windows_paths_are_spelt_both_ways(plain, long):
    assert (places.extended(plain), places.extended(long), places.unextended(long)) == (long, long, plain)
