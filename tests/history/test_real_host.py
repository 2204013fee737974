"""The main job and the two-machine story, on logs that the real host writes and then resumes."""

import json
from contextlib import ExitStack

import pytest

from rig import servers
from rig.cli import codes
from rig.device import KNOWN, NEW, Device
from rig.host import Host, png
from rig.logs import events_of, files_of
from rig.model import Reply, tool
from rig.web import Web

ROUTES = ("folder", "s3", "webdav")


def recalls(host, dsh, session, *earlier, prompt=None):
    """Resume a conversation, and check that its next request holds the earlier turns."""
    prompt = prompt or f"Go on with {session}, request {len(host.model.requests)}."
    dsh.resume(session)
    dsh.say(session, prompt, Reply("Going on."))
    (request,) = host.model.steps(prompt)
    assert [text for text in earlier if text not in request] == []
    return request


def test_a_wiped_home_comes_back_and_the_host_resumes_every_conversation(a):
    with Host(a.home, a.project) as host:
        with host.sdk() as dsh:
            dsh.say("tools", "Count to three.", tool("bash", command="seq 3", description="Count"), Reply("Counted."))
            dsh.say("image", "What colour is this?", Reply("Red."), image=png(220, 30, 30))
            task = host.model.on("Child task: count the lines.", Reply("There are two lines."))
            dsh.say(
                "parent chat:1", "Delegate it.", tool("subagent", description="Count", prompt=task), Reply("Asked.")
            )
            a.report("snapshot")  # while the host has them open
        assert a.report("snapshot")["problems"] == []
        before = a.files()
        (child,) = (one for one in a.sessions() if not one.startswith(("tools", "image", "parent")))
        a.wipe()

        assert len(a.report("restore")["created"]) == 4
        assert a.files() == before
        with host.sdk() as dsh:
            recalls(host, dsh, "tools", "Count to three.", "Counted.")
            assert "image/png" in recalls(host, dsh, "image", "What colour is this?", "Red.")
            recalls(host, dsh, "parent chat:1", "Delegate it.", "Asked.")
        assert "Child task" in str(events_of(a.path(child)))


def test_a_log_that_the_host_holds_is_not_replaced_but_a_new_one_is_added(a, b):
    with Host(a.home, a.project) as host:
        with host.sdk() as dsh:
            dsh.say("open", "First words.", Reply("Heard."))
        a.report("snapshot", env=KNOWN)
        store = "--store", a.store
        b.report("restore", *store, env=KNOWN)
        with Host(b.home, b.project, model=host.model) as other, other.sdk() as dsh:
            recalls(other, dsh, "open", prompt="Said on the other machine.")
            dsh.say("new", "Begun on the other machine.", Reply("Begun."))
        b.report("snapshot", *store, env=KNOWN)

        with host.sdk() as dsh:
            dsh.resume("open")
            refused = a.report("restore", exits=3, env=KNOWN)
            assert (codes(refused), refused["refused"]) == ({"SESSION_OPEN"}, ["open"])
            recalls(host, dsh, "new", "Begun on the other machine.")
        a.report("snapshot", env=KNOWN)
        assert [one["sessionId"] for one in a.report("restore", env=KNOWN)["fastForwarded"]] == ["open"]
        with host.sdk() as dsh:
            recalls(host, dsh, "open", "Said on the other machine.")


def test_two_machines_continue_and_fork_a_conversation_over_every_route(tmp_path):
    """One pair of hosts serves all the routes: each carries a conversation of its own, from its own keeper folder."""
    with ExitStack() as stack:
        remotes = {"folder": (str(tmp_path / "cloud"), {})}
        for route in ROUTES[1:]:
            (tmp_path / route).mkdir()
            server = stack.enter_context(getattr(servers, route)(tmp_path / route))
            remotes[route] = f"{server.url}/my vault", server.env
        a, b = Device(tmp_path / "a"), Device(tmp_path / "b")
        on_a = stack.enter_context(Host(a.home, a.project))
        on_b = stack.enter_context(Host(b.home, b.project, model=on_a.model))

        def run(device, route, *arguments, exits=0, env=None):
            own = {"KEEPER_DIR": str(device.folder / f"keeper-{route}"), **remotes[route][1], **(env or {})}
            return device.report(*arguments, exits=exits, env=own)

        def hidden_from_others(device, route):
            """Keep the other routes from carrying this route's conversation."""
            others = [str(device.project / other) for other in ROUTES if other != route]
            run(device, route, "config", "set", "excludeProjects", *others)

        for route in ROUTES:
            for device in (a, b):
                (device.project / route).mkdir()
                hidden_from_others(device, route)
            with Host(a.home, a.project / route, model=on_a.model) as host, host.sdk() as dsh:
                dsh.say(route, f"A starts over {route}.", Reply("Started."))
            run(a, route, "sync", remotes[route][0], env=NEW)
            joined = run(b, route, "sync", remotes[route][0], "--map", f"{a.project}={b.project}", env=KNOWN)
            assert joined["restore"]["created"][0]["cwd"] == str(b.project / route)
        with on_b.sdk() as dsh:
            for route in ROUTES:
                recalls(on_b, dsh, route, f"A starts over {route}.", prompt=f"B continues over {route}.")
        for route in ROUTES:
            run(b, route, "sync")
            assert [one["sessionId"] for one in run(a, route, "sync")["restore"]["fastForwarded"]] == [route]
        with on_a.sdk() as dsh:
            for route in ROUTES:
                recalls(on_a, dsh, route, f"B continues over {route}.", prompt=f"A goes left over {route}.")
        with on_b.sdk() as dsh:
            for route in ROUTES:
                recalls(on_b, dsh, route, prompt=f"B goes right over {route}.")

        forks = {}
        for route in ROUTES:
            run(a, route, "sync")
            assert codes(run(b, route, "sync", exits=3)) == {"DIVERGED"}
            assert codes(run(a, route, "sync")) == {"OTHER_BRANCHES"}
            for device in (a, b):
                (fork,) = run(device, route, "restore", "--forks", "--session", route)["forks"]
                forks[device, route] = fork["sessionId"]
        left, right = "A goes left", "B goes right"
        for device, host, own, other in ((a, on_a, left, right), (b, on_b, right, left)):
            with host.sdk() as dsh:
                for route in ROUTES:
                    assert other not in recalls(host, dsh, route, f"{own} over {route}.")
                    assert own not in recalls(host, dsh, forks[device, route], f"{other} over {route}.")
        for route in ROUTES:
            for device in (a, b, a):
                run(device, route, "sync")
            before = files_of(a.folder / f"keeper-{route}" / "vault"), a.files()
            again = run(a, route, "sync")["remotes"][0]
            assert (again["sent"]["files"], again["received"]["files"]) == (0, 0)
            assert (files_of(a.folder / f"keeper-{route}" / "vault"), a.files()) == before
            assert run(a, route, "verify", "--store", remotes[route][0], env=KNOWN)["totals"]["sessions"] == 3


@pytest.mark.parametrize("used_before", [True, False])
def test_restored_conversations_appear_under_their_workspace(tmp_path, used_before):
    a, b = Device(tmp_path / "a"), Device(tmp_path / "b")
    with Host(a.home, a.project) as host, Web(host) as web:
        web.create("carried", a.project)
        web.say("carried", "Plan the trip.", Reply("Planned."))
    a.report("sync", tmp_path / "cloud", env=NEW)
    (b.project / "mapped").mkdir()
    with Host(b.home, b.project) as host:
        if used_before:
            with host.sdk() as dsh:
                dsh.say("own", "Own work.", Reply("Done."))
            with Web(host) as web:
                web.sessions()
        b.report("sync", tmp_path / "cloud", "--map", f"{a.project}={b.project / 'mapped'}", env=KNOWN)
        with Web(host) as web:
            web.sessions()
    rows = json.loads((b.home / "storages" / "workspace.json").read_bytes())["tables"]["workspaces"].values()
    listing = {row["path"]: row["sessionIds"] for row in rows}
    assert listing[str(b.project / "mapped")] == ["carried"]
    assert listing.get(str(b.project), []) == ["own"] * used_before
