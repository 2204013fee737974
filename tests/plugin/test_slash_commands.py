"""`/keeper` in the real host's web profile."""

import re
import shutil

import pytest

from dsh_keeper.dsh import frames, layout
from rig.model import Reply
from rig.plugin import Machine
from rig.waiting import until
from rig.web import Web

TOKEN = "ghp_" + "aB3dE5fG7h" * 3 + "Jk9LmN"


@pytest.fixture(scope="module")
def web(tmp_path_factory):
    settings = {"debounceMs": 3_600_000}
    with Machine(tmp_path_factory.mktemp("slash"), settings=settings) as machine, Web(machine) as running:
        running.create("chat")
        running.say("chat", f"The pelican's token is {TOKEN}", Reply("Rotate it."))
        assert "Captured 1 conversation" in keeper(running, "snapshot")
        yield running


def keeper(web, line, kind="success"):
    result = web.command("chat", f"/keeper {line}")
    assert result["kind"] == kind, result["text"]
    return result["text"]


def test_the_hint_and_help_name_every_command(web):
    [command] = (each for each in web.rpc("commands/list", agentId="chat") if each["name"] == "keeper")
    text = keeper(web, "help")
    assert set(command["input"]["hint"].split(" | ")) == set(re.findall(r"^/keeper (.+?):", text, re.MULTILINE))
    assert re.search("forget.*stay on the command line", text)


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("", r"Hooks +attached"),
        ("status", r"window of 30 s"),
        (" STATUS ", r"Secrets +captured and flagged; flagged: chat"),
        ("verify", r"is sound"),
        ("compact", r"Gathered \d+ packs"),
        ("attachments", r"Captured 0 attachments"),
        ("init", r"is ready\.\nNever type a passphrase"),
        ("search pelican's token", r"«pelican's token» is \[masked github-token\]"),
    ],
)
def test_a_command_answers_with_its_report(web, line, expected):
    assert re.search(expected, keeper(web, line))


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("forget chat", "no such command"),
        ("init hunter2-hunter2", "takes nothing"),
        ("hunter2-hunter2", "no such command"),
        ("search", "Say what to look for"),
        ("sync", "keeper sync REMOTE"),
    ],
)
def test_a_mistake_gets_the_next_step(web, line, expected):
    assert expected in keeper(web, line, "error")


def test_no_key_secret_or_typed_passphrase_reaches_the_log(web):
    for line in ("status", "init", "init hunter2-hunter2", "hunter2-hunter2", "search pelican", "verify", "snapshot"):
        web.command("chat", f"/keeper {line}")
    [log], [key] = layout.find_logs(web.host.home), (web.host.keeper_dir / "keys").iterdir()
    with frames.FileSource(log.path) as source:
        lines = b"".join(bytes(block) for block in frames.decode(frames.chunks(source), True)).decode().splitlines()
    commands = "\n".join(line for line in lines if line.startswith('{"type":"command/'))
    assert "pelican" in commands
    for secret in (TOKEN[:12], "hunter2", key.read_text().strip()):
        assert secret not in commands


def test_a_bad_setting_is_reported_with_its_key_and_stops_nothing(web):
    path = web.host.keeper_dir / "settings.toml"
    before = path.read_text()
    path.write_text(f'{before}\nsnapshotMinIntervalMs = "soon"\n')
    web.say("chat", "Go on.")
    assert re.search("window of 30 s.*", text := keeper(web, "status"))
    assert "Bad value for snapshotMinIntervalMs" in text
    until(lambda: "keeper: Bad value for snapshotMinIntervalMs" in web.output)
    path.write_text(before)


def test_verify_sees_damage_to_a_pack_that_the_plugin_has_already_read(web):
    vault = web.host.keeper_dir / "vault"
    keeper(web, "compact")
    keeper(web, "verify")
    pack = max((path for path in vault.rglob("*") if path.is_file()), key=lambda path: path.stat().st_size)
    content = bytearray(pack.read_bytes())
    content[len(content) // 3] ^= 1
    pack.chmod(0o600)
    pack.write_bytes(content)
    assert "error:" in keeper(web, "verify", "error")
    shutil.rmtree(vault)
    assert "NO_VAULT" in keeper(web, "status", "error")
    assert "Created a vault" in keeper(web, "init")
    until(lambda: web.host.has_captured("pelican"))
