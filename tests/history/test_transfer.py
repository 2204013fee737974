"""Sync, export, import and merge."""

import json
import os
import shutil
import subprocess
import sys

import pytest

from dsh_keeper.storage.folder import FolderStore
from rig.cli import codes
from rig.device import KNOWN, NEW, PASSPHRASE
from rig.logs import Log, files_of, flip


@pytest.fixture
def cloud(tmp_path):
    return tmp_path / "cloud"


@pytest.fixture
def stick(tmp_path):
    return tmp_path / "stick" / "keeper-transfer"


def pair(a, b, cloud):
    log = a.start("s", "one")
    a.report("sync", cloud, env=NEW)
    b.report("sync", cloud, env=KNOWN)
    return log


def test_a_vault_does_not_leave_without_a_key_that_a_person_holds(a, cloud, stick, tmp_path):
    a.start("s", "one")
    for command in (["sync", cloud], ["export", "--to", stick], ["init", "--store", tmp_path / "outside"]):
        assert codes(a.report(*command, exits=2)) == {"NO_RECOVERY_PASSPHRASE"}
    assert not any(path.exists() for path in (cloud, stick, tmp_path / "outside"))
    own = "--store", tmp_path / "outside", "--key-file", tmp_path / "my.key"
    a.report("init", *own)
    assert codes(a.report("export", "--to", stick, *own)) == {"KEEP_THE_KEY"}


def test_joining_reseals_the_local_vault_once_with_its_authors_and_forgets(a, b, cloud):
    shared = b.start("shared", "begun on b")
    b.start("private", "forgotten on b").write(a.home)
    b.report("init", "--device-name", "laptop"), b.report("snapshot"), b.report("forget", "private", "--yes")
    shared.copy(later=9000).say("on a").write(a.home)
    shared.say("on b").write(b.home)
    a.report("snapshot", "--max-chunk-bytes", 1)
    a.report("sync", cloud, env=NEW)
    assert codes(b.report("sync", cloud, exits=2)) == {"NO_KEY"}
    assert codes(b.report("sync", cloud, exits=1, env={"KEEPER_PASSPHRASE": "wrong words"})) == {"WRONG_PASSPHRASE"}

    assert b.report("sync", cloud, env=KNOWN)["remotes"][0]["joined"]
    a.report("sync", exits=3)
    assert [path.name for path in b.store.iterdir()] == [path.name for path in cloud.iterdir()]
    for device in (a, b):
        status = device.report("status")
        assert (status["forgotten"], status["totals"]["sessions"], status["totals"]["archived"]) == (["private"], 1, 1)
        assert [one["sessions"] for one in status["devices"] if one["name"] == "laptop"] == [1]


def test_opening_on_both_sides_is_no_conflict_and_a_second_sync_writes_nothing(a, b, cloud):
    log = pair(a, b, cloud)
    log.copy().opened().write(b.home)
    log.opened().write(a.home)
    for device in (a, b, a):
        assert device.report("sync")["problems"] == []
    before = files_of(cloud), files_of(a.store), files_of(b.store), a.files(), b.files()
    for device in (a, b):
        device.path("s").touch()
        device.report("sync")
    assert (files_of(cloud), files_of(a.store), files_of(b.store), a.files(), b.files()) == before
    assert a.report("status")["totals"]["archived"] == 0


def test_a_sync_with_nothing_new_reads_no_pack_of_the_remote(a, b, cloud, monkeypatch):
    pair(a, b, cloud)
    a.report("sync")
    names, read = [], FolderStore.read

    def spy(store, name, *span):
        names.extend([name] * (store.path == cloud))
        return read(store, name, *span)

    monkeypatch.setattr(FolderStore, "read", spy)
    a.report("sync")
    assert names
    assert [name for name in names if name.endswith(".pack")] == []


def test_a_removed_conversation_stays_away_until_a_restore_or_a_wipe(a, b, cloud):
    a.start("other", "two")
    pair(a, b, cloud)
    for bring_back in (lambda: b.report("restore"), lambda: (b.wipe(), b.report("sync"))):
        shutil.rmtree(b.path("s").parent)
        for _ in range(2):
            assert b.report("sync")["restore"]["leftOut"] == ["s"]
        bring_back()
        assert b.sessions() == ["other", "s"]


def test_an_excluded_project_neither_leaves_nor_arrives(a, b, cloud):
    Log("client", a.project / "client" / "app").say("one").write(a.home)
    Log("hobby", a.project / "hobby").say("two").write(a.home)
    a.report("config", "set", "excludeProjects", a.project / "client")
    b.report("config", "set", "excludeProjects", a.project / "hobby")
    pair(a, b, cloud)
    assert (b.sessions(), b.report("status")["totals"]["sessions"]) == (["s"], 2)


def test_a_missing_remote_is_never_recreated_and_the_others_still_sync(a, cloud, stick):
    a.start("s", "one")
    a.report("sync", cloud, env=NEW), a.report("sync", stick)
    shutil.rmtree(stick.parent)
    a.say("s", "two")
    for named in ([], [stick]):
        assert codes(a.report("sync", *named, exits=3)) == {"REMOTE_MISSING"}
    assert not stick.parent.exists()
    assert len(list(cloud.glob("*/packs/*"))) == len(a.packs())
    assert [bool(one["failure"]) for one in a.report("remote", "list")["remotes"]] == [False, True]
    a.report("remote", "remove", stick)
    a.report("sync")


def test_two_vaults_pushed_to_one_place_at_once_do_not_mix_and_then_become_one(a, b, cloud, tmp_path):
    """As a cloud folder shows it: each machine saw the place empty."""
    a.start("from-a", "one"), b.start("from-b", "two")
    a.report("sync", cloud, env=NEW)
    cloud.rename(tmp_path / "in transit")
    b.report("sync", cloud, env=NEW)
    shutil.copytree(tmp_path / "in transit", cloud, dirs_exist_ok=True)
    for device in (a, b, a):
        device.report("sync", env=KNOWN)
    assert a.sessions() == b.sessions() == ["from-a", "from-b"]
    assert len(list(cloud.iterdir())) == 1
    a.report("verify", "--store", cloud)


def test_the_slower_of_two_first_pushes_joins_the_faster(a, b, cloud, monkeypatch):
    a.start("from-a", "one"), b.start("from-b", "two")
    make_folder = FolderStore.make_folder

    def overtaken(store, name):
        if store.path == cloud:
            monkeypatch.setattr(FolderStore, "make_folder", make_folder)
            a.report("sync", cloud, env=NEW)
        make_folder(store, name)

    b.report("snapshot")
    monkeypatch.setattr(FolderStore, "make_folder", overtaken)
    assert b.report("sync", cloud, env=NEW | KNOWN)["remotes"][0]["joined"]
    assert b.sessions() == ["from-a", "from-b"]
    assert [path.name for path in cloud.iterdir()] == [path.name for path in a.store.iterdir()]


def test_late_half_written_and_twin_files_leave_the_rest_usable(a, b, cloud):
    pair(a, b, cloud)
    a.report("sync")
    held = {}
    for name in ("late", "half", "twin"):
        a.start(name, "text")
        a.report("sync")
        path = next(cloud.glob(f"*/packs/{a.packs()[-1].name}"))
        held[name] = path, path.read_bytes()
    held["late"][0].unlink()
    held["half"][0].write_bytes(held["half"][1][:-600])
    held["twin"][0].rename(held["twin"][0].with_stem(held["twin"][0].stem + " (conflicted copy 2027-01-02)"))
    for litter in (".DS_Store", "Thumbs.db", ".x.pack.icloud"):
        held["twin"][0].with_name(litter).write_bytes(b"litter")
    report = b.report("sync", exits=3)
    assert held["half"][0].name in str(report["problems"])
    assert b.sessions() == ["s", "twin"]
    for name in ("late", "half"):
        held[name][0].write_bytes(held[name][1])
    b.report("sync")
    assert b.files() == a.files()


def test_sync_never_spreads_damage(a, b, cloud):
    pair(a, b, cloud)
    a.say("s", "two")
    a.report("snapshot")
    flip(a.packs()[-1], a.packs()[-1].stat().st_size // 2)
    assert "PACK_DAMAGED" in codes(a.report("sync", exits=1))
    a.report("verify", "--store", cloud)


def test_export_is_incremental_verified_and_tells_nothing_in_clear(a, stick):
    a.start("session-private", "one")
    a.report("init", "--device-name", "desk-machine", env=KNOWN), a.report("snapshot", env=KNOWN)
    source = files_of(a.store)
    assert a.report("export", "--to", stick, env=KNOWN)["verified"]
    assert files_of(a.store) == source == files_of(stick / "vault")
    (path,) = stick.glob("carry-*.json")
    receipt = json.loads(path.read_bytes())
    assert (receipt["kind"], receipt["verified"]["ok"], receipt["totals"]["sessions"]) == ("keeper-carry", True, 1)
    for text in ("session-private", "desk-machine", "Fingerprint", a.folder.parent.name):
        assert text not in path.read_text()
    assert "keeper import" in (stick / "HOW-TO-RECOVER.txt").read_text()

    a.say("session-private", "two")
    a.report("snapshot", env=KNOWN)
    flip(next(stick.glob("vault/*/packs/*")), 40)
    assert a.report("export", "--to", stick, env=KNOWN)["copied"]["files"] == 1
    assert files_of(a.store) == files_of(stick / "vault")


def test_export_keeps_another_vault_that_it_finds_and_refuses_a_damaged_source(a, b, stick):
    for device in (a, b):
        device.start("s", "one")
        device.report("snapshot", env=KNOWN)
        report = device.report("export", "--to", stick, env=KNOWN)
    assert files_of(stick / report["replaced"]) == files_of(a.store)
    flip(a.packs()[-1], 40)
    assert a.report("export", "--to", stick, env=KNOWN, exits=1)["copied"] is None
    assert files_of(stick / "vault") == files_of(b.store)


def test_the_carried_program_runs_with_nothing_installed(a, b, stick):
    a.start("s", "one")
    a.report("snapshot")
    program = a.report("export", "--to", stick, "--with-program", env=NEW)["program"]
    command = [sys.executable, "-I", "-S", program, "import", "--from", ".", "--apply"]
    subprocess.run(command, cwd=stick, env=os.environ | b.env | KNOWN, check=True, capture_output=True)
    assert b.files() == a.files()


def test_import_looks_without_touching_then_merges_under_the_local_key(a, b, stick):
    logs = {name: b.start(name, f"About {name}") for name in ("stored", "ahead", "diverged")}
    logs["stored"].copy().opened().write(a.home)
    for name in ("ahead", "diverged"):
        logs[name].copy().say("on a").write(a.home)
    logs["diverged"].say("on b").write(b.home)
    a.start("new", "About new", version=5)
    b.report("snapshot"), a.report("snapshot"), a.report("export", "--to", stick, env=NEW)
    (stick / "key").mkdir()
    (stick / "key" / "phrase.txt").write_bytes(b"\xef\xbb\xbf" + PASSPHRASE.encode() + b"\r\n")
    (stick / "key" / ".DS_Store").touch()

    before = files_of(b.store), files_of(b.home), files_of(stick)
    report = b.report("import", "--from", stick, "--host-version", "0.2.1")
    assert [(one["sessionId"], one["standing"], one["opens"]) for one in report["sessions"]] == [
        (name, name, name != "new") for name in ("ahead", "diverged", "new", "stored")
    ]
    assert codes(b.report("import", "--from", stick, "--apply", "--on-divergence", "error", exits=1)) == {"DIVERGED"}
    assert (files_of(b.store), files_of(b.home), files_of(stick)) == before

    assert b.report("import", "--from", stick, "--swap")["merged"]["sharedBytes"] > 0
    assert b.path("ahead").read_bytes() == a.path("ahead").read_bytes()
    assert b.report("verify")["totals"]["archived"] == 1
    assert b.report("import", "--from", stick, "--apply")["merged"]["files"] == 0


def test_a_machine_without_a_vault_adopts_the_carried_one_and_keeps_what_is_intact(a, b, stick):
    a.start("hurt", "one"), a.start("whole", "two " * 500)
    a.report("snapshot"), a.report("export", "--to", stick, env=NEW)
    pack = max(stick.glob("vault/*/packs/*"), key=lambda path: path.stat().st_size)
    flip(pack, 28 + int.from_bytes(pack.read_bytes()[24:28]) + 5)
    assert b.report("import", "--from", stick, "--apply", env=KNOWN, exits=1)["adopted"]
    assert b.path("whole").read_bytes() == a.path("whole").read_bytes()
    assert b.report("paths")["keyFile"]
    a.report("export", "--to", stick)
    b.report("import", "--from", stick, "--apply")
    assert b.files() == a.files()


def test_an_unknown_format_is_refused_with_the_next_step(a, b, stick):
    a.report("init"), a.report("export", "--to", stick, env=NEW)
    next(stick.glob("vault/*/vault.json")).write_text('{"format": "dsh-keeper/vault/2"}')
    (problem,) = b.report("import", "--from", stick, env=KNOWN, exits=1)["problems"]
    assert (problem["code"], "Upgrade" in problem["message"]) == ("UNKNOWN_FORMAT", True)


def test_merge_stores_shared_bytes_once_whichever_comes_first(a, b, c, tmp_path):
    log = a.start("s", "one", "two", "three")
    shared = len(b"".join(log.frames[1:]))
    log.copy().say("on b").write(b.home)
    log.say("on a").write(a.home)
    a.report("snapshot", "--key-file", tmp_path / "a.key")
    b.report("snapshot", "--key-file", tmp_path / "b.key", "--max-chunk-bytes", 600)
    sources, results = (files_of(a.store), files_of(b.store)), []
    for first, second in ((a, b), (b, a)):
        out, key = tmp_path / f"out-{first.folder.name}", tmp_path / "out.key"
        command = ["merge", "--out", out, "--out-key", key]
        for option, device in (("--a", first), ("--b", second)):
            command += [option, device.store, f"{option}-key", tmp_path / f"{device.folder.name}.key"]
        assert codes(c.report(*command, "--on-divergence=error", exits=1)) == {"DIVERGED"}
        assert c.report(*command, "--dry-run")["bytesSaved"] == shared
        assert not out.exists()
        report = c.report(*command)
        assert codes(c.report(*command, exits=1)) == {"VAULT_EXISTS"}
        c.report("restore", "--store", out, "--key-file", key, "--forks")
        results.append((report["bytesSaved"], report["totals"], c.files()))
        c.wipe()
    assert results[0] == results[1]
    assert (results[0][0], log.bytes in results[0][2].values()) == (shared, True)
    assert (files_of(a.store), files_of(b.store)) == sources


def test_a_wiped_home_is_refilled_although_a_part_was_restored_first(a, cloud):
    a.start("one", "text"), a.start("two", "text"), a.report("sync", cloud, env=NEW)
    a.wipe()
    assert codes(a.report("status")) == {"HOME_EMPTY"}
    a.report("restore", "--session", "one"), a.report("sync")
    assert a.sessions() == ["one", "two"]


def test_a_removed_remote_or_a_copy_in_the_home_is_no_copy_elsewhere(a, cloud):
    a.start("s", "one"), a.report("sync", cloud, env=NEW)
    a.report("remote", "remove", cloud), a.report("export", "--to", a.home / "backup")
    assert a.report("status")["unprotected"]["onlyOnThisMachine"]


def test_an_intact_twin_is_sent_in_place_of_a_damaged_pack(a, cloud):
    a.start("s", "one"), a.report("snapshot")
    pack = a.packs()[-1]
    pack.with_stem(f"{pack.stem} (conflicted copy)").write_bytes(pack.read_bytes())
    flip(pack, pack.stat().st_size // 2)
    a.report("sync", cloud, env=NEW)
    assert a.report("verify", "--store", cloud)["totals"]["sessions"] == 1


def test_sealing_again_keeps_the_owners_claim_to_turns_that_another_captured_first(a, b, c, cloud, tmp_path):
    log = a.start("s", "one")
    a.report("sync", cloud, env=NEW), b.report("sync", cloud, env=KNOWN), c.report("sync", cloud, env=KNOWN)
    log.copy().say("later, by another").write(c.home)
    log.say("by the owner").write(a.home).write(b.home)
    for device in (b, a, c):
        device.report("snapshot")
    for device in (b, c, a):
        device.keeper("sync")
    a.report("key", "rotate", "--new-key-file", tmp_path / "new.key")
    a.wipe(), a.report("restore")
    assert a.path("s").read_bytes() == log.bytes
