"""Every file of a small vault is flipped, cut, deleted, swapped and doubled."""

import json
import random
import shutil
from itertools import combinations

import pytest

from rig import faults
from rig.device import KNOWN, NEW
from rig.logs import Log, files_of, flip


def flips(files, chance):
    for path in files:
        size = path.stat().st_size
        for offset in {
            0,
            8,
            24,
            27,
            28,
            size - 5,
            size - 1,
            *(chance.randrange(size) for _ in range(6 * faults.ROUNDS)),
        }:
            flip(path, offset)
            yield f"flip byte {offset} of {path.name}"


def cuts(files, chance):
    for path in files:
        size = path.stat().st_size
        for length in {0, 28, size - 1, *(chance.randrange(size) for _ in range(3 * faults.ROUNDS))}:
            path.write_bytes(path.read_bytes()[:length])
            yield f"cut {path.name} to {length}"


def growths(files, chance):
    for path in files:
        path.write_bytes(path.read_bytes() + chance.randbytes(9))
        yield f"extend {path.name}"
        path.write_bytes(bytes(path.stat().st_size))
        yield f"fill {path.name} with zeros"


def deletions(files, _):
    for path in files:
        path.unlink()
        yield f"delete {path.name}"


def swaps(files, _):
    for one, other in combinations(files, 2):
        first, second = one.read_bytes(), other.read_bytes()
        one.write_bytes(second), other.write_bytes(first)
        yield f"swap {one.name} and {other.name}"


def doubles(files, _):
    for path in files:
        for stem in (f"{path.stem} (conflicted copy)", "f" * len(path.stem), f"._{path.stem}"):
            shutil.copy(path, path.with_stem(stem))
            yield f"copy {path.name} to {stem}"


@pytest.mark.parametrize("spoil", [flips, cuts, growths, deletions, swaps, doubles])
def test_verify_says_so_or_it_is_harmless_and_restore_writes_no_wrong_byte(a, tmp_path, spoil):
    with faults.unflushed():
        a.start("one", "first")
        Log("two", a.project).say("look", image=b"picture").write(a.home)
        a.report("snapshot")
        a.report("key", "add", env=NEW)
        a.say("one", "second"), a.start("three", "third")
        a.report("snapshot", "--max-chunk-bytes", 200)
        good, home = files_of(a.store), tmp_path / "restored"
        for change in spoil([a.store / name for name in good], random.Random(9)):
            shutil.rmtree(home, ignore_errors=True)
            verified, restored = a.keeper("verify", "--json"), a.keeper("restore", "--home", home)
            got = files_of(home)
            assert all(a.files()[name].startswith(data) for name, data in got.items()), change
            assert all(a.files()[name] == data for name, data in got.items() if "attachments" in name), change
            assert restored.code != 0 or got == a.files(), change
            if verified.code == 0:
                assert spoil is doubles or files_of(a.store) == good, change
                assert (got, a.keeper("key", "list", env=KNOWN).code) == (a.files(), 0), change
            else:
                assert json.loads(verified.out)["problems"], change
            shutil.rmtree(a.store)
            for name, data in good.items():
                (a.store / name).parent.mkdir(parents=True, exist_ok=True)
                (a.store / name).write_bytes(data)
