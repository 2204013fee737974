import errno
import json
import os
import subprocess

import pytest

from dsh_keeper.dsh import frames, locks
from dsh_keeper.history.mapping import mapped, parse_mapping, suggestion
from dsh_keeper.reports import UsageError
from rig import faults
from rig.cli import codes
from rig.device import KNOWN
from rig.logs import Log, events_of, files_of, flip

FOREIGN = "/home/me/Code" if os.name == "nt" else "C:\\Users\\me\\Code"


@pytest.fixture(autouse=True)
def one_vault(a, b, c):
    """All three machines use one vault, as on a shared disk."""
    a.report("init", "--device-name", "desk", env=KNOWN)
    for device in (a, b, c):
        device.env |= KNOWN
        device.report("config", "set", "store", a.store)


def ids(restored):
    return [one["sessionId"] for one in restored]


def test_absent_identical_behind_ahead_and_different_logs(a, b):
    logs = {name: a.start(name, "shared") for name in ("absent", "identical", "behind", "ahead", "different")}
    for name in ("identical", "behind"):
        logs[name].write(b.home)
    for name in ("ahead", "different"):
        logs[name].copy().say("only on b").write(b.home)
    for name in ("behind", "different"):
        logs[name].say("only on a").write(a.home)
    a.report("snapshot")
    before = b.files()
    planned = b.report("restore", "--dry-run", exits=3)
    assert b.files() == before

    report = b.report("restore", exits=3)
    for one in (planned, report):
        assert (ids(one["created"]), ids(one["fastForwarded"])) == (["absent"], ["behind"])
        assert (one["identical"], one["refused"]) == (["identical"], ["ahead", "different"])
    assert [b.path(name).read_bytes() == logs[name].bytes for name in logs] == [True, True, True, False, False]
    assert sorted(path.name for path in b.home.iterdir()) == ["sessions"]


def test_an_idle_or_torn_tail_is_put_in_the_vault_before_it_is_dropped(a, b):
    log = a.start("s", "shared")
    local = log.copy().opened().add(("command/run", {"name": "keeper"}), ("command/done", {})).write(b.home)
    torn = frames.encode(b"never finished\n", True)[:-6]
    b.path("s").write_bytes(local.bytes + torn)
    log.say("continued").write(a.home)
    a.report("snapshot")
    stored = a.report("verify")["totals"]["bytes"]
    b.report("restore")
    assert b.path("s").read_bytes() == log.bytes
    totals = a.report("verify")["totals"]
    assert (totals["bytes"] - stored, totals["archived"]) == (len(b"".join(local.frames[-2:]) + torn), 0)


def test_another_command_is_real_work(a, b):
    log = a.start("s", "shared")
    log.copy().add(("command/run", {"name": "compact"}), ("command/done", {})).write(b.home)
    log.say("continued").write(a.home)
    a.report("snapshot")
    assert codes(b.report("restore", exits=3)) == {"DIVERGED"}


def test_a_locked_log_is_left_alone(a, b):
    log = a.start("s", "shared").write(b.home)
    before = b.files()
    log.say("continued").write(a.home)
    a.report("snapshot")
    with locks.session_lock(b.path("s").parent):
        assert codes(b.report("restore", exits=3)) == {"SESSION_OPEN"}
    assert b.files() == before


def test_a_log_of_format_0_waits_until_the_host_is_closed(a, b, monkeypatch):
    a.start("s", "shared", version=0).write(b.home).say("continued").write(a.home)
    a.report("snapshot")
    with monkeypatch.context() as patch:
        patch.setattr(locks, "host_is_running", lambda home: True)
        assert codes(b.report("restore", exits=3)) == {"SESSION_OPEN"}
    b.report("restore")
    assert b.files() == a.files()


def test_a_damaged_vault_gives_what_is_intact_and_no_wrong_byte(a, b):
    log, whole = a.start("hurt", "first"), a.start("whole", "fine")
    a.report("snapshot")
    intact = log.bytes
    log.say("second").write(a.home)
    a.report("snapshot")
    flip(a.packs()[-1], a.packs()[-1].stat().st_size // 2)
    report = b.report("restore", exits=1)
    assert [(one["code"], one["sessionId"]) for one in report["problems"]] == [("PIECE_DAMAGED", "hurt")]
    assert list(b.files().values()) == [intact, whole.bytes]


def test_one_session_comes_with_its_subagents(a, b):
    a.start("parent", "Trip to the coast"), a.start("other", "two")
    a.start("child", "task", origin="subagent", parentSession="parent")
    a.report("snapshot")
    b.report("restore", "--session", "the coast")
    assert b.sessions() == ["child", "parent"]
    assert codes(b.report("restore", "--session", "nothing", exits=2)) == {"UNKNOWN_SESSION"}


def test_what_would_break_the_listing_is_refused_even_with_force(a, b, c):
    a.start("test", "on a"), c.start("plain", "text", compressed=False)
    Log("test", b.folder / "elsewhere", created=5).say("on b").write(b.home)
    a.report("snapshot"), c.report("snapshot")
    before = b.files()
    assert codes(b.report("restore", "--force", exits=3)) == {"DUPLICATE_ID", "MIXED_COMPRESSION"}
    assert b.files() == before
    (fork,) = b.report("restore", "--forks", "--session", "test")["forks"]
    assert "on a" in str(events_of(b.path(fork["sessionId"])))


def test_a_newer_generation_never_hides_local_work(a, b):
    old = a.start("s", "shared", version=3)
    a.start("s", "shared", "after the migration")
    old.copy().say("late turn in the old format").write(b.home)
    a.report("snapshot"), b.report("snapshot")
    assert codes(b.report("restore", "--force", exits=3)) == {"WOULD_HIDE_LOCAL_WORK"}
    assert b.path("s").name == "session.v3.jsonl.zstd"
    assert a.report("status")["totals"]["archived"] == 1
    for device in (a, b):
        assert len(device.report("restore", "--forks")["forks"]) == 1


def test_preflight_skips_only_what_the_host_is_known_to_refuse(a, b):
    a.start("fine", "one"), a.start("newer", "one", version=5)
    a.start("unknown", "one").add(("future/event", {})).write(a.home)
    ignorable = a.start("ignorable", "one")
    line = {"type": "future/note", "seq": ignorable.seq, "time": 1, "data": {}, "ignorable": True}
    a.path("ignorable").write_bytes(ignorable.bytes + frames.encode(json.dumps(line).encode() + b"\n", True))
    a.report("snapshot")
    report = b.report("restore", "--host-version", "0.2.1-rc.2", exits=3)
    assert (b.sessions(), codes(report)) == (["fine", "ignorable"], {"FORMAT_TOO_NEW", "UNKNOWN_EVENTS"})
    assert "future/event" in str(report["problems"])
    assert codes(b.report("restore", "--dry-run")) == {"MAY_NOT_OPEN"}
    assert len(b.report("restore", "--host-version", "0.2.1", "--force")["created"]) == 2


def test_a_foreign_folder_needs_a_map_and_turns_travel_back(a, b, c):
    original = Log("s", FOREIGN + FOREIGN[-5] + "app").say("one").write(a.home)
    a.report("snapshot")
    (problem,) = b.report("restore", exits=3)["problems"]
    assert f'--map "{original.cwd}=' in problem["message"]
    (b.project / "app").mkdir()
    b.report("restore", "--map", f"{FOREIGN}={b.project}")
    assert events_of(b.path("s"))[0]["cwd"] == str(b.project / "app")
    assert b.path("s").read_bytes().endswith(b"".join(original.frames[1:]))

    b.say("s", "two")
    b.report("snapshot")
    c.report("restore", "--map", f"{FOREIGN}={c.project}")
    assert c.files() == b.files()
    assert c.report("status")["totals"] | {"sessions": 1, "archived": 0} == c.report("status")["totals"]
    Log("later", FOREIGN).say("one").write(a.home)
    a.report("snapshot")
    assert b.report("restore")["created"][0]["cwd"] == str(b.project)


def test_a_subagent_of_a_mapped_copy_comes_home_beside_its_parent(a, b):
    a.start("s", "one")
    a.report("snapshot")
    there = b.folder / "elsewhere"
    b.report("restore", "--map", f"{a.project}={there}")
    Log("child", there, parentSession="s", origin="subagent").say("task").write(b.home)
    b.report("snapshot")
    assert [one["cwd"] for one in a.report("restore")["created"]] == [str(a.project)]


def test_a_missing_folder_is_restored_with_a_hint_and_relocated_later(a, b):
    gone = a.folder / "gone"
    Log("s", gone).say("one").write(a.home)
    a.report("snapshot")
    assert codes(b.report("restore")) == {"FOLDER_MISSING"}
    b.say("s", "not captured yet")
    body = events_of(b.path("s"))[1:]
    assert ids(b.report("restore", "--map", f"{gone}={b.project}", exits=3)["relocated"]) == ["s"]
    assert events_of(b.path("s")) == [events_of(a.path("s"))[0] | {"cwd": str(b.project)}, *body]
    assert b.report("restore")["identical"] == ["s"]


@pytest.mark.parametrize(
    ("cwd", "maps", "expected"),
    [
        ("C:\\Code\\app", [("c:/code", "/home/me")], "/home/me/app"),
        ("/home/me/app/src", [("/home/me", "D:\\Work")], "D:\\Work\\app\\src"),
        ("/home/me/app", [("/home", "/x"), ("/home/me/", "/y")], "/y/app"),
        ("/home/meg", [("/home/me", "/y")], None),
        ("/Home/me", [("/home/me", "/y")], None),
        ("D:\\a", [("D:", "/mnt/d")], "/mnt/d/a"),
        ("\\\\server\\share\\a", [("\\\\server\\share", "/mnt")], "/mnt/a"),
        ("/a/b/c", [("/a", "/a/b")], None),
    ],
)
def test_mappings_take_the_longest_prefix_of_whole_segments(cwd, maps, expected):
    assert mapped(cwd, maps) == expected


def test_a_mapping_is_split_where_a_local_folder_begins(tmp_path):
    assert parse_mapping(f'"C:\\a=b\\"={tmp_path}') == ("C:\\a=b", str(tmp_path))
    for text in ("/only", f"relative={tmp_path}", "/a=relative"):
        with pytest.raises(UsageError):
            parse_mapping(text)


def diverge(a, b):
    log = a.start("s", "Shared start")
    a.report("snapshot"), b.report("restore")
    theirs = log.copy().opened().say("on b").write(b.home)
    log.say("on a").write(a.home)
    b.report("snapshot"), a.report("snapshot")
    return log, theirs


def test_the_owner_is_visible_until_the_user_prefers_another_branch(a, b, c):
    ours, theirs = diverge(a, b)
    assert codes(c.report("restore")) == {"OTHER_BRANCHES"}
    assert c.path("s").read_bytes() == ours.bytes
    fork = c.report("restore", "--forks", "--dry-run")["forks"][0]["sessionId"]
    a.report("prefer", "Shared start", fork.removeprefix("fork-")[:6])
    c.wipe()
    c.report("restore")
    assert c.path("s").read_bytes() == theirs.bytes


def test_forks_are_the_same_everywhere_follow_their_branch_and_never_double(a, b, c):
    _, theirs = diverge(a, b)
    (fork,) = ids(a.report("restore", "--forks")["forks"])
    c.report("restore", "--forks")
    assert c.files() == a.files()
    assert "Shared start (branch" in events_of(a.path(fork))[-1]["data"]["title"]

    a.log(fork).opened().write(a.home)
    a.report("snapshot")
    theirs.say("more on b").write(b.home)
    b.report("snapshot")
    for device in (a, b, c, a, b, c):
        device.report("restore", "--forks")
        device.report("snapshot")
    assert [len(device.sessions()) for device in (a, b, c)] == [2, 2, 2]
    assert "more on b" in str(events_of(a.path(fork)))

    a.say(fork, "work in the fork")
    theirs.say("still more on b").write(b.home)
    a.report("snapshot"), b.report("snapshot")
    a.report("restore", "--forks")
    assert "work in the fork" in str(events_of(a.path(fork)))


def test_a_new_fork_further_up_does_not_double_an_existing_one(a, b, c):
    start = a.start("s", "one")
    a.report("snapshot")
    start.copy(later=5000).say("early on c").write(c.home)
    start.say("two").copy().say("on b").write(b.home)
    start.say("on a").write(a.home)
    a.report("snapshot"), b.report("snapshot")
    b.report("restore", "--forks")
    c.report("snapshot")
    b.report("restore", "--forks")
    assert len(b.sessions()) == 3


def documents(device):
    return device.project / ".dsh-maintainer-doc-guard" / "s"


def test_documents_follow_their_versions_and_a_conflict_keeps_both(a, b):
    b.project = b.folder / "project"
    b.project.mkdir()
    a.start("s", "one")
    documents(a).mkdir(parents=True)

    def edit(device, text):
        (documents(device) / "plan.md").write_text(text)
        device.report("snapshot")

    edit(a, "first")
    b.report("restore", "--map", f"{a.project}={b.project}")
    for writer, reader, text in ((b, a, "second"), (a, b, "first")):
        edit(writer, text)
        reader.report("restore")
        assert files_of(documents(reader)) == {"plan.md": text.encode()}

    edit(a, "by a"), edit(b, "by b")
    assert codes(b.report("restore")) == {"DOCUMENT_CONFLICT"}
    assert (documents(b) / "plan.md").read_text() == "by b"
    assert sorted(files_of(documents(b)).values()) == [b"by a", b"by b"]
    edit(b, "by both")
    a.report("restore")
    assert files_of(documents(a)) == {"plan.md": b"by both"}


def workspace_list(device, name, *sessions, **marks):
    row = {"path": str(device.project), "title": name, "sessionIds": list(sessions)}
    state = {"initialized": True, "workspaceIds": [name], "archivedSessionIds": [], "pinnedSessionIds": [], **marks}
    path = device.home / "storages" / "workspace.json"
    path.parent.mkdir(parents=True)
    path.write_text(json.dumps({"global": state, "tables": {"workspaces": {name: row}}}))
    return path


def test_a_machines_own_workspace_list_is_added_to(a, b):
    b.project = b.folder / "project"
    b.project.mkdir()
    a.start("pinned", "one"), a.start("archived", "two"), b.start("own", "three")
    workspace_list(a, "Theirs", "pinned", "archived", pinnedSessionIds=["pinned"], archivedSessionIds=["archived"])
    path = workspace_list(b, "Mine", "own", pinnedSessionIds=["own"])
    a.report("snapshot"), b.report("restore")
    merged = json.loads(path.read_text())
    assert merged["global"] == {
        "initialized": False,
        "workspaceIds": ["Mine", "Theirs"],
        "archivedSessionIds": ["archived"],
        "pinnedSessionIds": ["own", "pinned"],
    }
    assert merged["tables"]["workspaces"]["Mine"]["sessionIds"] == ["own"]


def test_a_lone_surrogate_keeps_its_folder(a):
    Log("s\ud83d", f"{a.project}\ud83d").say("one").write(a.home)
    before = a.files()
    a.report("snapshot")
    assert a.report("restore")["created"] == []
    a.wipe(), a.report("restore")
    assert a.files() == before


def test_a_move_takes_other_files_along_or_is_taken_back(a, tmp_path):
    a.start("s", "one"), a.report("snapshot")
    a.path("s").with_name("notes.txt").write_text("mine")
    before, command = a.files(), ("restore", "--map", f"{a.project}={tmp_path}")

    def refuse_the_new_place(name, carry_out, *paths):
        if name == "rename" and paths[0].name == "0":
            raise PermissionError(errno.EACCES, "Access is denied")
        carry_out(*paths)

    with faults.intercepted(refuse_the_new_place):
        assert codes(a.report(*command, exits=3)) == {"NO_PERMISSION"}
    assert a.files() == before
    assert ids(a.report(*command)["relocated"]) == ["s"]
    assert a.path("s").with_name("notes.txt").read_text() == "mine"


@pytest.mark.parametrize("key", ["excludeProjects", "onSecret"])
def test_a_move_captures_nothing_that_is_kept_out(a, tmp_path, key):
    a.start("s", "one"), a.report("snapshot")
    a.report("config", "set", key, "quarantine" if key == "onSecret" else a.project)
    a.say("s", "private")
    before = files_of(a.store)
    assert "NOT_CAPTURED" in codes(a.report("restore", "--map", f"{a.project}={tmp_path}", exits=3))
    assert files_of(a.store) == before


def test_the_suggested_mapping_moves_a_conversation_that_is_mapped_already(a, b):
    Log("s", FOREIGN).say("one").write(a.home)
    a.report("snapshot")
    b.report("restore", "--map", f"{FOREIGN}={b.folder / 'gone'}")
    assert ids(b.report("restore", "--map", f"{b.folder / 'gone'}={b.project}")["relocated"]) == ["s"]
    b.report("snapshot")
    assert b.report("inventory")["sessions"][0]["project"] == str(b.project)


@pytest.mark.skipif(os.name == "nt", reason="the quoting is that of a POSIX shell")
@pytest.mark.parametrize("cwd", [r"C:\my code", r"\\nas\share\p", "/a/$HOME/it's"])
def test_the_suggested_mapping_survives_the_shell(cwd):
    shown = subprocess.check_output(["sh", "-c", f'printf "%s\\n" {suggestion(cwd)}'], text=True)
    assert parse_mapping(shown.splitlines()[1])[0] == cwd


def test_where_segments_are_cut_does_not_decide_a_fork_after_a_clock_was_set_back(a, b, c):
    log = a.start("s", "one")
    a.report("snapshot")
    early = log.copy(later=900_000).say("on b").write(b.home)
    b.report("snapshot")
    early.copy(later=-800_000).say("on b again").write(b.home)
    log.copy(later=500_000).say("on c").write(c.home)
    b.report("snapshot"), c.report("snapshot"), a.report("restore")
    assert a.files() == c.files()


def test_half_a_line_in_a_plain_log_is_damage_although_the_numbers_run_on(a):
    log = a.start("s", "one", compressed=False)
    good = log.bytes
    a.report("snapshot")
    log.opened().frames.insert(-1, log.frames[-1][:-4])
    log.say("two").write(a.home)
    assert codes(a.report("snapshot", exits=3)) == {"BAD_LOG"}
    a.wipe(), a.report("restore")
    assert a.path("s").read_bytes() == good
