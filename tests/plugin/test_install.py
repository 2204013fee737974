"""`keeper plugin install`, `uninstall` and `status`, with no host running."""

import json
import os
import shutil
import subprocess
import sys

import pytest

from dsh_keeper.history.plugin_health import PACKAGE, read_launch
from rig.cli import codes, keeper, report
from rig.device import PASSPHRASE
from rig.logs import files_of


@pytest.fixture
def home(tmp_path):
    return tmp_path / "dsh"


def test_installing_creates_the_vault_and_a_second_time_changes_nothing(tmp_path, home):
    assert not report("plugin", "status")["plugin"]["installed"]
    first = report("plugin", "install")
    assert (first["changed"], first["createdVault"], first["plugin"]["installed"]) == (True, True, True)
    before = files_of(home), files_of(tmp_path / "keeper" / "vault")
    second = report("plugin", "install")
    assert (second["changed"], second["createdVault"]) == (False, False)
    assert (files_of(home), files_of(tmp_path / "keeper" / "vault")) == before
    assert "DSH has not loaded it yet" in keeper("plugin", "status").out


def test_uninstalling_leaves_nothing_in_the_home_and_keeps_the_vault(home):
    report("plugin", "install")
    assert [report("plugin", "uninstall")["changed"] for _ in range(2)] == [True, False]
    assert not files_of(home)
    assert report("status")["problems"] == []


def test_a_vault_with_only_a_passphrase_gets_a_key_for_this_machine(tmp_path, monkeypatch):
    with monkeypatch.context() as typed:
        typed.setenv("KEEPER_PASSPHRASE", PASSPHRASE)
        report("init")
    assert codes(report("plugin", "install", exits=2)) == {"NO_KEY"}
    assert not (tmp_path / "dsh").exists()
    with monkeypatch.context() as typed:
        typed.setenv("KEEPER_PASSPHRASE", PASSPHRASE)
        report("plugin", "install")
    assert report("verify")["ok"]
    assert not [path for path in tmp_path.rglob("*") if path.is_file() and PASSPHRASE.encode() in path.read_bytes()]


def test_a_new_passphrase_in_the_environment_becomes_the_recovery_passphrase_once(monkeypatch):
    monkeypatch.setenv("KEEPER_NEW_PASSPHRASE", PASSPHRASE)
    for _ in range(2):
        report("plugin", "install")
    assert [key["kind"] for key in report("key", "list")["keys"]] == ["machine key", "passphrase"]


def test_chosen_paths_are_recorded_whole_kept_and_shared_with_the_other_commands(tmp_path, home, monkeypatch):
    monkeypatch.chdir(tmp_path)
    report("plugin", "install", "--store", "my vault", "--key-file", "my.key")
    monkeypatch.chdir(home)
    assert not report("plugin", "install")["changed"]
    launch = read_launch(home)
    assert (launch.store, launch.key_file) == (str(tmp_path / "my vault"), str(tmp_path / "my.key"))
    assert report("status")["store"] == launch.store


def test_a_second_vault_does_not_take_over_the_other_commands(tmp_path):
    usual = report("init")["store"]
    installed = report("plugin", "install", "--store", tmp_path / "second", "--key-file", tmp_path / "key")
    assert "OTHER_VAULT" in codes(installed)
    status = report("status")
    assert (status["store"], codes(status)) == (usual, {"OTHER_VAULT"})


def test_a_wiped_home_is_noticed(home):
    report("plugin", "install")
    shutil.rmtree(home)
    assert "PLUGIN_GONE" in codes(report("status"))


def test_installing_replaces_the_adapter_of_an_earlier_version(home):
    report("plugin", "install")
    shipped = files_of(home)
    (home / PACKAGE / "bridge.js").write_text("// older")
    (home / PACKAGE / "dropped.js").write_text("// older")
    assert report("plugin", "install")["changed"]
    assert files_of(home) == shipped


def test_a_broken_patch_file_stops_the_installation_before_anything_is_created(tmp_path, home):
    home.mkdir()
    (home / "cordis.patch.yml").write_text("- [")
    assert codes(report("plugin", "install", exits=1)) == {"BAD_PATCH_FILE"}
    assert os.listdir(home) == ["cordis.patch.yml"]
    assert not (tmp_path / "keeper").exists()


@pytest.mark.parametrize("prefix", ["cache/archive-v0/abc", "temp/venv"])
def test_an_environment_that_will_vanish_is_refused(tmp_path, home, monkeypatch, prefix):
    (tmp_path / prefix).mkdir(parents=True)
    (tmp_path / "cache").mkdir(exist_ok=True)
    (tmp_path / "cache" / "CACHEDIR.TAG").touch()
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path / "temp"))
    monkeypatch.setattr(sys, "prefix", str(tmp_path / prefix))
    [problem] = report("plugin", "install", exits=2)["problems"]
    assert problem["code"] == "THROWAWAY_ENVIRONMENT"
    assert "uv tool install" in problem["message"]
    assert not home.exists()


@pytest.mark.skipif(sys.platform == "win32", reason="needs a pseudo-terminal")
@pytest.mark.parametrize("with_remote", [True, False])
def test_a_terminal_is_offered_a_remote_and_a_recovery_passphrase(tmp_path, with_remote):
    offers = [("Enter to skip", tmp_path / "remote")] if with_remote else [("Enter to skip", ""), ("[y/N]", "y")]
    ours, theirs = os.openpty()
    command = [sys.executable, "-m", "dsh_keeper", "plugin", "install"]
    with subprocess.Popen(command, stdin=theirs, stdout=theirs, stderr=theirs, start_new_session=True) as process:
        os.close(theirs)
        screen = ""
        for prompt, answer in [*offers, ("assphrase", PASSPHRASE), ("again", PASSPHRASE), ("Restart DSH", "")]:
            seen = len(screen)
            while prompt not in screen[seen:]:
                screen += os.read(ours, 4096).decode()
            os.write(ours, f"{answer}\n".encode())
    os.close(ours)
    assert (process.returncode, PASSPHRASE in screen) == (0, False)
    status = json.loads(keeper("status", "--json").out)
    assert (status["hasRecovery"], len(status["remotes"])) == (True, with_remote)
