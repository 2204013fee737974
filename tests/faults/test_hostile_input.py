"""A vault, a stick and a log are untrusted: they cannot write outside their place, or take long or much."""

import json
import zlib

import pytest
import zstandard

from dsh_keeper.dsh import frames, layout
from dsh_keeper.history.context import Context
from dsh_keeper.history.demo.sample import header_line
from dsh_keeper.vault import pack
from dsh_keeper.vault.records import FileVersion, StreamHeader, content_hash
from dsh_keeper.vault.writer import Writer
from rig.cli import codes
from rig.device import KNOWN
from rig.logs import CREATED, Log, files_of

ESCAPES = [
    "../../../../escaped",
    "/escaped",
    "..\\..\\..\\..\\escaped",
    "C:\\escaped",
    "..",
    "a/../../../../escaped",
    "a\0b",
]


def vault_of(device):
    return Context(keeper_dir=device.keeper_dir, home=device.home).vault()


def outside(device, tmp_path):
    ours = (device.home / "sessions", device.home / "attachments", device.keeper_dir)
    return {name for name in files_of(tmp_path) if not any((tmp_path / name).is_relative_to(one) for one in ours)}


@pytest.mark.parametrize("name", ESCAPES)
def test_no_name_in_a_log_or_a_vault_leaves_its_folder(a, tmp_path, name):
    Log(name, a.project).say("as an id").write(a.home)
    Log("s", a.project).say("as a file's name", file=(name, b"content")).write(a.home)
    Log("elsewhere", f"/work/{name}").say("as a folder").write(a.home)
    a.report("snapshot")
    with Writer(vault_of(a), "forger") as writer:
        frame = frames.encode(header_line("forged", str(a.project)), True)
        writer.add(StreamHeader("forger", 1, ("forged", CREATED), name, frame, str(a.project), None, False, True))
        writer.add(StreamHeader("forger", 1, (name, 1), layout.log_name(4), frame, name, None, False, True))
        writer.add(FileVersion("forger", 1, content_hash(b"x"), 1, ("s", CREATED), name, ()), b"x")
    before, written = outside(a, tmp_path), a.files()
    a.wipe()
    assert a.keeper("restore").code == 3
    assert outside(a, tmp_path) == before
    assert a.files() == written
    for command in (["status"], ["inventory"], ["search", "as"], ["snapshot"], ["doctor"]):
        assert a.keeper(*command).code in (0, 1, 3)


@pytest.mark.parametrize("cost", [{"memoryKib": 1 << 30}, {"passes": 10**6}, {"lanes": 10**4}])
def test_a_slot_cannot_ask_for_unbounded_work(a, cost):
    a.report("init", env=KNOWN)
    for path in a.store.glob("*/keys/*.json"):
        slot = json.loads(path.read_bytes())
        path.write_text(json.dumps(slot | {"argon2id": slot["argon2id"] | cost}))
    (problem,) = a.report("verify", env=KNOWN, exits=1)["problems"]
    assert (problem["code"], next(iter(cost)) in problem["message"]) == ("BAD_SLOT", True)


def test_an_index_that_inflates_without_end_is_an_unreadable_pack(a):
    a.start("s", "one"), a.report("snapshot")
    vault = vault_of(a)
    built, _ = pack.PackBuilder(vault.master_key).finish("forger", set(), frozenset(), frozenset())
    endless = b"\x95\xdb\x7f\xff\xff\xff" + bytes(pack.MAX_INDEX_BYTES)
    bomb = pack.Pack(built.id, built._sealer, built.index, zlib.compress(endless, 1))
    vault.store.write(vault.path(bomb.name), bomb.front(), bomb.back())
    assert codes(a.report("verify", exits=1)) == {"PACK_UNREADABLE"}


def test_a_line_without_end_is_captured_and_reported_without_being_held(a):
    log = a.start("s", "one")
    stream = zstandard.ZstdCompressor().compressobj()
    log.frames.append(b"".join(stream.compress(b"x" * (1 << 20)) for _ in range(300)) + stream.flush())
    log.write(a.home)
    assert "more than 64 MiB" in a.report("snapshot", exits=3)["problems"][0]["message"]
    assert a.report("verify")["totals"]["bytes"] == len(log.bytes)


def test_deep_nesting_in_an_event_stops_nothing(a):
    log = a.start("s", "one")
    deep = '{"attachmentId":' * 100_000 + "1" + "}" * 100_000
    line = f'{{"type":"user/message","seq":{log.seq},"time":1,"data":{deep}}}\n'
    log.frames.append(frames.encode(line.encode(), True))
    log.seq += 1
    log.say("after it").write(a.home)
    a.report("snapshot")
    assert "after it" in a.keeper("extract", "s").out
    assert a.keeper("search", "attachmentId").code == 0
    a.wipe(), a.report("restore")
    assert a.path("s").read_bytes() == log.bytes
