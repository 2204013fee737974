"""Random histories on three machines, with packs delivered in any order, late or twice."""

import os
import random
import shutil

import pytest

from dsh_keeper.history.branches import framed
from dsh_keeper.history.context import Context
from dsh_keeper.history.conversations import History
from rig.device import KNOWN, PASSPHRASE
from rig.logs import Log

SEEDS = range(int(os.environ.get("CONVERGENCE_SEEDS", "8")))


def history_of(device):
    return History(Context(home=device.home, keeper_dir=device.keeper_dir, passphrase=PASSPHRASE).vault())


def state(device):
    return {
        conversation.key: [(one.id, one.kind, b"".join(one.lineage.chunks())) for one in conversation.branches]
        for conversation in history_of(device)
    }


def deliver(pack, target):
    shutil.copyfile(pack, target.store / pack.parents[1].name / "packs" / pack.name)


@pytest.mark.parametrize("seed", SEEDS)
def test_all_copies_converge_and_every_captured_byte_is_recoverable(a, b, c, seed):
    chance, devices, captured = random.Random(seed), [a, b, c], set()
    for device in devices:
        device.env |= KNOWN
    a.report("init")
    for device in (b, c):
        shutil.copytree(a.store, device.store)

    for step in range(70):
        device, other = chance.sample(devices, 2)
        session, action = chance.choice(device.sessions() or [None]), chance.random()
        if session is None or action < 0.04:
            name = chance.choice("xy")
            if name not in device.sessions():
                Log(name, device.project).say("same start").write(device.home)
        elif action < 0.35:
            log = device.log(session)
            log.time += step * 1000
            (log.opened() if action < 0.14 else log.say(f"step {step}")).write(device.home)
        elif action < 0.40 and session in other.sessions():  # carried by hand, and so cut differently
            shutil.copyfile(device.path(session), other.path(session))
        elif action < 0.62:
            device.report("snapshot", "--max-chunk-bytes", chance.choice([1, 500, 1 << 20]))
            captured.update((name, device.path(name).read_bytes()) for name in device.sessions())
        elif action < 0.80:
            for pack in chance.sample(device.packs(), chance.randint(1, len(device.packs()))):
                deliver(pack, other)
        elif action < 0.92:
            assert device.keeper("restore", *["--forks"] * (action > 0.89)).code in (0, 1, 3)
        elif action < 0.97:
            device.report("compact"), device.report("gc", "--yes")
        else:
            for conversation in history_of(device):
                if real := [branch for branch in conversation.archived if branch.kind == "archived"]:
                    device.report("prefer", conversation.id, chance.choice(real).id)

    everything = [
        (pack, other) for device in devices for pack in device.packs() for other in devices if other is not device
    ]
    for pack, other in chance.sample(everything, len(everything)):
        deliver(pack, other)
    assert state(a) == state(b) == state(c)
    for device in devices:
        device.report("gc", "--yes"), device.report("verify")
    recoverable = [
        header.frame + b"".join(framed(leaf).chunks())
        for conversation in history_of(c)
        for header in conversation.headers
        for leaf in conversation.tree(header.stream).leaves()
    ]
    assert captured
    assert [name for name, data in captured if not any(whole.startswith(data) for whole in recoverable)] == []
