"""What doctor says of homes and setups, and above all that it leaves healthy ones in peace."""

import json
import os
import re
import shutil
import sys
from pathlib import Path

import pytest

from dsh_keeper.dsh import frames
from dsh_keeper.dsh.hosts import vocabulary_of
from dsh_keeper.history import doctor, plugin_health
from rig import breaking
from rig.cli import codes
from rig.device import NEW, Device
from rig.logs import Log, events_of, files_of, flip
from rig.programs import samples


def sample_device(home, folder):
    device = Device(folder)
    for name, data in files_of(home).items():
        (device.home / name).parent.mkdir(parents=True, exist_ok=True)
        (device.home / name).write_bytes(data)
    return device


def test_no_home_of_a_real_release_has_a_fault(tmp_path):
    homes = [path for path in (samples() / "homes").iterdir() if path.is_dir()]
    assert len(homes) >= 11
    for home in homes:
        device = sample_device(home, tmp_path / home.name)
        assert codes(device.report("doctor", "--fix")) - {"FOLDER_MISSING"} == {"NO_BACKUP"}
        device.report("snapshot", "--max-chunk-bytes", 2000)
        assert codes(device.report("doctor", "--fix")) - {"FOLDER_MISSING"} == {"NO_COPY", "NO_RECOVERY"}
        assert files_of(device.home) == files_of(home)


@pytest.mark.parametrize("name", ["v0-host-0.1.2", "v3-host-0.1.5", "v4-web", "v4-migrated"])
def test_every_event_of_each_format_survives_a_fix(tmp_path, name):
    device = sample_device(samples() / "homes" / name, tmp_path / "machine")
    logs = {path: events_of(path) for path in device.home.glob("sessions/*/*/*.zstd")}
    for path in logs:
        breaking.recompress(path)
    report = device.report("doctor", "--fix")
    assert {path: events_of(path) for path in logs} == logs
    assert not any(one["leftOut"] or one["mayLackMore"] or one["branches"] for one in report["fixed"])


def test_what_the_host_accepts_is_no_fault(a):
    torn = a.start("torn", "one", "two")
    a.path("torn").write_bytes(torn.bytes[:-9])
    split = a.start("split", "one")  # a line may go on from one frame into the next
    text = breaking.text_of(b"".join(split.frames[1:]))
    split.frames[1:] = [frames.encode(text[at : at + 100], True) for at in range(0, len(text), 100)]
    split.write(a.home)
    blank = a.start("blank").path(a.home)
    a.start("future", "one", "two", version=9)
    breaking.drop_frame(a.path("future"), "one")  # its rules for numbers are not known
    for extra in ("session.lock", "session.v4.jsonl.zstd.1a.tmp", "notes.jsonl"):
        (blank.parent / extra).touch()
    (a.path("torn").parents[1] / "only-a-lock").mkdir()
    (a.home / "sessions" / ".DS_Store").touch()
    if sys.platform != "win32":
        (a.path("torn").parents[1] / "link").symlink_to(a.path("torn").parent)
    assert a.report("doctor")["sessions"] == 4
    a.keeper("snapshot", "--max-chunk-bytes", 300)
    assert a.report("doctor")["fixable"] == 0


def test_rot_is_found_although_size_and_time_are_the_same(a):
    a.start("notes", "one", "two")
    a.report("snapshot")
    before = a.path("notes").stat()
    flip(a.path("notes"), -1)
    os.utime(a.path("notes"), ns=(before.st_atime_ns, before.st_mtime_ns))
    result = a.keeper("doctor")
    assert (result.code, "1 fault" in result.out) == (1, True)
    assert re.search(r"notes does not open.*doctor --fix.*\[CHECKSUM_FAILED\]", result.err)


def test_the_backup_is_followed_from_nothing_to_safe(a, tmp_path):
    assert codes(a.report("doctor")) == {"NO_HOME", "NO_BACKUP"}
    a.start("notes", "one")
    a.report("snapshot")
    a.say("notes", "two")
    assert codes(a.report("doctor")) == {"BACKUP_STALE", "NO_COPY", "NO_RECOVERY"}
    a.report("sync", tmp_path / "remote", env=NEW)
    assert a.report("doctor")["problems"] == []
    a.start("notes", "one")
    assert codes(a.report("doctor")) == {"HOME_BEHIND"}
    shutil.rmtree(a.home / "sessions")
    assert codes(a.report("doctor")) == {"HOME_EMPTY"}
    a.packs()[-1].unlink()
    assert "ROLLED_BACK" in codes(a.report("doctor", exits=1))


def test_a_sound_log_that_this_host_cannot_use_is_explained_and_not_touched(a):
    a.start("newer", "one").add(("hologram/shown", {})).write(a.home)
    a.start("future", "one", version=5)
    a.start("edited", "one", note="mine")
    foreign = "/srv/work" if sys.platform == "win32" else "D:\\work"
    Log("foreign", foreign).say("one").write(a.home)
    host, before = vocabulary_of("0.2.1"), a.files()
    facts = {"version": host.version, "logFormat": host.log_format, "eventTypes": sorted(host.event_types)}
    state = plugin_health.state_folder(a.keeper_dir, a.home)
    state.mkdir(parents=True)
    (state / "host.json").write_text(json.dumps(facts))
    found = {one["sessionId"]: one["code"] for one in a.report("doctor", "--fix", exits=1)["problems"]}
    refused = {"newer": "UNKNOWN_EVENTS", "future": "FORMAT_TOO_NEW", "foreign": "NEEDS_MAP"}
    assert found == refused | {"edited": "ODD_HEADER", None: "NO_BACKUP"}
    assert a.files() == before

    a.report("snapshot")
    a.report("restore", "--map", f"{foreign}={a.project}")
    assert "NEEDS_MAP" not in codes(a.report("doctor", exits=1))


def test_the_manual_explains_every_code():
    source = "".join(path.read_text(encoding="utf-8") for path in Path(doctor.__file__).parent.glob("*.py"))
    used = set(re.findall(r'"([A-Z]+(?:_[A-Z]+)+)"', source))
    manual = (Path(__file__).parents[2] / "docs" / "troubleshooting.md").read_text(encoding="utf-8")
    assert len(used) > 15
    assert {code for code in used if f"`{code}`" not in manual} == set()
