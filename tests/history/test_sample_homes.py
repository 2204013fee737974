"""Homes that four releases of the host wrote."""

import json
import shutil

import pytest

from dsh_keeper.dsh.hosts import vocabulary_of
from rig.cli import codes
from rig.device import KNOWN, NEW, Device
from rig.logs import files_of
from rig.programs import samples

KEPT = ("sessions", "attachments", "storages")


def device_with(name, folder):
    device = Device(folder)
    shutil.copytree(samples() / "homes" / name, device.home, copy_function=shutil.copyfile)
    for path in (device.home, *device.home.rglob("*")):
        path.chmod(0o700)
    return device


@pytest.mark.parametrize("chunk", [1 << 20, 2000])
def test_every_home_comes_back_byte_for_byte(tmp_path, chunk):
    homes = [path for path in (samples() / "homes").iterdir() if path.is_dir()]
    assert len(homes) >= 11
    for home in homes:
        source, target = device_with(home.name, tmp_path / home.name), Device(tmp_path / f"{home.name}-target")
        captured = source.report("snapshot", "--max-chunk-bytes", chunk, env=KNOWN)
        assert (captured["problems"], captured["flagged"]) == ([], [])
        target.report("restore", "--store", source.store, env=KNOWN)
        expected = {name: data for name, data in files_of(home, only=KEPT).items() if "projcache" not in name}
        for name in expected:
            if home.name == "v4-killed" and "/torn/" in name:
                expected[name] = expected[name][:-514_877]
        assert files_of(target.home) == expected
        assert source.report("verify", env=KNOWN)["totals"]["archived"] == 0


def test_of_two_diverged_homes_only_the_real_fork_is_archived(tmp_path):
    a, b = device_with("v4-diverged-a", tmp_path / "a"), device_with("v4-diverged-b", tmp_path / "b")
    a.report("sync", tmp_path / "cloud", env=NEW)
    assert b.report("sync", tmp_path / "cloud", env=KNOWN, exits=3)["restore"]["refused"] == ["diverged"]
    a.report("sync")
    assert a.report("status")["totals"] | {"sessions": 5, "archived": 1} == a.report("status")["totals"]
    assert a.path("ahead-on-b").read_bytes() == b.path("ahead-on-b").read_bytes()


def test_a_killed_log_and_its_repair_by_the_host_are_no_fork(tmp_path):
    killed, reopened = device_with("v4-killed", tmp_path / "a"), device_with("v4-killed-reopened", tmp_path / "b")
    reopened.report("sync", tmp_path / "cloud", env=NEW)
    killed.report("sync", tmp_path / "cloud", env=KNOWN)
    assert killed.files() == reopened.files()
    assert killed.report("verify")["totals"]["archived"] == 0


def test_a_migrated_conversation_is_added_beside_its_older_generation(tmp_path):
    new, old = device_with("v4-migrated", tmp_path / "a"), device_with("v4-migrated", tmp_path / "b")
    for path in old.home.glob("sessions/*/*/session.v4*"):
        path.unlink()
    new.report("sync", tmp_path / "cloud", env=NEW)
    assert codes(old.report("sync", tmp_path / "cloud", "--host-version", "0.1.5", env=KNOWN, exits=3)) == {
        "FORMAT_TOO_NEW"
    }
    old.report("sync")
    assert old.files() == new.files()


def test_the_table_of_releases_agrees_with_what_the_hosts_say():
    for version, facts in json.loads((samples() / "homes" / "vocabulary.json").read_bytes()).items():
        assert vocabulary_of(version)[1:] == (facts["format"], set(facts["event_types"]))
