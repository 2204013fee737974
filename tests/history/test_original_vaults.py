import json
import os
import tempfile
from pathlib import Path

import pytest

from dsh_keeper.history.original import open_original
from dsh_keeper.history.original.sealed import Objects
from rig.chat import Chat
from rig.cli import codes, keeper, report
from rig.original import PASSPHRASE, OriginalVault, sha
from rig.tokens import github_token, noise

CHAT = Chat("chat:1").user("One").reply("Two").user("Three")
BYSTANDER = Chat("bystander", version=0).user("Hello")


@pytest.fixture
def home(tmp_path):
    return tmp_path / "dsh"


@pytest.fixture
def old(tmp_path, monkeypatch):
    monkeypatch.setenv("KEEPER_PASSPHRASE", PASSPHRASE)
    return OriginalVault(tmp_path / "old")


def files(folder):
    return {path.relative_to(folder).as_posix(): sha(path.read_bytes()) for path in folder.rglob("*") if path.is_file()}


def on(old, *arguments, exits=0):
    return report(*arguments, "--store", old.folder, exits=exits)


@pytest.mark.parametrize("aead", ["aes-256-gcm", "chacha20-poly1305"])
def test_a_log_spread_over_two_devices_restores_and_the_source_is_only_read(tmp_path, home, monkeypatch, aead):
    old = OriginalVault(tmp_path / "old", "ｗｉｄｅ passphrase", aead)
    chunks, image = old.chunks(CHAT.frames), b"pixels"
    pictured = Chat("pictured").add("user/message", {"attachment": {"attachmentId": f"sha256:{sha(image)}"}})
    old.describe(manifest=old.publish("laptop", {CHAT.id: chunks[:1]}))
    old.publish(
        "laptop", {CHAT.id: chunks[1:2], "pictured": old.chunks(pictured.frames)}, attachments=old.attachment(image)
    )
    old.publish("desktop", {CHAT.id: chunks[2:], "bystander": old.chunks(BYSTANDER.frames)}, version=None)
    Path(f"{old.folder}.key").write_bytes("\ufeffｗｉｄｅ passphrase \r\nanother line".encode())
    (scratch := tmp_path / "scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    before = files(old.folder)
    assert on(old, "verify")["totals"]["frames"] == 8
    on(old, "restore")
    assert set(files(home).values()) == {sha(image), *(sha(b"".join(c.frames)) for c in (CHAT, BYSTANDER, pictured))}
    assert BYSTANDER.path(home).exists()
    assert {device["name"]: device["sessions"] for device in on(old, "status")["devices"]} == {
        "laptop": 2,
        "desktop": 1,
    }
    assert codes(on(old, "snapshot", exits=2)) == {"READ_ONLY_VAULT"}
    assert (files(old.folder), list(scratch.iterdir())) == (before, [])


def test_the_side_that_the_original_shows_stays_visible_and_the_archived_one_readable(old, home):
    shown, archived = CHAT.copy().reply("Shown"), CHAT.copy().user("Later").reply("Archived")
    side = {"sessionId": CHAT.id, "chunks": old.chunks([archived.frames[0], b"".join(archived.frames[1:])])}
    old.publish("laptop", {CHAT.id: old.chunks(shown.frames)}, archived={"key@1": side}, reset={CHAT.id: True})
    on(old, "restore")
    assert shown.path(home).read_bytes() == b"".join(shown.frames)
    [branch] = on(old, "inventory")["sessions"][0]["archived"]
    assert on(old, "extract", CHAT.id, "--branch", branch["id"])["entries"][-1]["text"] == "Archived"
    conversions = []
    for _ in range(2):
        with open_original(old.folder, PASSPHRASE) as (vault, _):
            conversions.append(dict(vault.catalogue.conversations))
    assert conversions[0] == conversions[1]


def test_import_and_merge_take_every_side_and_a_second_import_adds_nothing(old, home, tmp_path):
    shown, archived = CHAT.copy().reply("Shown"), CHAT.copy().user("Later").reply("Archived")
    side = {"sessionId": CHAT.id, "chunks": old.chunks(archived.frames)}
    old.publish("laptop", {CHAT.id: old.chunks(shown.frames)}, archived={"key@1": side})
    report("import", "--from", old.folder, "--apply")
    assert shown.path(home).read_bytes() == b"".join(shown.frames)
    vault = tmp_path / "keeper" / "vault"
    before = files(vault)
    report("import", "--from", old.folder, "--apply")
    assert files(vault) == before
    (key := tmp_path / "key").write_text(PASSPHRASE)
    merged = tmp_path / "merged"
    report("merge", "--a", old.folder, "--a-key", key, "--b", vault, "--out", merged, "--out-key", key)
    for store in (vault, merged):
        [item] = report("inventory", "--store", store)["sessions"]
        assert (item["device"], item["localState"], len(item["archived"])) == ("laptop", "identical", 1)


def test_both_sides_survive_when_two_devices_wrote_one_chunk_number(old):
    old.publish("desktop", {CHAT.id: old.chunks(CHAT.copy().reply("Short side").frames)})
    old.publish("laptop", {CHAT.id: old.chunks(CHAT.copy().reply("Long side").user("More").frames)[4:]})
    assert on(old, "verify")["totals"]["archived"] == 1
    assert {hit["before"]: bool(hit["branch"]) for hit in on(old, "search", "side")["hits"]} == {
        "Short ": False,
        "Long ": True,
    }


def test_a_frame_larger_than_a_segment_restores_and_secrets_are_flagged(old, home):
    chat = Chat("large").user(noise(1_600_000)).user(github_token())
    old.publish("laptop", {chat.id: old.chunks([b"".join(chat.frames)])})
    on(old, "restore")
    assert chat.path(home).read_bytes() == b"".join(chat.frames)
    assert on(old, "status")["flagged"] == ["large"]


def test_a_reset_hides_what_was_listed_before_it(old, home):
    old.publish("laptop", {CHAT.id: old.chunks(CHAT.copy().reply("Withdrawn").frames)})
    old.publish("laptop", {CHAT.id: old.chunks([b"".join(CHAT.frames)])}, reset={CHAT.id: True})
    on(old, "restore")
    assert CHAT.path(home).read_bytes() == b"".join(CHAT.frames)


CHUNK_FAULTS = {
    "SEQ_GAP": lambda old, chunk: chunk.update(seq=9),
    "BYTE_GAP": lambda old, chunk: chunk.update(byteFrom=1),
    "FRAME_GAP": lambda old, chunk: chunk.update(frameFrom=1),
    "PREFIX_MISMATCH": lambda old, chunk: chunk.update(prefixSha256=sha(b"other")),
    "BAD_OBJECT_ID": lambda old, chunk: chunk.update(objectId="../meta"),
    "MISSING_OBJECT": lambda old, chunk: old.path(chunk["objectId"]).unlink(),
    "READ_FAILED": lambda old, chunk: os.truncate(old.path(chunk["objectId"]), 2 << 20),
    "HASH_MISMATCH": lambda old, chunk: old.path(chunk["objectId"]).write_bytes(old.seal(b"other")),
    "OBJECT_FAILED": lambda old, chunk: chunk.update(old.put(b"DKO1" + bytes(60))),
    "PLAINTEXT_MISMATCH": lambda old, chunk: chunk.update(old.put(old.seal(b"other"))),
    "END_MISMATCH": lambda old, chunk: chunk.update(endSha256=sha(b"other")),
    "LENGTH_MISMATCH": lambda old, chunk: chunk.update(byteTo=chunk["byteTo"] + 1),
}


@pytest.mark.parametrize("code", CHUNK_FAULTS)
def test_a_bad_chunk_gets_the_originals_code_and_costs_only_what_follows_it(old, home, monkeypatch, code):
    monkeypatch.setattr("dsh_keeper.history.original.sealed.MAX_OBJECT_BYTES", 1 << 20)
    chunks = old.chunks(CHAT.frames)
    CHUNK_FAULTS[code](old, chunks[-1])
    old.publish("laptop", {CHAT.id: chunks, "bystander": old.chunks(BYSTANDER.frames)})
    assert [(one["code"], one["sessionId"]) for one in on(old, "verify", exits=1)["problems"]] == [(code, CHAT.id)]
    on(old, "restore", exits=1)
    assert set(files(home).values()) == {sha(b"".join(CHAT.frames[:-1])), sha(b"".join(BYSTANDER.frames))}


def blob(old, **changes):
    return {sha(b"pixels"): old.attachment(b"pixels")[sha(b"pixels")] | changes}


OTHER_FAULTS = {
    "HEADER_INVALID": lambda old: old.publish("b", {"x": old.chunks([b"no frame"])}),
    "HEADER_MISMATCH": lambda old: old.publish("b", {"x": old.chunks(CHAT.frames)}),
    "CHAIN_FAILED": lambda old: old.point("b", old.put(b"not sealed")),
    "CHAIN_LOOP": lambda old: old.publish("b", {}, object_id="0" * 32, prev={"id": "0" * 32, "cipherSha256": ""}),
    "BAD_JSON": lambda old: (old.folder / "devices" / "b.json").write_text("{"),
    "BAD_FORMAT": lambda old: old.publish("b", {"x": [{"seq": "one"}]}),
    "ATTACHMENT_OBJECT_FAILED": lambda old: old.publish("b", {}, attachments=blob(old, objectId="0" * 32)),
    "ATTACHMENT_MISMATCH": lambda old: old.publish("b", {}, attachments=blob(old, **old.put(old.seal(b"others")))),
    "ATTACHMENT_LENGTH": lambda old: old.publish("b", {}, attachments=blob(old, bytes=1)),
}


@pytest.mark.parametrize("code", OTHER_FAULTS)
def test_a_fault_in_one_devices_chain_spares_the_other(old, code):
    old.publish("laptop", {"bystander": old.chunks(BYSTANDER.frames)})
    OTHER_FAULTS[code](old)
    verified = on(old, "verify", exits=1)
    assert (codes(verified), verified["totals"]["sessions"]) == ({code}, 1)


@pytest.mark.parametrize(
    ("code", "fields"),
    [
        ("WRONG_PASSPHRASE", {"keyCheck": {"ciphertext": "AAAA"}}),
        ("BAD_FORMAT", {"format": "something/else"}),
        ("FORMAT_TOO_NEW", {"format": "dsh-history-keeper/store/2", "kdf": None}),
        ("FORMAT_TOO_NEW", {"minReader": {"format": "dsh-history-keeper/store/10"}}),
        ("AEAD_UNAVAILABLE", {"aead": "rot13"}),
        ("BAD_FORMAT", {"kdf": {"N": 2**30, "r": 8, "p": 1, "salt": ""}}),
        ("BAD_FORMAT", {"kdf": {"N": 2, "r": 1, "p": 2**30, "salt": ""}}),
        ("BAD_FORMAT", {"kdf": {"N": 1000, "r": 8, "p": 1, "salt": ""}}),
    ],
)
def test_a_vault_that_cannot_be_opened_says_why(old, code, fields):
    old.describe(**fields)
    assert codes(on(old, "status", exits=1)) == {code}


def test_the_originals_known_answer_unlocks(old):
    old.describe(
        kdf={"N": 32768, "r": 8, "p": 1, "salt": "T9nTMpjXcg+W8keTTaJxxQ=="},
        keyCheck={"ciphertext": "REtPMSQYyeHRBltgxAwHmmtWDZlhGw27gsM/SxOZDP00g8Z8yr+mE3z09EU1M0dXU+LZroAEpPfPKE57SeHk"},
    )
    assert Objects(old.folder, "conformance-test-passphrase").is_unlocked


@pytest.mark.skipif(not os.environ.get("SAMPLES_DIR"), reason="SAMPLES_DIR is not set")
def test_every_sample_restores_to_what_it_expects(tmp_path):
    samples = list(Path(os.environ["SAMPLES_DIR"], "original-vaults").glob("*/expected.json"))
    assert samples
    for path in samples:
        expected, home = json.loads(path.read_bytes()), tmp_path / path.parent.name
        source = "--store", path.with_name("vault"), "--key-file", path.with_name("passphrase.txt"), "--home", home
        items = report("inventory", *source)["sessions"]
        report("restore", *source)
        assert files(home) == expected["files"]
        sides = [
            keeper("extract", item["sessionId"], "--raw", "--branch", branch["id"], *source).out
            for item in items
            for branch in item["archived"]
        ]
        hashes = {sha(side.encode(errors="surrogateescape")) for side in sides}
        assert hashes == {side["sha256"] for side in expected["archived"].values()}
