import json
import os
import shutil

import pytest

from dsh_keeper.history.context import Context
from dsh_keeper.history.init import init
from dsh_keeper.reports import UsageError
from dsh_keeper.vault import lifecycle, slots
from dsh_keeper.vault.catalogue import Catalogue
from dsh_keeper.vault.records import SlotRemoval
from rig.cli import codes
from rig.device import KNOWN, NEW, PASSPHRASE
from rig.logs import files_of, flip

OTHER = "quite another phrase"


def opens(device, passphrase, *where):
    return device.keeper("verify", *where, env={"KEEPER_PASSPHRASE": passphrase}).code == 0


def test_init_generates_a_private_key_never_prints_it_and_overwrites_nothing(a):
    result = a.keeper("init")
    (key,) = (a.keeper_dir / "keys").iterdir()
    assert key.read_text().strip() not in result.out + result.err
    assert os.name == "nt" or key.stat().st_mode & 0o777 == 0o600
    before = files_of(a.keeper_dir)
    assert codes(a.report("init", exits=1)) == {"VAULT_EXISTS"}
    assert files_of(a.keeper_dir) == before


def test_a_short_passphrase_is_refused_and_a_real_one_is_stretched(a, monkeypatch):
    assert codes(a.report("init", exits=2, env={"KEEPER_PASSPHRASE": "short"})) == {"WEAK_PASSPHRASE"}
    assert not a.store.exists()
    monkeypatch.setattr(slots, "PASSPHRASE_COST", slots.Argon2id())
    a.report("init", env={"KEEPER_PASSPHRASE": "cafe\u0301 ｐａｓｓ words"})
    slot = json.loads(next(a.store.glob("*/keys/*")).read_bytes())
    assert slot["argon2id"] == {"memoryKib": 65536, "passes": 3, "lanes": 4}
    assert opens(a, "café pass words")
    assert not (a.keeper_dir / "keys").exists()


def test_the_key_comes_from_the_file_then_the_variable_then_this_machine(a, tmp_path):
    assert codes(a.report("status", exits=2)) == {"NO_VAULT"}
    a.report("init"), a.report("key", "add", env=NEW), a.report("key", "add", "--new-key-file", tmp_path / "my.key")
    assert "stored key" in a.report("status")["keySource"]
    assert a.report("status", env=KNOWN)["keySource"] == "KEEPER_PASSPHRASE"
    assert "my.key" in a.report("status", "--key-file", tmp_path / "my.key", env=KNOWN)["keySource"]
    assert codes(a.report("status", exits=1, env={"KEEPER_PASSPHRASE": OTHER})) == {"WRONG_PASSPHRASE"}


def test_a_command_never_picks_up_another_vaults_key(a, b):
    a.report("init"), b.report("init")
    assert codes(a.report("verify", "--store", b.store, exits=2)) == {"NO_KEY"}


@pytest.mark.parametrize(
    ("data", "code"),
    [
        (b"\xef\xbb\xbf%b\r\n" % PASSPHRASE.encode(), None),
        (b"\n  %b \n\nnotes\n" % PASSPHRASE.encode(), None),
        (PASSPHRASE.encode("utf-16"), "BAD_KEY_FILE"),
        (b" \r\n", "BAD_KEY_FILE"),
        (b"x" * 100_000, "BAD_KEY_FILE"),
    ],
    ids=["BOM and CRLF", "blanks", "UTF-16", "empty", "huge"],
)
def test_key_files_as_people_save_them(a, tmp_path, data, code):
    a.report("init", env=KNOWN)
    (tmp_path / "key").write_bytes(data)
    assert codes(a.report("verify", "--key-file", tmp_path / "key", exits=2 if code else 0)) == {code} - {None}


def test_a_new_passphrase_is_asked_twice(a, tmp_path):
    def create(*answers):
        asked = iter(answers)
        init(Context(store=tmp_path / "outside", home=a.home, keeper_dir=a.keeper_dir, ask=lambda _: next(asked)))

    with pytest.raises(UsageError, match="differ"):
        create(PASSPHRASE, OTHER)
    create(PASSPHRASE, PASSPHRASE)
    assert opens(a, PASSPHRASE, "--store", tmp_path / "outside")


def test_a_changed_passphrase_reaches_every_copy_without_sealing_anything_again(a, b, tmp_path):
    a.start("s", "one")
    a.report("sync", tmp_path / "cloud", env=NEW), b.report("sync", tmp_path / "cloud", env=KNOWN)
    packs = set(a.packs())
    assert "NOT_REVOKED" in codes(a.report("key", "passwd", env={"KEEPER_NEW_PASSPHRASE": OTHER}))
    assert len(set(a.packs()) - packs) == 1
    for device in (a, b, a):
        device.report("sync")
    for store in (a.store, b.store, tmp_path / "cloud"):
        assert [opens(a, one, "--store", store) for one in (PASSPHRASE, OTHER)] == [False, True]


def test_the_last_key_stays_even_if_two_machines_remove_each_others(a, b, tmp_path):
    a.report("init", env=KNOWN)
    (first,) = a.report("key", "list", env=KNOWN)["keys"]
    assert codes(a.report("key", "remove", first["id"], env=KNOWN, exits=1)) == {"LAST_KEY"}
    second = a.report("key", "add", env=KNOWN | {"KEEPER_NEW_PASSPHRASE": OTHER})["added"]
    shutil.copytree(a.store, b.store)
    other = {"KEEPER_PASSPHRASE": OTHER}
    a.report("key", "remove", second, env=KNOWN), b.report("key", "remove", first["id"], env=other)
    a.report("sync", tmp_path / "cloud", env=KNOWN), b.report("sync", tmp_path / "cloud", env=other)
    assert [opens(b, one, "--store", tmp_path / "cloud") for one in (PASSPHRASE, OTHER)] == [True, True]


def test_rotation_locks_out_every_old_key_and_loses_no_turn(a, b, c, tmp_path):
    cloud, stick = tmp_path / "cloud", tmp_path / "stick"
    a.start("s", "one")
    a.report("sync", cloud, env=NEW), a.report("export", "--to", stick)
    for device in (b, c):
        device.report("sync", cloud, env=KNOWN)
    b.start("pushed", "two"), b.report("sync"), b.start("unpushed", "three"), b.report("snapshot")
    c.report("forget", "s", "--yes"), c.report("sync")  # the thief
    stick.rename(tmp_path / "pocket")

    assert codes(a.report("key", "rotate", env=NEW, exits=2)) == {"SAME_KEY"}
    report = a.report("key", "rotate", env={"KEEPER_NEW_PASSPHRASE": OTHER}, exits=3)
    assert (report["replacedCopies"], "COPY_NOT_REPLACED" in codes(report)) == ([str(cloud)], True)
    (tmp_path / "pocket").rename(stick)
    assert a.report("export", "--to", stick)["replaced"] is None
    for store in (a.store, cloud, stick / "vault"):
        assert [path.name for path in store.iterdir()] == [report["storeId"]]
        assert [opens(a, one, "--store", store) for one in (PASSPHRASE, OTHER)] == [False, True]
    assert codes(c.report("sync", exits=2)) == {"NO_KEY"}

    b.report("sync", env={"KEEPER_PASSPHRASE": OTHER})
    a.wipe()
    a.report("sync")
    assert a.sessions() == ["pushed", "s", "unpushed"]


@pytest.mark.parametrize("name", ["keys/????????????????.json", "keys/*.copy.json", "vault.json"])
def test_a_flipped_bit_in_a_small_file_loses_nothing(a, name):
    a.start("s", "one"), a.report("snapshot")
    before, (path,) = a.files(), a.store.glob(f"*/{name}")
    flip(path, 14 if name == "vault.json" else -9)
    a.report("verify", exits=1)
    a.wipe(), a.report("restore"), a.report("repair"), a.report("verify")
    assert a.files() == before


def test_removals_that_cancel_out_bring_back_no_earlier_key():
    def removed(*pairs):
        return Catalogue([SlotRemoval("device", 1, slot, survivor) for slot, survivor in pairs]).removed_slots

    assert removed("sa", "ab", "ba") == {"s"}
    assert removed("ab", "ba", "bc") == {"a", "b"}


def test_a_key_whose_record_is_lost_keeps_working(a):
    a.report("init"), a.report("key", "add", env=NEW)
    a.packs()[-1].unlink()
    a.report("key", "add", env={"KEEPER_NEW_PASSPHRASE": OTHER})
    a.report("repair", exits=3)
    assert "recovered" in [key["label"] for key in a.report("key", "list", env=KNOWN)["keys"]]


def test_a_revoked_key_cannot_add_to_the_vault_or_come_back_with_a_join(a, b, c, tmp_path):
    cloud, new = tmp_path / "cloud", {"KEEPER_NEW_PASSPHRASE": OTHER}
    a.start("s", "one"), a.report("sync", cloud, env=NEW), b.report("sync", cloud, env=KNOWN)
    a.report("key", "rotate", env=new)
    before = a.files()
    b.say("s", "from the thief"), b.report("snapshot")
    shutil.copytree(b.store, cloud, dirs_exist_ok=True)
    assert "REVOKED_COPY" in codes(a.report("sync"))
    assert a.files() == before
    c.report("init", env=KNOWN)
    assert "KEY_CHANGED" in codes(c.report("sync", cloud, env=KNOWN | new))
    assert [opens(c, one, "--store", cloud) for one in (PASSPHRASE, OTHER)] == [False, True]


def test_a_machines_own_forget_survives_its_joining_a_rotated_vault(a, b, tmp_path):
    a.start("s", "one"), a.report("sync", tmp_path / "cloud", env=NEW), b.report("sync", tmp_path / "cloud", env=KNOWN)
    b.report("forget", "s", "--yes")
    a.report("key", "rotate", env={"KEEPER_NEW_PASSPHRASE": OTHER})
    b.report("sync", env={"KEEPER_PASSPHRASE": OTHER}), a.report("sync")
    assert a.report("status")["forgotten"] == ["s"]


def test_rotation_follows_the_key_file_setting_and_keeps_what_arrives_or_was_set_aside(a, b, tmp_path, monkeypatch):
    old, make_slot = tmp_path / "old.key", lifecycle.make_slot
    a.report("config", "set", "keyFile", old), a.report("init")
    aside = next(a.store.iterdir()) / "damaged"
    aside.mkdir(), (aside / "kept.pack").write_bytes(b"damaged")

    def meanwhile(*arguments, **options):
        b.start("late", "one"), b.report("snapshot", "--store", a.store, "--key-file", old)
        return make_slot(*arguments, **options)

    monkeypatch.setattr(lifecycle, "make_slot", meanwhile)
    a.report("key", "rotate", "--new-key-file", tmp_path / "new.key")
    assert a.report("verify")["totals"]["sessions"] == 1
    assert [path.read_bytes() for path in a.store.glob("*/damaged/*")] == [b"damaged"]
