import pytest

from rig.chat import Chat
from rig.cli import codes, keeper, report
from rig.tokens import github_token, noise


def listed(*arguments):
    return {item["sessionId"]: item for item in report("inventory", *arguments)["sessions"]}


def test_each_conversation_is_compared_with_this_home(capture, home):
    chats = {
        state: Chat(state).user("One").user("Two") for state in ("absent", "identical", "behind", "ahead", "different")
    }
    capture(*chats.values())
    chats["absent"].path(home).unlink()
    chats["identical"].add("session/end-seed", {}).save(home)
    Chat("behind").user("One").save(home)
    chats["ahead"].user("Three").save(home)
    Chat("different").user("One").user("Other").save(home)
    assert {name: item["localState"] for name, item in listed().items()} == {state: state for state in chats}


def test_conversations_are_grouped_by_device_with_subagents_under_their_parent(capture, home, tmp_path):
    def subagent(name, parent, day):
        return Chat(name, day=day, origin="subagent", parentSession=parent).user("Task")

    keeper("init", "--device-name", "desktop", "--home", tmp_path / "other")
    capture(Chat("afar", day=9).user("Hello"), home=tmp_path / "other")
    parent = Chat("parent", title="Plan 计划").user("Go")
    family = parent, subagent("child", "parent", 5), subagent("grandchild", "child", 6)
    capture(*family, Chat("newer", day=1).user("Hi"), subagent("loop", "loop", -1), subagent("orphan", "gone", -2))
    items = listed()
    assert [(name, item["depth"]) for name, item in items.items()] == [
        ("newer", 0),
        ("parent", 0),
        ("child", 1),
        ("grandchild", 2),
        ("loop", 0),
        ("orphan", 0),
        ("afar", 0),
    ]
    assert [name for name, item in items.items() if item["imported"]] == list(listed("--device", "DESKTOP")) == ["afar"]
    assert (items["parent"]["title"], items["parent"]["bytes"]) == ("Plan 计划", parent.path(home).stat().st_size)
    out = keeper("inventory").out
    assert all(
        part in out for part in ("desktop (", "imported)", "└ child", "Plan 计划  [/work/shop]", "7 conversations.")
    )


def test_filters_choose_by_project_and_date(capture):
    capture(
        Chat("old", cwd="/work/shop/api").user("Hello"),
        Chat("windows", cwd=r"C:\Code\Shop", day=10).user("Hello"),
        Chat("new", cwd="/work/shopping", day=20).user("Hello"),
    )
    for arguments, expected in [
        (("--project", "/work/shop"), ["old"]),
        (("--project", "c:/code"), ["windows"]),
        (("--project", "SHOP"), ["new", "windows", "old"]),
        (("--since", "2026-09-25"), ["new", "windows"]),
        (("--since", "2026-09-25", "--until", "2026-10-05"), ["windows"]),
        (("--until", "9999d"), []),
    ]:
        assert list(listed(*arguments)) == expected
    assert codes(report("inventory", "--since", "soon", exits=2)) == {"BAD_DATE"}
    assert codes(report("inventory", "--device", "nowhere", exits=2)) == {"UNKNOWN_DEVICE"}


def test_what_a_host_can_open_is_said_only_when_it_is_known(capture):
    capture(Chat("three", version=3).user("Hello"), Chat("four").user("Hello"))
    assert {item["opens"] for item in listed().values()} == {None}
    assert {name: item["opens"] for name, item in listed("--host-version", "0.1.5rc1").items()} == {
        "three": True,
        "four": False,
    }
    assert "does not open: it has log format 4" in keeper("inventory", "--host-version", "0.1.5rc1").out


@pytest.mark.parametrize("options", [(), ("--no-secret-scan", "--no-attachments")])
def test_secrets_are_flagged_and_listed_by_value_without_being_shown(capture, tmp_path, options):
    token, other = github_token(), "sk-" + noise(40)
    start = Chat("one", title=f"Try {token[:20]}").user(f"Try {token}").reply(f"Used {token}")
    capture(start.copy().user("Thanks"), Chat("two", day=1).user(token), Chat("clean").user("Hi"), options=options)
    capture(start.user(other), home=tmp_path / "other", options=options)
    items = listed()
    assert (items["one"]["secrets"], items["clean"]["secrets"]) == (["github-token", "openai-key"], [])
    assert items["one"]["title"] == "Try [masked github-token]"
    assert listed("--show-secrets")["one"]["title"] == f"Try {token[:20]}"
    found = [
        (secret["hint"], [(place["sessionId"], place["line"], place["branch"]) for place in secret["places"]])
        for secret in report("secrets")["secrets"]
    ]
    branch = items["one"]["archived"][0]["id"]
    assert found == [("ghp_…", [("two", 2, None), ("one", 3, None)]), ("sk-…", [("one", 5, branch)])]
    out = keeper("secrets").out
    assert "2 secrets in 2 conversations" in out
    assert token[4:10] not in out
    keeper("config", "set", "secretScanAllow", "github-token")
    assert [secret["rule"] for secret in report("secrets")["secrets"]] == ["openai-key"]


def test_secrets_names_what_it_could_not_scan(capture, damage_vault, home):
    capture(Chat("one").user(noise(20_000)), options=["--no-secret-scan"])
    damage_vault()
    Chat("held").user(github_token()).save(home)
    keeper("snapshot", "--on-secret", "quarantine", "--session", "held")
    found = report("secrets", exits=1)
    assert (codes(found), found["quarantined"]) == ({"PIECE_DAMAGED"}, {"held": ["github-token"]})
