import os
import random

import pytest

from dsh_keeper.dsh import frames
from rig.cli import codes
from rig.logs import Log, files_of, flip
from rig.tokens import github_token


def noise(size, seed=1):
    return random.Random(seed).randbytes(size // 2).hex()


def restored(device):
    device.wipe()
    device.report("restore")
    return device.files()


@pytest.mark.parametrize("compressed", [True, False])
@pytest.mark.parametrize("chunk", [1, 700, 1 << 20])
def test_later_snapshots_add_only_the_new_frames(a, compressed, chunk):
    log = a.start("s", "one", "two", compressed=compressed)
    a.report("snapshot", "--max-chunk-bytes", chunk)
    before = len(log.bytes)
    log.say("three").write(a.home)
    assert a.report("snapshot", "--max-chunk-bytes", chunk)["bytes"] == len(log.bytes) - before
    assert a.packs()[-1].stat().st_size < len(log.bytes) - before + 2000
    assert a.files() == restored(a)


def test_nothing_new_writes_nothing_even_after_a_touch_or_without_caches(a):
    a.start("s", "one")
    a.report("snapshot")
    home, vault = files_of(a.home), files_of(a.store)
    os.utime(a.path("s"))
    assert a.report("snapshot")["upToDate"] == 1
    for path in (a.keeper_dir / "cache").glob("*/*"):
        path.write_bytes(b"broken")
    assert a.report("snapshot")["sessions"] == []
    assert (files_of(a.home), files_of(a.store)) == (home, vault)


def test_a_frame_larger_than_a_piece_and_a_blob_of_several_come_back(a):
    Log("s", a.project).say("big", noise(6 << 20), file=("big.bin", noise(5 << 19).encode())).say("after").write(a.home)
    assert a.report("snapshot")["chunks"] > 3
    assert a.files() == restored(a)


def test_a_torn_frame_waits_until_it_is_whole(a):
    log = a.start("s", "one")
    whole = log.bytes
    log.say("two")
    a.path("s").write_bytes(log.bytes[: len(whole) + 20])
    assert a.report("snapshot")["sessions"][0]["tornTail"]
    assert a.report("status")["unprotected"]["uncaptured"] == []
    log.write(a.home)
    a.report("snapshot")
    assert list(restored(a).values()) == [log.bytes]


def test_a_future_generation_is_kept_whatever_its_events_look_like(a):
    log = Log("s", a.project, version=9)
    log.frames += [frames.encode(b'{"kind":"new"}\nnot even json\n', True)]
    log.write(a.home)
    assert a.report("snapshot")["problems"] == []
    assert a.files() == restored(a)


def repeat_last_frame(log):
    return log.bytes + log.frames[-1]


def flip_in_the_middle(log):
    data = bytearray(log.bytes)
    data[len(log.frames[0]) + len(log.frames[1]) + 40] ^= 1
    return bytes(data)


@pytest.mark.parametrize(
    ("spoil", "is_damage"),
    [
        (lambda log: b"".join(log.frames[:3]), False),
        (lambda log: Log("s", log.cwd).say("one").say("edited").bytes, False),
        (repeat_last_frame, True),
        (flip_in_the_middle, True),
        (lambda log: log.bytes + bytes(4096), True),
    ],
    ids=["shortened", "rewritten", "repeated", "flipped", "zero tail"],
)
def test_a_spoilt_log_never_displaces_the_good_one(a, spoil, is_damage):
    log = a.start("s", "one", "two")
    a.report("snapshot")
    a.path("s").write_bytes(spoil(log))
    assert codes(a.report("snapshot", exits=3 * is_damage)) == ({"BAD_LOG"} if is_damage else set())
    assert a.report("verify")["ok"]
    assert list(restored(a).values()) == [log.bytes]


def test_good_turns_before_the_damage_are_restored(a):
    log = a.start("s", "one")
    a.report("snapshot")
    a.path("s").write_bytes(repeat_last_frame(log.say("two")))
    a.report("snapshot", exits=3)
    assert list(restored(a).values()) == [log.bytes]


def test_a_log_that_was_never_sound_comes_back_as_it_was_with_a_warning(a):
    spoilt = repeat_last_frame(a.start("s", "one"))
    a.path("s").write_bytes(spoilt)
    a.report("snapshot", exits=3)
    a.wipe()
    assert codes(a.report("restore")) == {"RESTORED_DAMAGED"}
    assert a.path("s").read_bytes() == spoilt


def test_a_deleted_log_stays_in_the_vault(a):
    a.start("gone", "one"), a.start("kept", "two")
    a.report("snapshot")
    before = a.files()
    a.path("gone").unlink()
    a.report("snapshot")
    assert restored(a) == before


def test_one_unreadable_log_does_not_stop_the_others(a):
    a.start("bad", "one"), a.start("good", "two"), a.start("folder", "three")
    a.path("bad").write_bytes(b"this is no log")
    path = a.path("folder")
    path.unlink()
    path.mkdir()
    report = a.report("snapshot", exits=3)
    assert (codes(report), [one["sessionId"] for one in report["sessions"]]) == (
        {"BAD_HEADER", "READ_FAILED"},
        ["good"],
    )
    assert a.report("status")["unprotected"]["unreadable"] == ["bad", "folder"]


def test_nothing_readable_leaks_and_credentials_stay_out(a):
    Log("session-private", a.project, compressed=False).say("confidential plan", image=b"picture bytes").write(a.home)
    (a.home / ".credentials.yaml").write_text("key: host-credential")
    a.report("init", "--device-name", "desk-machine")
    a.report("snapshot")
    stored = files_of(a.store) | files_of(a.keeper_dir / "cache")
    everything = repr(list(stored)).encode() + b"".join(stored.values())
    for text in ("session-private", "confidential", "picture", "desk-machine", "project"):
        assert text.encode() not in everything
    assert ".credentials.yaml" not in restored(a)
    assert not (a.home / ".credentials.yaml").exists()


def test_session_interval_and_dry_run_limit_what_is_written(a):
    a.start("session-first", "Trip to the coast"), a.start("session-second", "two")
    assert len(a.report("snapshot", "--dry-run")["sessions"]) == 2
    assert not a.store.exists()
    assert [one["sessionId"] for one in a.report("snapshot", "--session", "fir")["sessions"]] == ["session-first"]
    a.say("session-first", "more")
    throttled = a.report("snapshot", "--min-interval", 60_000, "--session", "trip to")
    assert throttled["skipped"] == [{"sessionId": "session-first", "code": "THROTTLED"}]
    assert 0 < throttled["dueInMs"] <= 60_000
    assert len(a.report("snapshot", "--min-interval", 60_000, "--force")["sessions"]) == 2
    assert codes(a.report("snapshot", "--session", "session-", exits=2)) == {"AMBIGUOUS_SESSION"}


def test_each_blob_is_stored_once_and_checked_against_its_hash(a):
    for name in ("one", "two"):
        Log(name, a.project).say("look", image=b"shared").say("and", image=f"own {name}".encode()).write(a.home)
    blobs = {path.read_bytes(): path for path in a.home.glob("attachments/v1/objects/*/*")}
    blobs[b"own one"].unlink()
    flip(blobs[b"own two"], 0)
    report = a.report("snapshot", exits=3)
    assert codes(report) == {"ATTACHMENT_MISSING", "ATTACHMENT_MISMATCH"}
    assert (len(report["sessions"]), len(report["attachments"])) == (2, 1)
    assert a.report("status")["unprotected"]["lackingAttachments"] == ["one", "two"]
    blobs[b"own one"].write_bytes(b"own one")
    assert len(a.report("snapshot")["attachments"]) == 1
    assert codes(a.report("attachments", exits=3)) == {"ATTACHMENT_MISMATCH"}


def test_without_scanning_and_attachments_no_body_is_decoded_and_backfill_catches_up(a, monkeypatch):
    Log("s", a.project).say("look", file=("笔记 1.txt", b"notes")).write(a.home)
    with monkeypatch.context() as patch:
        decoded, decode = [], frames.decode
        patch.setattr(frames, "decode", lambda *how: (decoded.append(text) or text for text in decode(*how)))
        a.report("snapshot", "--no-secret-scan", "--no-attachments")
    assert [text.count(b"\n") for text in decoded] == [1]
    assert len(a.report("attachments", "--dry-run")["attachments"]) == 1
    assert len(a.report("attachments")["attachments"]) == 1
    assert a.report("attachments")["attachments"] == []
    assert a.files() == restored(a)


def test_a_secret_is_captured_and_flagged_by_rule_and_line_but_never_shown(a):
    token = github_token()
    a.start("s", "hello")
    a.report("snapshot")
    a.say("s", f"use {token}")
    result = a.keeper("snapshot", "--dry-run")
    assert "github-token on line 11" in result.err
    assert token not in result.out + result.err
    assert a.report("snapshot")["flagged"] == [{"sessionId": "s", "rule": "github-token", "line": 11}]
    assert a.report("status")["flagged"] == ["s"]
    assert a.files() == restored(a)


@pytest.mark.parametrize("override", [["--force"], ["--allow-rule", "github-token"]])
def test_quarantine_writes_nothing_of_the_session_until_it_is_overridden(a, override):
    gate = "snapshot", "--on-secret", "quarantine", "--max-chunk-bytes", 1
    a.start("s", "harmless", f"use {github_token()}"), a.start("other", "fine")
    for _ in range(2):
        assert a.report(*gate, exits=3)["quarantined"] == ["s"]
        status = a.report("status")
        assert (status["unprotected"]["quarantined"], status["totals"]["sessions"]) == ({"s": ["github-token"]}, 1)
    a.report(*gate, *override)
    assert a.report("status")["unprotected"]["quarantined"] == {}


def test_status_says_what_is_not_protected(a, tmp_path):
    a.start("s", "one")
    a.report("snapshot")
    a.say("s", "two")
    text = a.keeper().out
    assert "1 conversation with" in text
    assert "only on this machine" in text
    assert "(UTC" in text
    a.report("sync", tmp_path / "cloud", env={"KEEPER_NEW_PASSPHRASE": "a long passphrase"})
    assert "Everything in this home is captured" in a.keeper("status").out
    a.say("s", "three")
    a.report("snapshot")
    assert a.report("status")["unprotected"]["notYetCopied"] == ["s"]


def test_a_quarantine_outlasts_the_option_that_made_it(a):
    a.start("s", "one", f"use {github_token()}")
    a.report("snapshot", "--on-secret", "quarantine", exits=3)
    assert a.report("snapshot", exits=3)["quarantined"] == ["s"]
    assert a.report("snapshot", "--on-secret", "flag")["chunks"] == 1


def test_a_secret_that_the_title_cuts_short_is_masked_and_counted_once(a):
    password = "Hu7" + github_token()[4:16]
    a.start("url", f"connect to postgres://admin:{password}@db.internal/prod")
    a.start("token", f"my token {github_token()}")
    a.report("snapshot")
    shown = "".join(a.keeper(*command).out for command in (["inventory"], ["extract", "url"], ["forget", "url"]))
    assert password[:4] not in shown
    assert len(a.report("secrets")["secrets"]) == 2
