"""Verify, compact, gc, forget and repair."""

import os
import shutil
from collections import namedtuple

import pytest

from dsh_keeper.history import upkeep
from dsh_keeper.history.context import Context
from dsh_keeper.storage.store import open_store
from dsh_keeper.vault.records import Stored
from dsh_keeper.vault.vault import Vault
from rig.cli import codes
from rig.device import KNOWN, NEW
from rig.logs import Log, files_of, flip


def grow(device, turns, session="s"):
    for number in range(turns):
        device.say(session, f"turn {number}") if session in device.sessions() else device.start(session, "first")
        device.report("snapshot")


def spoil_piece(pack):
    flip(pack, 28 + int.from_bytes(pack.read_bytes()[24:28]) + 5)


def sealed_content(device, store):
    """All that the key can get out of any file in a copy, replaced ones included."""
    own = Context(home=device.home, keeper_dir=device.keeper_dir).vault()
    copy, found = Vault(open_store(store), own.id, own.master_key).refresh(), b""
    for pack_id, entries in copy.files.items():
        for record in copy.open_pack(pack_id, entries[0]).pack.index.records:
            found += repr(record).encode() + (copy.read(record) if isinstance(record, Stored) else b"")
    return found


def swap_with_previous(packs):
    first, second = (pack.read_bytes() for pack in packs[-2:])
    packs[-2].write_bytes(second), packs[-1].write_bytes(first)


@pytest.mark.parametrize(
    ("spoil", "code", "session"),
    [
        (lambda packs: spoil_piece(packs[-1]), "PIECE_DAMAGED", "second"),
        (lambda packs: flip(packs[-1], 40), "PACK_DAMAGED", None),
        (lambda packs: os.truncate(packs[-1], packs[-1].stat().st_size - 600), "PACK_TRUNCATED", "second"),
        (lambda packs: packs[1].unlink(), "PACK_MISSING", "first"),
        (lambda packs: packs[-1].unlink(), "ROLLED_BACK", "second"),
        (swap_with_previous, "PACK_UNREADABLE", "second"),
        (lambda packs: next(packs[0].parents[1].glob("vault.json")).unlink(), "MARKER_DAMAGED", None),
    ],
)
@pytest.mark.parametrize("source", ["the home", "a copy"])
def test_verify_names_the_damage_and_repair_heals_it(a, tmp_path, spoil, code, session, source):
    grow(a, 1, "first"), grow(a, 1, "second")
    expected = a.files()
    shutil.copytree(a.store, tmp_path / "copy")
    a.report("verify")
    spoil(a.packs())
    assert (code, session) in [(one["code"], one["sessionId"]) for one in a.report("verify", exits=1)["problems"]]
    if source == "a copy":
        a.wipe()
        a.report("repair", "--from", tmp_path / "copy")
        assert files_of(a.store) == files_of(tmp_path / "copy")
    else:
        assert a.report("repair")["lost"] == []
        a.wipe()
    assert a.report("verify")["problems"] == []
    a.report("restore")
    assert a.files() == expected


def test_repair_says_what_is_lost_and_a_good_copy_still_brings_it_back(a, tmp_path):
    a.start("lost", "one"), a.start("whole", "two")
    a.report("snapshot")
    expected = a.files()
    shutil.copytree(a.store, tmp_path / "copy")
    a.wipe()
    spoil_piece(a.packs()[-1])
    report = a.report("repair", exits=1)
    assert [(one["sessionId"], one["what"][:10]) for one in report["lost"]] == [("lost", "bytes 0 to")]
    a.report("verify")
    a.report("import", "--from", tmp_path / "copy", "--apply")
    assert a.files() == expected


def test_repair_opens_a_vault_whose_slots_are_gone_through_its_copy(a, tmp_path):
    grow(a, 1)
    shutil.copytree(a.store, tmp_path / "copy")
    shutil.rmtree(next(a.store.glob("*/keys")))
    assert codes(a.report("verify", exits=1)) == {"BAD_SLOT"}
    a.report("repair", "--from", tmp_path / "copy")
    assert files_of(a.store) == files_of(tmp_path / "copy")


def test_compaction_states_its_reason_and_gc_deletes_only_what_is_verified(a):
    grow(a, 4)
    expected, before = a.files(), files_of(a.store)
    assert a.report("compact", "--dry-run")["reason"].startswith("5 small packs")
    assert files_of(a.store) == before
    assert a.report("compact")["packsAfter"] == 1
    assert (a.report("gc")["removable"], len(a.packs())) == (5, 6)

    replacement = a.packs()[-1]
    sound = replacement.read_bytes()
    spoil_piece(replacement)
    assert a.report("gc", "--yes", exits=3)["deleted"] == 0
    a.report("repair")  # from the packs that it replaced
    assert replacement.read_bytes() == sound
    a.report("gc", "--yes")
    a.wipe()
    a.report("verify"), a.report("restore")
    assert (a.packs(), a.files()) == ([replacement], expected)


def test_a_damaged_pack_or_a_full_disk_stops_compaction(a, monkeypatch):
    grow(a, 3)
    damaged = a.packs()[-1]
    spoil_piece(damaged)
    with monkeypatch.context() as patch:
        patch.setattr(shutil, "disk_usage", lambda _: namedtuple("Usage", "free")(10))
        assert "free space" in a.report("compact")["reason"]
    assert a.report("compact", exits=3)["gathered"] == 3
    a.report("gc", "--yes")
    assert damaged.exists()


def test_files_stay_few_in_every_copy_with_nobody_attending(a, b, tmp_path, monkeypatch):
    cloud = tmp_path / "cloud"
    for device, key in ((a, NEW), (b, KNOWN)):
        device.report("config", "set", "compactMinPacks", 4)
        device.start(device.folder.name, "first")
        device.report("sync", cloud, env=key)

    def work(rounds):
        for number in range(rounds):
            for device in (a, b):
                device.say(device.folder.name, f"turn {number}")
                device.report("sync")
        return [len(list(store.glob("*/packs/*"))) for store in (a.store, b.store, cloud)]

    assert min(work(6)) > 10  # nothing goes within the grace period
    monkeypatch.setattr(upkeep, "GRACE_SECONDS", 0)
    monkeypatch.setattr(upkeep, "OWN_GRACE_SECONDS", 0)
    assert max(work(10)) <= 8
    a.report("sync")
    assert a.files() == b.files()
    for store in (a.store, b.store, cloud):
        a.report("verify", "--store", store)


def private_conversation(device):
    log = Log("private", device.project, compressed=False).say("Tax matters", image=b"own picture")
    log.say("more", image=b"shared picture").write(device.home)
    device.start("child", "delegated sums", compressed=False, origin="subagent", parentSession="private")
    Log("fork", device.project, compressed=False, parentSession="private").say("x", image=b"shared picture").write(
        device.home
    )
    return log


def test_forget_erases_from_every_copy_and_keeps_it_out(a, b, tmp_path):
    cloud = tmp_path / "cloud"
    private_conversation(a)
    a.report("sync", cloud, env=NEW), b.report("sync", cloud, env=KNOWN), b.report("compact"), b.report("sync")
    before = files_of(a.store)
    planned = a.report("forget", "Tax")
    assert (planned["sessions"], planned["attachments"], planned["forks"]) == (["private", "child"], 1, ["fork"])
    assert str(a.path("private")) in planned["stillOnDisk"]
    assert files_of(a.store) == before

    a.report("forget", "Tax", "--yes")
    a.say("private", "Tax again")
    for device in (a, b, a):
        device.report("sync")
    for store in (a.store, b.store, cloud):
        content = sealed_content(a, store)
        assert [text in content for text in (b"Tax", b"delegated", b"own pic", b"shared pic")] == [0, 0, 0, 1]
        assert a.report("verify", "--store", store)["problems"] == []
    assert b.report("status")["forgotten"] == ["child", "private"]

    assert a.report("forget", "priv", "--undo")["sessions"] == ["child", "private"]
    a.report("sync")
    b.wipe()
    b.report("sync")
    assert b.files() == a.files()


def test_turns_that_arrive_after_a_forget_are_kept_and_reported(a, b, tmp_path):
    private_conversation(a)
    a.report("sync", tmp_path / "cloud", env=NEW), b.report("sync", tmp_path / "cloud", env=KNOWN)
    b.say("private", "late words")
    b.report("snapshot")
    a.report("forget", "private", "--yes")
    for device in (a, b, a):
        device.report("sync")
    assert codes(a.report("status")) == {"ARRIVED_AFTER_FORGET"}
    assert [text in sealed_content(a, a.store) for text in (b"Tax", b"late words")] == [False, True]
    a.report("forget", "private", "--yes")
    assert b"late words" not in sealed_content(a, a.store)


def test_importing_another_vault_does_not_bring_a_forgotten_conversation_back(a, b):
    log = private_conversation(a)
    log.write(b.home)
    a.report("snapshot"), b.report("snapshot", "--max-chunk-bytes", 1, env=KNOWN)
    a.report("forget", "private", "--yes")
    a.report("import", "--from", b.store, "--apply", env=KNOWN)
    assert [text in sealed_content(a, a.store) for text in (b"Tax", b"own pic")] == [False, False]


def test_a_snapshot_heals_a_blob_that_a_forget_took_from_under_it(a, b, tmp_path):
    Log("old", a.project).say("one", image=b"picture").write(a.home)
    a.report("sync", tmp_path / "cloud", env=NEW), b.report("sync", tmp_path / "cloud", env=KNOWN)
    Log("new", b.project).say("two", image=b"picture").write(b.home)
    b.report("snapshot"), a.report("forget", "old", "--yes"), a.report("sync")
    b.report("sync"), b.report("sync")
    a.wipe()
    a.report("sync")
    assert b"picture" in a.files().values()
