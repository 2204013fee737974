"""The panel's routes in the real web host."""

import re
from pathlib import Path
from typing import get_args

import pytest

from dsh_keeper.dsh.documents import MAX_BYTES
from dsh_keeper.guard import decisions
from dsh_keeper.history.branches import Kind
from dsh_keeper.plugin.package import SHIPPED
from dsh_keeper.plugin.panel.overview import Standing
from dsh_keeper.settings.guard import KNOBS
from rig.chat import Chat
from rig.device import KNOWN, PASSPHRASE
from rig.guarded import DOCS, put
from rig.logs import Log, flip
from rig.panel import ROUTES, ask, finished, refusal
from rig.plugin import Machine
from rig.tokens import github_token
from rig.waiting import until
from rig.web import Web


@pytest.fixture(scope="module")
def machine(tmp_path_factory):
    with Machine(tmp_path_factory.mktemp("routes"), settings={"capture": False}) as machine:
        yield machine


@pytest.fixture(scope="module")
def web(machine):
    with Web(machine) as web:
        web.create("notes")
        yield web


def save(web, text, status=200, **more):
    return ask(web, "documents/save", status, **{"session": "notes", "text": text, "revision": "", **more})


def test_routes_and_files_need_the_login_and_the_hosts_own_origin(web):
    for path, body in ((ROUTES + "settings", {}), ("/api/keeper/ui/main.js", None)):
        assert web.fetch(path, body)[0] == 200
        assert web.fetch(path, body, login=False)[0] == 401
        assert web.fetch(path, body, headers={"origin": "http://other.invalid"})[0] == 403
        assert web.fetch(path, body, headers={"host": "other.invalid"})[0] == 403


def test_every_refusal_is_json_with_a_code(web):
    assert refusal(web, "nothing", 404) == "UNKNOWN_ROUTE"
    assert refusal(web, "documents", 400) == "BAD_REQUEST"
    assert refusal(web, "documents", 404, session="absent") == "NO_SUCH_SESSION"
    assert refusal(web, "history", 404, session="../notes") == "NO_SUCH_SESSION"
    assert refusal(web, "history/search", 400, text="x" * 1001) == "BAD_REQUEST"
    assert refusal(web, "history/search", 413, text="x" * (8 << 20)) == "REQUEST_TOO_LARGE"
    assert refusal(web, "history/transcript", 404, name="absent") == "UNKNOWN_SESSION"


def test_the_workspace_is_the_hosts_and_names_stay_in_their_folder(machine, web, tmp_path):
    save(web, "mine", name="plan.md", cwd=str(tmp_path / "other"), workspace=str(tmp_path / "other"))
    assert (machine.cwd / DOCS / "notes/plan.md").read_text() == "mine"
    for name in ("../../run.sh", str(tmp_path / "other/plan.md"), "notes.md"):
        assert save(web, "x", 422, name=name)["problems"][0]["code"] == "UNKNOWN_DOCUMENT"
        assert refusal(web, "documents/resolve", 422, session="notes", name=name, text="x", keep="theirs")
    assert not (tmp_path / "other").exists()


def test_a_linked_document_is_neither_read_nor_written(machine, web, tmp_path):
    outside = put(tmp_path / "outside/README.md", "private")
    (machine.cwd / DOCS / "notes").mkdir(parents=True, exist_ok=True)
    (machine.cwd / DOCS / "notes/stack.md").symlink_to(outside)
    (machine.cwd / DOCS / "notes/maintainer").symlink_to(outside.parent, target_is_directory=True)
    for name in ("stack.md", "maintainer/README.md"):
        view = ask(web, "documents", session="notes", name=name)
        assert (view["document"], view["problem"]["code"]) == (None, "DOCUMENT_NOT_PLAIN")
        assert save(web, "x", 422, name=name)["problems"][0]["code"] == "DOCUMENT_NOT_PLAIN"
    assert outside.read_text() == "private"


def test_a_save_keeps_windows_line_endings_and_is_bounded(machine, web):
    state = put(machine.cwd / DOCS / "notes/state.md")
    state.write_bytes("\ufeff一\r\n二\r\n".encode())
    document = ask(web, "documents", session="notes", name="state.md")["document"]
    assert document["text"] == "一\n二\n"
    save(web, "x" * (MAX_BYTES + 1), 413, name="state.md", revision=document["revision"])
    save(web, "一\n三\n", name="state.md", revision=document["revision"])
    save(web, "from an old page", 409, name="state.md", revision=document["revision"])
    assert state.read_bytes() == "一\r\n三\r\n".encode()


def test_a_stored_conversation_is_shown_without_being_opened(machine, web):
    log = Log("stored", machine.cwd).say(f"Deploy with {github_token()}").write(machine.home)
    objective = ask(web, "documents", session="stored")["objective"]
    assert objective.startswith("Deploy with ")
    assert github_token() not in objective
    assert log.path(machine.home).read_bytes() == log.bytes
    Log("child", machine.cwd, origin="subagent", parentSession="stored", delegationDepth=1).write(machine.home)
    assert Path(ask(web, "documents", session="child")["document"]["path"]) == machine.cwd / DOCS / "stored/plan.md"


def test_python_enforces_the_range_of_every_setting(web):
    knobs = ask(web, "settings")["knobs"]
    for knob in knobs:
        wrong = ("yes", 1) if knob["maximum"] is None else (-1, "-1", knob["maximum"] + 1, "1.5", True)
        for value in wrong:
            assert refusal(web, "settings/set", 422, name=knob["name"], value=value) == "BAD_SETTING"
    assert refusal(web, "settings/set", 422, name="store", value="elsewhere") == "UNKNOWN_SETTING"
    assert (len(knobs), ask(web, "settings")["knobs"]) == (10, knobs)


def test_protection_follows_the_conversation(machine, web):
    def standing():
        return ask(web, "history", session="watched")["protection"]["standing"]

    log = Log("watched", machine.cwd).say("One.").write(machine.home)
    assert standing() == "off"
    finished(web, "task/start", name="snapshot")
    assert standing() == "protected"
    log.say("Two.").write(machine.home)
    assert standing() == "off"
    machine.configure({"excludeProjects": [str(machine.cwd)]})
    assert standing() == "excluded"
    machine.configure({"excludeProjects": None})


def test_a_long_transcript_comes_in_pages_and_a_hit_opens_its_own(machine, web):
    chat = Chat("long")
    for number in range(120):
        chat.user(f"message {number}.")
    chat.save(machine.home)
    finished(web, "task/start", name="snapshot")
    pages = [ask(web, "history/transcript", name="long", start=start) for start in (0, 50, 100)]
    assert [(page["previous"], page["next"]) for page in pages] == [(None, 50), (0, 100), (50, None)]
    assert [entry["text"] for page in pages for entry in page["entries"]] == [f"message {n}." for n in range(120)]
    (found,) = ask(web, "history/search", text="message 99.")["hits"]
    assert ask(web, "history/transcript", name=found["name"], seq=found["hit"]["seq"]) == pages[1]


def test_a_passphrase_can_be_set_before_there_is_a_remote(machine, web, tmp_path):
    def connect(**fields):
        return finished(web, "task/connect", **fields)

    assert finished(web, "task/start", name="sync")["code"] == "NO_REMOTE"
    assert connect(passphrase="short", again="short")["code"] == "WEAK_PASSPHRASE"
    assert connect(remote="relative/folder", passphrase=PASSPHRASE, again=PASSPHRASE)["code"] == "BAD_REMOTE"
    assert not ask(web, "history", session="notes")["hasRecovery"]
    assert connect(passphrase=PASSPHRASE, again=PASSPHRASE)["state"] == "done"
    assert connect(remote=f' "{tmp_path / "stick"}" ')["state"] == "done"
    machine.report("verify", "--store", tmp_path / "stick", env=KNOWN)


def test_verify_reports_damage(machine, web):
    Log("fragile", machine.cwd).say("Keep me.").write(machine.home)
    finished(web, "task/start", name="snapshot")
    assert finished(web, "task/start", name="verify")["state"] == "done"
    pack = max(machine.keeper_dir.glob("vault/*/packs/*.pack"), key=lambda path: path.stat().st_mtime_ns)
    flip(pack, pack.stat().st_size // 2)
    task = finished(web, "task/start", name="verify")
    flip(pack, pack.stat().st_size // 2)
    assert (task["state"], "DAMAGED" in task["text"]) == ("failed", True)


def test_everything_that_the_panel_names_has_a_text_in_both_languages():
    source = (SHIPPED / "ui/texts.js").read_text(encoding="utf-8")
    texts = {key: both for key, *both in re.findall(r"'?([\w.-]+)'?: \[\s*'(.+?)',\s*'(.+?)',?\s*\]", source)}
    scripts = "".join(path.read_text(encoding="utf-8") for path in SHIPPED.glob("ui/*.js"))
    families = {
        "counter": decisions.Counters().counts,
        "rule": get_args(decisions.Rule),
        "outcome": get_args(decisions.Outcome),
        "standing": get_args(Standing),
        "branch": get_args(Kind),
        "knob": [*KNOBS, *(f"{name}.hint" for name in KNOBS)],
    }
    named = {f"{family}.{name}" for family, names in families.items() for name in names}
    assert (named | set(re.findall(r"\bt\('([\w.]+)'", scripts))) - texts.keys() == set()
    for key, (english, chinese) in texts.items():
        assert set(re.findall(r"{\w+}", english)) == set(re.findall(r"{\w+}", chinese)), key
        assert key == "title" or re.search("[一-鿿]", chinese), key


def test_opening_leaves_a_conversation_that_is_here_as_it_is(machine, web):
    web.create("live")
    web.say("live", "First.")
    ahead = Log("ahead", machine.cwd).say("One.").write(machine.home)
    finished(web, "task/start", name="snapshot")
    web.say("live", "Not captured yet.")
    ahead.say("Two.").write(machine.home)
    assert [ask(web, "history/open", name=name)["session"] for name in ("live", "ahead")] == ["live", "ahead"]
    assert ahead.path(machine.home).read_bytes() == ahead.bytes


def test_a_branch_that_the_home_lacks_opens_in_the_folder_given_and_only_once(machine, web, tmp_path):
    trunk = Log("gone", tmp_path / "absent").say("Start.")
    for later, prompt in ((1000, "Left."), (2000, "Right.")):
        path = trunk.copy(later=later).say(prompt).write(machine.home).path(machine.home)
        finished(web, "task/start", name="snapshot")
    path.unlink()
    archived = ask(web, "history/transcript", name="gone")["branches"][1]["id"]
    assert ask(web, "history/open", name="gone", branch=archived)["missingFolder"] == str(tmp_path / "absent")
    fork = ask(web, "history/open", name="gone", branch=archived, folder=str(tmp_path))["session"]
    assert ask(web, "history/open", name="gone", branch=archived)["session"] == fork
    assert web.sessions()[fork]["cwd"] == str(tmp_path)
    assert ask(web, "documents", session=fork)["objective"] == "Left."


def test_the_routes_answer_again_after_python_has_died(machine, web):
    first = machine.python(web.process)
    first.kill()
    until(lambda: machine.python(web.process) not in (None, first))
    assert ask(web, "documents", session="notes")["name"] == "plan.md"
