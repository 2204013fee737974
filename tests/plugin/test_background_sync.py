"""Two machines with the plugin and one remote, on real hosts. After the first sync nobody runs a command."""

import json

import pytest

from dsh_keeper.dsh.layout import workspace_list
from rig.device import KNOWN, NEW
from rig.model import Reply
from rig.plugin import Machine
from rig.waiting import until
from rig.web import Web

WARNING = "This conversation has continued on another machine."


@pytest.fixture
def machines(tmp_path):
    settings, project = {"debounceMs": 100, "syncIntervalMs": 0}, tmp_path / "gardening"
    with (
        Machine(tmp_path / "desktop", settings=settings, cwd=project) as desktop,
        Machine(tmp_path / "laptop", settings=settings) as laptop,
    ):
        desktop.report("sync", tmp_path / "stick", env=NEW)
        laptop.report("sync", tmp_path / "stick", env=KNOWN)
        yield desktop, laptop


def test_conversations_arrive_in_the_running_ui_and_one_that_moved_on_warns_and_catches_up(machines, tmp_path):
    desktop, laptop = machines
    desktop.configure({"snapshotMinIntervalMs": 0})
    with desktop.sdk() as dsh:
        dsh.say("roses", "Prune the roses", Reply("Pruned."))
        until(lambda: desktop.report("search", "Pruned.", "--store", tmp_path / "stick")["hits"])
        with Web(laptop) as web:
            until(lambda: "Prune the roses" in str(web.sessions()))  # by the sync at the start, with its title
            with web.browser() as page:
                page.get_by_role("button", name="Continue", exact=True).click()
                page.get_by_text("gardening", exact=True).first.wait_for()
                page.get_by_text("Prune the roses").click()
                page.get_by_text("Pruned.").wait_for()

                laptop.configure({"syncIntervalMs": 500})
                dsh.say("tulips", "Plant the tulips")
                page.get_by_text("Plant the tulips").wait_for()
                workspaces = json.loads(workspace_list(laptop.home).read_bytes())["tables"]["workspaces"].values()
                assert [each["title"] for each in workspaces if "tulips" in each["sessionIds"]] == ["gardening"]

                dsh.say("roses", "Now water them", Reply("Watered."))
                page.get_by_text(WARNING).wait_for()
            assert "keeper: roses has continued on another machine" in web.output
            assert "Moved on      roses" in web.command("roses", "/keeper status")["text"]

    until(lambda: "roses" in laptop.report("restore", "--dry-run")["identical"])
    with laptop.sdk() as dsh:
        dsh.resume("roses")
        dsh.say("roses", "And then?")
    assert "Watered." in laptop.model.steps("And then?")[0]
    assert laptop.report("status")["totals"]["archived"] == 0


def test_an_absent_stick_is_a_line_in_status_and_gets_what_it_missed(machines, tmp_path):
    desktop, laptop = machines
    stick, drawer = tmp_path / "stick", tmp_path / "drawer"
    stick.rename(drawer)
    with Web(desktop) as web:
        web.create("chat")
        web.say("chat", "While it was away.")
        assert [web.command("chat", f"/keeper {name}")["kind"] for name in ("sync", "status")] == ["success"] * 2
        assert "last attempt" in web.command("chat", "/keeper status")["text"]
        assert "keeper: " not in web.output
        assert not stick.exists()
        drawer.rename(stick)
        web.say("chat", "The last turn.")
    until(lambda: laptop.keeper("sync") and laptop.has_captured("The last turn."))
    assert desktop.report("status")["remotes"][0]["failure"] is None
