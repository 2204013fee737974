"""The parsers that we wrote, on bytes and events that nobody meant."""

import json
import random
import shutil
from contextlib import suppress

import pytest
import zstandard
from hypothesis import given, settings
from hypothesis import strategies as st

from dsh_keeper.dsh import frames, header, tally
from dsh_keeper.dsh.frames import LogError
from dsh_keeper.dsh.workspaces import WorkspaceList
from dsh_keeper.history import mapping
from dsh_keeper.reports import UsageError
from dsh_keeper.vault import pack
from dsh_keeper.vault.records import BlobPart, content_hash
from rig import faults
from rig.logs import Log, events_of

fuzz = settings(max_examples=150 * faults.ROUNDS, derandomize=True, deadline=None, database=None)
ODD_VALUES = [None, True, -1, 2**70, 1e300, "", "\ud800", "\0", "x" * 400, [], [None], [[]], {}, {"type": 1}]


def mutated(data, chance):
    data = bytearray(data)
    for _ in range(chance.randint(1, 3)):
        at, other = chance.randrange(len(data) + 1), chance.randrange(len(data) + 1)
        filler = chance.choice([b"", chance.randbytes(1), bytes(9), b"\xff" * 4, data[other : other + 300]])
        data[at : at + chance.choice([0, 1, len(filler), 500])] = filler
    return bytes(data)


def reshaped(value, chance):
    """The same JSON value with one part replaced by something of another kind."""
    if not value or not isinstance(value, dict | list) or chance.random() < 0.1:
        return chance.choice(ODD_VALUES)
    key = chance.choice(list(value) if isinstance(value, dict) else range(len(value)))
    changed = value.copy()
    changed[key] = reshaped(value[key], chance)
    return changed


@fuzz
@given(st.lists(st.tuples(st.binary(max_size=300), st.integers(1, 2000), st.booleans(), st.booleans())), st.data())
def test_frames_end_where_the_library_ended_them(texts, data):
    written = [
        zstandard.ZstdCompressor(write_checksum=checksum, write_content_size=sized).compress(text * times)
        for text, times, checksum, sized in texts
    ]
    log = b"".join(written)
    length, limit = data.draw(st.integers(0, len(log))), data.draw(st.integers(1, 700))
    whole = [frame for number, frame in enumerate(written, 1) if len(b"".join(written[:number])) <= length]
    cuts = list(frames.cuts(log[:length], 0, True, limit))
    assert (b"".join(cut.data for cut in cuts), sum(cut.frames for cut in cuts)) == (b"".join(whole), len(whole))


@fuzz
@given(st.randoms(use_true_random=True), st.booleans())
def test_a_spoilt_log_gives_a_prefix_or_a_log_error(chance, compressed):
    log = mutated(Log("s", "/work", compressed=compressed).say("one").say("two").bytes, chance)
    with suppress(LogError):
        first = header.read_header(log, compressed)
        body = log[len(first.frame) :] if first else b""
        size, fault = tally.valid_prefix(body, 4, compressed)
        assert tally.valid_prefix(body[:size], 4, compressed) == (size, None)
        assert fault or frames.frame_end(body, size, compressed) is None


def test_true_is_no_sequence_number():
    assert tally.valid_prefix(b'{"type":"turn/start","seq":true}\n', 4, False)[1].reason.endswith("no sequence number")


@fuzz
@given(st.randoms(use_true_random=True))
def test_a_spoilt_pack_never_passes_or_gives_other_content(chance):
    builder, key = pack.PackBuilder(bytes(32)), bytes(32)
    builder.add(BlobPart("device", 1, content_hash(b"content"), 7, "0" * 64, 7, 0), b"content")
    built, parts = builder.finish("device", set(), frozenset(), frozenset())
    data = mutated(b"".join(parts), chance)

    def read(offset, size):
        return data[offset : offset + size]

    if found := pack.read_pack(key, built.id, read, len(data)):
        assert found.index == built.index
        assert found.check(read, len(data))[0] == (data == b"".join(parts))
        assert found.open_piece(next(found.pieces()), read) in (None, b"content")


@fuzz
@given(st.text(st.sampled_from('=/\\:"~ .Cab\0项')))
def test_a_mapping_is_absolute_on_both_sides_or_refused(text):
    with suppress(UsageError):
        source, target = mapping.parse_mapping(text)
        assert mapping.mapped(source, [(source, target)]) == str(mapping.parse_folder(target))
        assert mapping.is_usable_here(target)


@fuzz
@given(st.randoms(use_true_random=True))
def test_a_workspace_list_of_any_shape_is_usable_or_left_alone(chance):
    row = {"path": "/work", "title": "Work", "sessionIds": ["s"]}
    good = {"global": {"workspaceIds": ["w"], "pinnedSessionIds": ["s"]}, "tables": {"workspaces": {"w": row}}}
    if odd := WorkspaceList.parse(json.dumps(reshaped(good, chance)).encode()):
        ours = odd.emptied()
        ours.adopt(odd, {"s": "/"}), ours.regroup({"s": "/"})
        assert WorkspaceList.parse(ours.serialise()) is not None


@pytest.mark.parametrize("spoil", ["bytes", "events"])
def test_every_command_copes_with_a_home_of_odd_logs(a, tmp_path, spoil):
    """An exception other than keeper's own would pass through `keeper` and fail the test."""
    for seed in range(2 * faults.ROUNDS):
        chance = random.Random(seed)
        shutil.rmtree(a.folder, ignore_errors=True)
        with faults.unflushed():
            good = a.start("good", "sound")
            for number in range(60):
                log = Log(f"s{number}", a.project).say("needle", image=b"picture").say("two").write(a.home)
                if number % 3 == 0:
                    a.keeper("snapshot", "--session", log.session)
                lines = [reshaped(e, chance) if chance.random() < 0.3 else e for e in events_of(log.path(a.home))]
                odd = b"".join(frames.encode(json.dumps(line).encode() + b"\n", True) for line in lines)
                log.path(a.home).write_bytes(mutated(log.bytes, chance) if spoil == "bytes" else odd)
            reading = [["extract", f"s{n}", "--out", tmp_path / f"{seed}-{n}.html"] for n in range(0, 60, 2)]
            listing = [["status"], ["inventory"], ["search", "needle"], ["secrets"], ["guard", "replay"], ["doctor"]]
            for command in (["snapshot"], *listing, *reading, ["restore", "--forks"], ["doctor", "--fix"]):
                assert a.keeper(*command).code in (0, 1, 2, 3)
            a.report("verify")
            a.wipe(), a.keeper("restore")
            assert a.path("good").read_bytes() == good.bytes
