"""Whatever goes wrong in the plugin, the real host's turn goes on and the user is told."""

import json
import re
import sys

import pytest

from dsh_keeper.history.plugin_health import PACKAGE, launch_file, recorded_host
from rig.cli import codes
from rig.model import Reply, tool
from rig.plugin import Machine
from rig.waiting import until
from rig.web import Web

posix = pytest.mark.skipif(sys.platform == "win32", reason="uses a shell script or a resource limit")


def use_python(machine, path):
    launch = launch_file(machine.home)
    launch.write_text(json.dumps({**json.loads(launch.read_text(encoding="utf-8")), "python": str(path)}))


def use_script(machine, script):
    path = machine.scratch / "python"
    path.write_text(f"#!/bin/sh\n{script}\n")
    path.chmod(0o700)
    use_python(machine, path)


def work(machine):
    """A headless turn with a tool call, which must succeed. Returns the host's stderr."""
    result = machine.headless("Write a note.", tool("write", file_path="note.txt", content="kept"), Reply("Written."))
    assert result.stdout.strip() == "Written."
    assert (machine.cwd / "note.txt").read_text() == "kept"
    return result.stderr


def assert_shown(machine, code):
    for command in (["status"], ["doctor"], ["plugin", "status"]):
        assert code in codes(json.loads(machine.keeper(*command, "--json").out)), command


def test_a_missing_python_is_reported_until_the_plugin_is_installed_again(machine):
    use_python(machine, machine.scratch / "gone")
    assert re.search("keeper: .*gone.* cannot be started.*`keeper plugin install`", work(machine))
    assert_shown(machine, "PLUGIN_PYTHON_MISSING")
    assert machine.report("plugin", "status", exits=1)["plugin"]["hooks"] == "unavailable"
    assert machine.report("plugin", "install")["problems"] == []


@posix
def test_a_python_that_cannot_start_is_tried_ever_more_rarely_until_it_can(machine):
    starts, mended = machine.scratch / "starts", machine.scratch / "mended"
    note = f"{sys.executable} -Sc 'import time; print(time.time())' >> {starts}"
    use_script(machine, f'[ -e {mended} ] && exec {sys.executable} "$@"\n{note}; echo No module named x >&2; exit 1')
    with Web(machine) as web:
        web.create("chat")
        web.say("chat", "Said while it was down.")
        status = web.command("chat", "/keeper status")
        assert re.match("Hooks: unavailable.*No module named x", status["text"])
        assert_shown(machine, "PLUGIN_DIED")
        times = until(lambda: len(found := starts.read_text().split()) >= 5 and list(map(float, found)))
        assert times[3] - times[2] >= 1
        assert times[4] - times[3] >= 2
        mended.touch()
        until(lambda: machine.has_captured("Said while it was down."))
        assert web.output.count("keeper: ") == 1


def test_a_python_or_worker_that_dies_or_hangs_is_replaced(machine):
    with Web(machine) as web:
        web.create("chat")
        assert web.command("chat", "/keeper snapshot")["kind"] == "success"
        for worker in machine.python(web.process).children():
            worker.kill()
        web.say("chat", "After the worker died.")
        until(lambda: web.command("chat", "/keeper snapshot")["kind"] == "success")

        for harm, code in (("kill", "PLUGIN_DIED"), ("suspend", "PLUGIN_HUNG")):
            python = machine.python(web.process)
            getattr(python, harm)()
            web.say("chat", f"After the {harm}.", tool("write", file_path=f"{harm}.txt", content="kept"))
            assert (machine.cwd / f"{harm}.txt").exists()
            until(lambda: not python.is_running())  # noqa: B023
            until(lambda: "Hooks         attached" in web.command("chat", "/keeper status")["text"])
            assert re.search(f"recovered.*{code}", web.command("chat", "/keeper status")["text"])
            assert_shown(machine, code)
        until(lambda: machine.has_captured("After the suspend."))


def test_the_last_turn_is_captured_although_python_hangs_at_exit(tmp_path):
    with Machine(tmp_path, settings={"debounceMs": 3_600_000}) as machine:
        with machine.sdk() as dsh:
            dsh.say("chat", "The last turn.")
            machine.python(dsh.process).suspend()
        assert "stopped answering" in dsh.stderr
        until(lambda: machine.has_captured("The last turn."))


@posix
def test_a_python_that_hangs_while_starting_is_ended(machine):
    use_script(machine, "exec sleep 600")
    assert "stopped answering" in work(machine)
    assert_shown(machine, "PLUGIN_HUNG")


def test_an_unreachable_vault_is_reported_not_recreated_and_caught_up_with(machine, tmp_path):
    stick, drawer = tmp_path / "stick", tmp_path / "drawer"
    machine.report("plugin", "install", "--store", stick / "vault", "--key-file", tmp_path / "key")
    stick.rename(drawer)
    assert "keeper: capture failed: There is no vault" in work(machine)
    assert not stick.exists()
    assert_shown(machine, "NO_VAULT")
    with Web(machine) as web:
        web.create("chat")
        assert re.search(
            "(?s)^error: In the plugin.*NO_VAULT.*Hooks +attached", web.command("chat", "/keeper status")["text"]
        )
        drawer.rename(stick)
        until(lambda: machine.keeper("plugin", "status").code == 0)
    assert machine.report("search", "Written.", "--store", stick / "vault", "--key-file", tmp_path / "key")["hits"]


@posix
def test_a_disk_that_takes_no_more_is_reported_and_leaves_the_vault_sound(machine):
    use_script(machine, f'ulimit -f 2; exec {sys.executable} "$@"')  # room for a failure's record, not for a pack
    assert "keeper: capture failed: File too large" in work(machine)
    assert_shown(machine, "IO_ERROR")
    assert machine.report("verify")["ok"]


def test_a_host_that_ran_without_the_plugin_is_noticed_and_its_recorded_facts_go_stale(machine):
    broken_hook = machine.home / PACKAGE / "capture.js"
    broken_hook.write_text(broken_hook.read_text().replace("'sessionPersistence'", "'renamedByAnUpgrade'"))
    machine.headless("With a hook missing.")
    report = machine.report("plugin", "status", exits=1)
    assert (report["plugin"]["hooks"], report["plugin"]["missingHooks"]) == ("partial", ["capture"])
    assert codes(report) == {"PLUGIN_HOOKS_MISSING", "PLUGIN_UPGRADED"}
    assert "renamedByAnUpgrade" not in broken_hook.read_text()  # files that differ from the shipped ones are replaced
    assert not recorded_host(machine.keeper_dir, machine.home).stale

    (machine.home / PACKAGE / "index.js").write_text("import '@deepseek-ai/removed-by-an-upgrade'")
    work(machine)
    assert_shown(machine, "PLUGIN_NOT_LOADED")
    assert recorded_host(machine.keeper_dir, machine.home).stale


@pytest.mark.parametrize("slip", ["excludeProjects = ['{}'", "excludeProjects = '{}'"])
def test_a_slip_in_the_settings_does_not_let_an_excluded_project_in(machine, slip):
    (machine.keeper_dir / "settings.toml").write_text(slip.format(machine.cwd), encoding="utf-8")
    assert "keeper: capture failed: Capture and sync wait until the settings are corrected" in work(machine)
    assert not machine.has_captured("Written.")
    assert machine.keeper("plugin", "status").code == 1
