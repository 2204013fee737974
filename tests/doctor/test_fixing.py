"""A fix loses no byte, can be interrupted and repeated, and is not undone by what follows it."""

import json
import random
import shutil
from functools import partial
from itertools import count
from pathlib import Path

import pytest

from dsh_keeper.dsh import frames, layout
from rig import breaking, faults, tokens
from rig.cli import codes
from rig.device import PASSPHRASE, Device
from rig.logs import Log, events_of, files_of, flip

TURNS = ("one", "two", "three", "four")
DAMAGE = {
    "repeat": partial(breaking.repeat_frame, text="two"),
    "gap": partial(breaking.drop_frame, text="three"),
    "first-gap": partial(breaking.drop_frame, text='"one"'),
    "checksum": partial(breaking.spoil_checksum, text="three"),
    "zero-frame": partial(breaking.zero_frame, text="three"),
    "zero-tail": breaking.zero_tail,
    "one-frame": breaking.recompress,
    "backup": breaking.backup_folder,
    "moved": breaking.move_folder,
    "unpacked": breaking.unpack,
    "misnamed": breaking.misname,
    "stray": breaking.stray,
}


@pytest.fixture(autouse=True)
def quick_disk_and_known_key(monkeypatch):
    monkeypatch.setenv("KEEPER_PASSPHRASE", PASSPHRASE)
    with faults.unflushed():
        yield


def prompts(path):
    return [event["data"]["content"][0]["text"] for event in events_of(path) if event["type"] == "user/message"]


def fix(device, **options):
    return device.report("doctor", "--fix", **options)


@pytest.mark.parametrize("when", ["never", "before", "after"])
def test_a_fix_keeps_the_original_and_stands(a, b, tmp_path, when):
    """`when` the vault saw the logs, relative to their breaking."""
    for session in DAMAGE:
        a.start(session, *TURNS)
    sound = a.files()
    if when == "before":
        a.report("snapshot")
    for session, damage in DAMAGE.items():
        damage(a.path(session))
    broken = a.files()
    if when != "never":
        a.report("snapshot", exits=3)
    assert a.report("doctor", exits=1)["fixable"] == len(DAMAGE)
    assert a.files() == broken

    fixes = {one["sessionId"]: one for one in fix(a)["fixed"]}
    fixed = a.files()
    assert fixed.keys() == sound.keys()
    short = {} if when == "before" else {"gap": 2, "first-gap": 0, "checksum": 2, "zero-frame": 2}
    for session in DAMAGE:
        assert prompts(a.path(session)) == list(TURNS[: short.get(session, 4)]), session
        assert bool(fixes[session]["leftOut"]) == (session in short)
        assert fixes[session]["mayLackMore"] == (session in short or session == "zero-tail"), session
    if when == "before":
        assert fixed == sound

    gone = set(broken.values()) - set(fixed.values())
    assert gone <= set(files_of(layout.set_aside(a.home)).values())
    a.report("doctor", "--originals", tmp_path / "out")
    assert gone <= set(files_of(tmp_path / "out").values())

    assert fix(a)["fixed"] == []
    assert a.report("sync", tmp_path / "remote")["problems"] == []
    assert a.files() == fixed
    b.report("sync", tmp_path / "remote")
    assert b.files() == fixed
    a.say("gap", "five")
    for device in (a, b):
        device.report("sync")
    assert prompts(b.path("gap"))[-1] == "five"
    assert a.report("verify")["totals"]["attachments"] == 0


@pytest.mark.parametrize("kind", ["gap", "backup", "moved", "unpacked"])
def test_a_fix_that_fails_at_any_step_is_finished_by_the_next(a, tmp_path, kind):
    a.start("other", "one")
    a.report("snapshot")
    a.start("notes", *TURNS)
    DAMAGE[kind](a.path("notes"))
    broken = set(a.files().values())
    shutil.copytree(a.folder, tmp_path / "start")
    fix(a)
    goal = a.files()
    for step in count():
        shutil.rmtree(a.folder)
        shutil.copytree(tmp_path / "start", a.folder)
        with faults.intercepted(failure := faults.Failure("pulled out", step)):
            a.keeper("doctor", "--fix")
        if not failure.struck:
            break
        assert set(a.files().values()) <= broken | set(goal.values()), failure.struck
        assert any("/notes/" in name for name in a.files())
        fix(a)
        assert a.files() == goal, failure.struck
        assert broken <= set(files_of(a.home).values())
    assert step > 5


def test_any_flipped_bit_is_found_and_mended_from_the_vault(a):
    log = a.start("notes", "one", "two")
    a.report("snapshot")
    path, expected = a.path("notes"), events_of(a.path("notes"))
    starts = [len(b"".join(log.frames[:number])) for number in range(len(log.frames) - 1)]
    offsets = [start + 7 for start in starts] + random.Random(0).sample(range(starts[-1]), 25)  # a block's length
    for offset in offsets:
        log.write(a.home)
        flip(path, offset)
        fix(a)
        assert events_of(path) == expected, offset


def test_what_follows_a_gap_is_kept_readable(a):
    a.start("notes", *TURNS)
    breaking.zero_frame(a.path("notes"), "two")
    result = a.keeper("doctor", "--fix")
    assert "Left out: 15 readable events, with 2 turns." in result.out
    (left_out,) = layout.set_aside(a.home).glob("*/*/notes/left-out.jsonl")
    assert prompts(left_out) == ["three", "four"]


@pytest.mark.parametrize("longer", ["first", "second"])
def test_of_two_writers_the_longer_side_stays_visible_and_the_other_is_a_branch(a, b, tmp_path, longer):
    start = a.start("notes", "one")
    first, second = start.copy(later=9000 * (longer != "first")), start.copy(later=9000 * (longer != "second") + 1)
    first.say("first").write(a.home)
    a.report("snapshot")
    second.say("second")
    mixed = first.frames + second.frames[3:]
    a.path("notes").write_bytes(b"".join(mixed))
    going_on = (first if longer == "first" else second).copy(later=0)
    going_on.add(("command/run", {"name": "x"})).say("more")
    if longer == "first":  # the second writer stopped within a turn
        mixed = [*first.frames, second.frames[3]]
    a.path("notes").write_bytes(b"".join(mixed + going_on.frames[5:]))
    a.report("snapshot", exits=3)
    assert fix(a)["fixed"][0]["branches"] == 1
    a.report("sync", tmp_path / "remote")
    b.report("sync", tmp_path / "remote")
    assert prompts(a.path("notes")) == prompts(b.path("notes")) == ["one", longer, "more"]
    (fork,) = b.report("restore", "--forks")["forks"]
    assert prompts(b.path(fork["sessionId"])) == ["one", "second" if longer == "first" else "first"]


def test_a_copy_in_the_wrong_place_mends_the_log(a):
    a.start("notes", "one", "two")
    breaking.backup_folder(a.path("notes"))
    sound = a.say("notes", "three").bytes
    breaking.zero_frame(a.path("notes"), "two")
    fix(a)
    assert (a.sessions(), a.path("notes").read_bytes()) == (["notes"], sound)


@pytest.mark.parametrize("version", [3, 4])
def test_of_two_conversations_with_one_id_the_other_stays_within_reach(a, tmp_path, version):
    a.start("test", "earlier", version=version)
    (tmp_path / "other").mkdir()
    Log("test", tmp_path / "other", created=1_799_000_000_000).say("later").write(a.home)
    assert fix(a)["fixed"][0]["branches"] == 1
    assert prompts(a.path("test")) == ["later"]
    (fork,) = a.report("restore", "--forks")["forks"]
    assert prompts(a.path(fork["sessionId"])) == ["earlier"]


def test_a_log_in_the_place_of_another_makes_room_for_it(a):
    logs = [a.start(name, name) for name in ("first", "second")]
    sound = a.files()
    breaking.stray(a.path("first"))
    logs[1].path(a.home).rename(logs[0].path(a.home))
    fix(a)
    assert a.files() == sound


def test_a_ruined_migration_gives_way_to_the_older_format(a):
    older = a.start("notes", "one", "two", version=3)
    newer = Log("notes", a.project).say("one").say("two")
    newer.frames[1:] = [frames.encode(breaking.text_of(b"".join(newer.frames[1:])), True)]
    flip(newer.write(a.home).path(a.home), -1)
    fix(a)
    assert a.path("notes").read_bytes() == older.bytes
    a.report("restore")
    assert a.path("notes").read_bytes() == older.bytes


def test_what_holds_no_conversation_is_set_aside_and_may_come_from_elsewhere(a, b, tmp_path):
    log = b.start("notes", "one")
    b.report("sync", tmp_path / "remote")
    for session in ("notes", "other"):
        a.start(session, "one")
    a.report("snapshot", "--session", "other")
    breaking.zero_all(a.path("notes"))
    a.report("snapshot", exits=3)
    (a.path("other").parents[1] / "export.jsonl").write_text('{"mine": true}\n')
    assert [one["log"] for one in fix(a)["fixed"]] == [None, None]
    assert a.sessions() == ["other"]
    assert b'{"mine": true}\n' in files_of(layout.set_aside(a.home)).values()
    a.report("sync", tmp_path / "remote")
    assert a.path("notes").read_bytes() == log.bytes


def test_a_plain_log_as_an_editor_saves_it(a):
    log = a.start("notes", "one", "two", compressed=False)
    expected = events_of(a.path("notes"))
    a.path("notes").write_bytes(b"\xef\xbb\xbf" + log.bytes.replace(b"\n", b"\r\n").rstrip())
    fix(a)
    assert events_of(a.path("notes")) == expected
    a.path("notes").write_bytes(log.bytes.replace(b'"two"}', b'"t"wo"}'))
    assert "BAD_EVENT" in codes(a.report("doctor", exits=1))
    fix(a)
    assert events_of(a.path("notes")) == expected


def test_a_home_that_is_set_to_plain_logs_keeps_them(a):
    for session in ("one", "two", "plain"):
        a.start(session, "one", compressed=session != "plain")
    (a.home / "cordis.patch.yml").write_text("- id: session-persistence-jsonl\n  config:\n    compression: none\n")
    fix(a)
    assert {Path(name).suffix for name in a.files()} == {".jsonl"}


def test_attachments_come_back_from_the_vault_or_their_twin(a):
    log = Log("notes", a.project).say("one", image=b"picture").write(a.home)
    a.report("snapshot")
    log.say("two", file=("a.txt", b"text")).say("three", image=b"lost").write(a.home)
    sound = a.files()
    paths = {data: a.home / name for name, data in sound.items()}
    paths[b"picture"].write_bytes(bytes(7))
    paths[b"text"].unlink()
    paths[b"lost"].unlink()
    assert codes(a.report("doctor", exits=1)) >= {"ATTACHMENT_MISSING", "ATTACHMENT_MISMATCH"}
    report = fix(a, exits=1)
    assert (len(report["attachments"]), report["fixable"]) == (2, 0)
    assert a.files() == {name: data for name, data in sound.items() if data != b"lost"}
    assert list(files_of(layout.set_aside(a.home)).values()) == [bytes(7)]


@pytest.mark.parametrize("why", ["forgotten", "excluded", "quarantined"])
def test_a_fix_lets_nothing_into_the_vault_that_is_kept_out(a, why):
    a.report("init")
    a.start("notes", "one", f"Use {tokens.github_token()} here.")
    if why == "forgotten":
        a.report("snapshot")
        a.report("forget", "notes", "--yes")
    else:
        setting = ("excludeProjects", json.dumps([str(a.project)])) if why == "excluded" else ("onSecret", "quarantine")
        a.report("config", "set", *setting)
    breaking.zero_tail(a.path("notes"))
    packs = a.packs()
    (fixed,) = fix(a)["fixed"]
    assert (fixed["inVault"], len(fixed["setAside"]), a.packs()) == (False, 1, packs)


def test_forget_reaches_the_kept_original_and_names_the_one_on_disk(a, tmp_path):
    a.start("notes", "one")
    breaking.backup_folder(a.path("notes"))
    (kept,) = fix(a)["fixed"][0]["setAside"][:1]
    report = a.report("forget", "notes", "--yes")
    assert any(Path(kept).is_relative_to(place) for place in report["stillOnDisk"])
    assert a.report("doctor", "--originals", tmp_path / "out")["files"] == []


def test_without_the_key_the_home_is_checked_and_not_changed(a, tmp_path, monkeypatch):
    a.start("notes", "one")
    a.report("snapshot")
    breaking.zero_tail(a.path("notes"))
    stranger, broken = Device(tmp_path / "stranger"), a.files()
    monkeypatch.delenv("KEEPER_PASSPHRASE")
    places = "--home", a.home, "--store", a.store
    assert codes(stranger.report("doctor", *places, exits=1)) == {"NO_KEY", "ZERO_FILLED"}
    assert codes(stranger.report("doctor", "--fix", *places, exits=2)) == {"NO_KEY"}
    assert a.files() == broken
