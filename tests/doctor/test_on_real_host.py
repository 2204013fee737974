"""Logs that the real host wrote are broken, refused by it, fixed, and resumed."""

import shutil
from functools import partial

import pytest
from deepseek_harness import errors

from dsh_keeper.dsh import frames, layout
from rig import breaking
from rig.cli import codes
from rig.device import NEW, Device
from rig.host import Host, png
from rig.logs import Log, events_of, flip
from rig.model import Reply
from rig.waiting import until
from rig.web import Refused, Web

REPLIES = ("Reply one.", "Reply two.", "Reply three.")
MIDDLE, LAST = REPLIES[1:]
NO_RETRIES = {"id": "llm-retry", "disabled": True}


def opened_by_a_second_host(path):
    """Its marker takes the number with which the first host goes on."""
    parts, at = breaking.frames_of(path), breaking.frame_with(path, REPLIES[0]) + 1
    marker = Log("any", "/any")
    marker.seq = breaking.text_of(b"".join(parts[1:at])).count(b"\n")
    path.write_bytes(b"".join([*parts[:at], marker.opened().frames[-1], *parts[at:]]))


def blank_line(path):
    parts = breaking.frames_of(path)
    path.write_bytes(b"".join([*parts[:2], frames.encode(b"\n", True), *parts[2:]]))


# session: (how it breaks, doctor's code, how many of its turns the vault has, how many come back)
DAMAGE = {
    "repeated": (partial(breaking.repeat_frame, text=MIDDLE), "SEQ_REPEATED", 0, 3),
    "two-writers": (opened_by_a_second_host, "SEQ_REPEATED", 0, 3),
    "gap": (partial(breaking.drop_frame, text=MIDDLE), "SEQ_MISSING", 0, 1),
    "gap-backed-up": (partial(breaking.drop_frame, text=MIDDLE), "SEQ_MISSING", 2, 3),
    "one-frame": (breaking.recompress, "BAD_FIRST_FRAME", 0, 3),
    "one-frame-backed-up": (breaking.recompress, "BAD_FIRST_FRAME", 2, 3),
    "checksum": (partial(breaking.spoil_checksum, text=LAST), "CHECKSUM_FAILED", 0, 2),
    "checksum-backed-up": (partial(breaking.spoil_checksum, text=REPLIES[0]), "CHECKSUM_FAILED", 2, 3),
    "zero-tail": (breaking.zero_tail, "ZERO_FILLED", 0, 3),
    "zero-file": (breaking.zero_all, "ZERO_FILLED", 2, 2),
    "lost header:1": (partial(flip, offset=30), None, 0, 3),
    "blank-line": (blank_line, "BAD_EVENT", 0, 3),
}


def recalled(host, dsh, session):
    """Resume a conversation, and return the model's next request."""
    prompt = f"Go on, request {len(host.model.requests)}."
    dsh.resume(session)
    dsh.say(session, prompt, Reply("Going on."))
    (request,) = host.model.steps(prompt)
    return request


def path_of(device, session):
    return device.path(layout.session_folder(session))


@pytest.fixture(scope="module")
def written(tmp_path_factory):
    """A machine on which the host has held each conversation, and the vault has as many turns as the table says."""
    device = Device(tmp_path_factory.mktemp("written"))
    with Host(device.home, device.project) as host, host.sdk() as dsh:
        dsh.say("image", "What colour is this?", Reply("Red."), image=png(220, 30, 30))
        for turn, reply in enumerate(REPLIES):
            for session in DAMAGE:
                dsh.say(session, f"Turn {turn} of {session}.", Reply(reply))
            if turn == 1:
                chosen = [name for name, (_, _, captured, _) in DAMAGE.items() if captured]
                device.report("snapshot", *(part for name in ["image", *chosen] for part in ("--session", name)))
    return device


@pytest.fixture
def machine(written, tmp_path):
    device = Device(tmp_path / "copy", written.project)
    shutil.copytree(written.home / "sessions", device.home / "sessions")
    shutil.copytree(written.home / "attachments", device.home / "attachments")
    shutil.copytree(written.keeper_dir, device.keeper_dir)
    return device


def test_each_kind_of_damage_is_refused_fixed_and_resumed(machine, tmp_path):
    assert machine.report("doctor")["fixable"] == 0
    # A fork of the host's shape, cut short within what it inherited.
    fork = Log("cut-fork", machine.project, isSeeded=True, parentSession="gap").say("Inherited.", REPLIES[0])
    fork.write(machine.home)
    for session, (damage, *_) in DAMAGE.items():
        damage(path_of(machine, session))
    (image,) = machine.home.glob("attachments/v1/objects/*/*")
    image.chmod(0o600)
    image.unlink()
    found = {one["sessionId"]: one["code"] for one in machine.report("doctor", exits=1)["problems"]}
    expected = {session: code for session, (_, code, _, _) in DAMAGE.items() if code}
    assert found.items() >= (expected | {"image": "ATTACHMENT_MISSING", "cut-fork": "FORK_CUT_SHORT"}).items()

    with Host(machine.home, machine.project, rows=[NO_RETRIES]) as host, host.sdk() as dsh:
        for session in [*DAMAGE, "cut-fork"]:
            with pytest.raises(errors.JsonRpcError, match=r"corrupt|not found"):
                dsh.resume(session)
        dsh.resume("image")
        dsh.say("image", "And now?", Reply("Never sent."), ends="error")

        report = machine.report("doctor", "--fix")  # beside the running host
        assert len(report["fixed"]) == len(DAMAGE) + 1
        fixed = machine.files()
        machine.report("sync", tmp_path / "remote", env=NEW)
        assert machine.files() == fixed

        for session, (*_, turns) in DAMAGE.items():
            request = recalled(host, dsh, session)
            assert [reply for reply in REPLIES if reply in request] == list(REPLIES[:turns]), session
        assert REPLIES[0] in recalled(host, dsh, "cut-fork")
        dsh.say("image", "And once more?", Reply("Still red."))
        assert "image/png" in host.model.steps("And once more?")[0]
    assert machine.report("doctor")["fixable"] == 0


def test_a_log_that_the_host_holds_is_left_alone(machine):
    """A log that is replaced under the host gets its stale numbers next: the way that real logs come to repeat."""
    path = machine.path("gap")
    with Host(machine.home, machine.project) as host, host.sdk() as dsh:
        recalled(host, dsh, "gap")
        until(lambda: [event["type"] for event in events_of(path)].count("turn/end") == 4)
        Log.read(path).say("From another writer.", "The other side.").write(machine.home)
        dsh.say("gap", "Still here.", Reply("This side."))
        dsh.say("gap", "And here.", Reply("This side goes on."))
        inode = path.stat().st_ino
        report = machine.report("doctor", "--fix", exits=1)
        assert codes(report) >= {"SESSION_OPEN", "SEQ_REPEATED"}
        assert (report["fixed"], path.stat().st_ino) == ([], inode)
    with Host(machine.home, machine.project) as host, host.sdk() as dsh:
        with pytest.raises(errors.JsonRpcError, match="corrupt"):
            dsh.resume("gap")
        (fix,) = machine.report("doctor", "--fix")["fixed"]
        assert (fix["branches"], fix["leftOutTurns"]) == (1, 1)
        (fork,) = machine.report("restore", "--forks", "--session", "gap")["forks"]
        request = recalled(host, dsh, "gap")
        assert ("This side goes on." in request, "The other side." in request) == (True, False)
        assert "The other side." in recalled(host, dsh, fork["sessionId"])


def test_each_mistake_that_disables_every_session(machine, tmp_path):
    (tmp_path / "other").mkdir()
    mistakes = {
        "repeated": (breaking.backup_folder, "WRONG_FOLDER"),
        "two-writers": (breaking.move_folder, "WRONG_FOLDER"),
        "gap": (partial(breaking.copy_to_project, cwd=tmp_path / "other"), "DUPLICATE_ID"),
        "one-frame": (breaking.unpack_beside, "MIXED_COMPRESSION"),
        "one-frame-backed-up": (breaking.unpack, "MIXED_COMPRESSION"),
        "checksum": (breaking.misname, "VERSION_MISMATCH"),
        "zero-tail": (breaking.stray, "STRAY_LOG"),
    }
    with Host(machine.home, machine.project) as host, Web(host) as web:
        for session, (mistake, code) in mistakes.items():
            before = events_of(machine.path(session))[1:]
            mistake(machine.path(session))
            with pytest.raises(Refused):
                web.sessions()
            assert code in codes(machine.report("doctor", exits=1))
            (fix,) = machine.report("doctor", "--fix")["fixed"]
            assert (fix["codes"], fix["leftOut"], fix["mayLackMore"]) == ([code], 0, False)

            header, *after = events_of(machine.path(session))
            assert after == before
            assert set(web.sessions()) >= set(DAMAGE)
            web.create(session, header["cwd"])
            web.say(session, f"Go on with {session}.", Reply("Going on."))
            assert LAST in host.model.steps(f"Go on with {session}.")[0]
