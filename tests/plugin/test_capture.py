"""Automatic capture, on the real host."""

import re

import psutil
import pytest

from dsh_keeper.dsh import events, frames, layout
from dsh_keeper.history.plugin_health import recorded_host
from rig.host import Host, png
from rig.model import Reply, tool
from rig.plugin import Machine
from rig.waiting import until
from rig.web import Web

NEVER = {"debounceMs": 3_600_000, "snapshotMinIntervalMs": 3_600_000}


def logs(home):
    return {(log.project, log.folder): open(log.path, "rb").read() for log in layout.find_logs(home)}


def restored(machine, home):
    machine.report("restore", "--home", home)
    return logs(home)


@pytest.fixture(scope="module")
def used(tmp_path_factory):
    """A machine on which each profile has run to its exit. No timer can have made the captures."""
    folder = tmp_path_factory.mktemp("used")
    with Machine(folder / "机器 one", settings=NEVER, env={"KEEPER_DIR": str(folder / "decoy")}) as machine:
        at_exit = {}

        def look(profile):
            at_exit[profile] = logs(machine.home), restored(machine, folder / profile)

        with machine.sdk() as dsh:
            dsh.say("sdk", "What colour is this?", Reply("Red."), image=png(200, 0, 0))
            child = machine.model.on("Count the lines.", Reply("Two."))
            dsh.say("sdk", "Delegate it.", tool("subagent", description="Count", prompt=child), Reply("Delegated."))
        look("sdk")
        machine.complaints = dsh.stderr + machine.headless("One task.", Reply("Done.")).stderr
        look("headless")
        with Web(machine) as web:
            web.create("web")
            web.say("web", "Hello.", Reply("Hi."))
            web.send("web", "Think for ever.", Reply("Let me see", hang=True))
            until(machine.model.hanging.is_set)
        look("web")
        machine.at_exit = at_exit
        yield machine


@pytest.mark.parametrize(("profile", "sessions"), [("sdk", 2), ("headless", 3), ("web", 4)])
def test_every_byte_is_in_the_vault_as_soon_as_the_host_has_exited(used, profile, sessions):
    written, from_vault = used.at_exit[profile]
    assert len(written) == sessions
    assert from_vault == written


def test_a_healthy_plugin_says_nothing_and_takes_no_path_from_the_hosts_environment(used):
    assert "keeper" not in used.complaints
    assert not (used.keeper_dir.parents[1] / "decoy").exists()
    status = used.report("status")
    assert (status["plugin"]["hooks"], status["problems"]) == ("attached", [])
    assert status["totals"]["attachments"] == 1


def test_the_hosts_facts_are_recorded_and_cover_every_event_in_its_logs(used):
    facts = recorded_host(used.keeper_dir, used.home)
    assert (facts.version, facts.log_format, facts.stale) == ("0.2.1-rc.2", 4, False)
    for log in layout.find_logs(used.home):
        with frames.FileSource(log.path) as source:
            _, *body = events.read(frames.chunks(source), True)
        assert {event["type"] for event in body} <= set(facts.event_types)
    assert not [name for name in facts.event_types if "keeper" in name]


def test_after_uninstalling_the_host_opens_every_conversation_and_the_vault_stays(used):
    sessions = [row for (_, row) in logs(used.home) if re.match("sdk|web|session-", row)]
    assert used.report("plugin", "uninstall")["changed"]
    with used.sdk() as dsh:
        for session in sessions:
            dsh.resume(session)
            dsh.say(session, "Still there?")
        assert used.python(dsh.process) is None
    assert (len(sessions), dsh.stderr) == (3, "")
    assert used.has_captured("Delegated.")
    assert not used.has_captured("Still there?")


def test_two_hosts_share_a_home_catch_up_at_start_and_lose_nothing_to_a_kill(tmp_path):
    with Host(tmp_path / "dsh", tmp_path / "project") as plain:
        plain.headless("From before the plugin.")
    with Machine(tmp_path, settings=NEVER) as machine, machine.sdk() as first, machine.sdk() as second:
        until(lambda: machine.has_captured("From before the plugin."))
        first.say("first", "Killed soon.", Reply("Last words."))
        second.say("second", "Ended in peace.")
        log = next(log for log in layout.find_logs(machine.home) if log.folder == "first")
        until(lambda: b"turn/end" in b"".join(frames.decode([logs(machine.home)[log.project, "first"]], True)))
        python = machine.python(first.process)
        family = [python, *python.children()]
        first.kill()
        until(lambda: not any(each.is_running() and each.status() != psutil.STATUS_ZOMBIE for each in family))
        assert machine.has_captured("Last words.")
        second.say("second", "One more.")
        second.harness.close()
        assert restored(machine, tmp_path / "restored") == logs(machine.home)
        assert machine.report("verify")["ok"]


def test_captures_wait_for_the_window_and_follow_the_settings_without_a_restart(tmp_path):
    settings = {"debounceMs": 0, "snapshotMinIntervalMs": 3_600_000}
    with Machine(tmp_path, settings=settings) as machine, machine.sdk() as dsh:

        def captures():
            return machine.report("status")["compaction"]["packs"] - 1

        dsh.say("talk", "First turn.")
        until(captures)
        for number in range(3):
            dsh.say("talk", f"Turn {number} in the window.")
        assert captures() == 1

        machine.configure({"snapshotMinIntervalMs": 1000})  # the window opens, and no further event is needed
        until(lambda: machine.has_captured("Turn 2 in the window."))

        machine.configure({"capture": False})
        dsh.say("talk", "While switched off.")
        dsh.say("talk", "Long enough for a capture.", tool("bash", command="sleep 1.5", description="Wait"))
        assert not machine.has_captured("While switched off.")
        machine.configure({"capture": True, **NEVER})
        until(lambda: machine.has_captured("While switched off."))

        child = machine.model.on("A child's task.", Reply("The child is done."))
        dsh.say("talk", "Delegate.", tool("subagent", description="Task", prompt=child))
        until(lambda: machine.has_captured("The child is done."))  # closing a session waits for no window
