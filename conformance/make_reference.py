"""How `reference/` was made: `python conformance/make_reference.py NEW_FOLDER`. The committed one never changes."""

import json
import sys
import tempfile
from pathlib import Path

from run import hashes

from dsh_keeper.dsh import frames

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from rig.device import Device
from rig.logs import Log

PASSPHRASE = "ｒeference vault 参考"  # its first letter changes under NFKC


def begin(session, **header):
    """Without a project folder, so that it restores to the same bytes on every system."""
    log = Log(session, "", **header)
    fields = json.loads(b"".join(frames.decode(log.frames, True)))
    del fields["cwd"]
    log.frames = [frames.encode(json.dumps(fields).encode() + b"\n", True)]
    return log


def make(out, scratch):
    desk, lap, expected = (Device(scratch / name) for name in ("desk", "lap", "expected"))
    store, known = ("--store", out / "vault"), {"KEEPER_PASSPHRASE": PASSPHRASE}

    def run(device, *arguments, exits=0):
        return device.report(*arguments, *store, env=known, exits=exits)

    def capture(device, *logs, options=(), exits=0):
        for log in logs:
            log.write(device.home)
        run(device, "snapshot", *options, exits=exits)

    for device in (desk, lap):
        device.report("config", "set", "deviceName", device.folder.name)
    run(desk, "init")
    names = ("continued", "forked", "preferred", "opened", "spoilt", "forgotten")
    continued, forked, preferred, opened, spoilt, forgotten = logs = [begin(name).say("One.") for name in names]
    attached = begin("attached 附件").say("Look.", image=b"a picture", file=("notes.txt", b"some notes"))
    child = begin("child", parentSession="continued", origin="subagent").say("A task.")
    migrated = [begin("migrated", version=version).say("One.") for version in (3, 4)]
    (desk.home / "storages").mkdir(parents=True)
    (desk.home / "storages/workspace.json").write_text('{"global": {"workspaceIds": []}, "tables": {"workspaces": {}}}')
    capture(desk, *logs, attached, child, *migrated)
    run(desk, "forget", "forgotten", "--yes")

    continued.say("Two, on the laptop.")
    lost, chosen = forked.copy().say("The laptop's way."), preferred.copy().say("The laptop's way.")
    capture(lap, continued, lost, chosen, opened.copy().opened(), options=("--max-chunk-bytes", 150))
    run(lap, "compact"), run(lap, "gc", "--yes")
    broken = spoilt.copy()
    broken.frames.append(broken.frames[-1])
    capture(
        desk, forked.say("The owner's way."), preferred.say("The owner's way."), opened.say("Two."), broken, exits=3
    )
    (listed,) = (one for one in run(desk, "inventory")["sessions"] if one["sessionId"] == "preferred")
    run(desk, "prefer", "preferred", listed["archived"][0]["id"])
    run(desk, "key", "add", "--new-key-file", scratch / "second.key")
    run(desk, "key", "remove", "key file")

    for log in (continued, forked, chosen, opened, spoilt, attached, child, *migrated):
        log.write(expected.home)
    assert not forgotten.path(expected.home).exists()
    (out / "expected.json").write_text(json.dumps(hashes(expected.home), indent=2) + "\n")
    (out / "passphrase.txt").write_bytes(f"{PASSPHRASE}\n".encode())


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        make(Path(sys.argv[1]).absolute(), Path(folder))
