import json
import os
import shutil

import pytest

from dsh_keeper.history.context import Context
from dsh_keeper.history.init import init
from dsh_keeper.reports import UsageError
from dsh_keeper.vault import slots
from rig.cli import codes
from rig.device import KNOWN, NEW, PASSPHRASE
from rig.logs import files_of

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
