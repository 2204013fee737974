"""Each write, flush, rename and delete of each command fails in turn, and the power is cut after each."""

import json
import random
import re
import shutil
from itertools import count
from typing import NamedTuple

import pytest

from dsh_keeper.vault import writer
from rig import breaking, faults
from rig.device import KNOWN, NEW, PASSPHRASE, Device
from rig.logs import Log, files_of, flip

OTHER = "another passphrase"
SCENARIOS = {}


class Job(NamedTuple):
    device: Device
    arguments: tuple
    env: dict = NEW
    is_done: object = lambda: True
    again_may_exit: tuple = (0,)
    gives_up: str = "-"  # the conversation that the job is meant to remove
    starts_damaged: bool = False


class World:
    def __init__(self, root):
        self.root, self.cloud = root, root / "medium" / "vault"
        self.a, self.b = (Device(root / name, root / "project") for name in "ab")
        self.a.start("one", "first")
        Log("two", self.a.project).say("look", image=b"picture").write(self.a.home)

    def captured(self, turns=0):
        self.a.report("snapshot")
        for turn in range(turns):
            self.a.say("one", f"turn {turn}")
            self.a.report("snapshot")
        return self.a

    def paired(self):
        self.a.report("sync", self.cloud, env=NEW)
        self.b.report("sync", self.cloud, env=KNOWN)
        return self.a, self.b

    def homes(self):
        """Without temporary attachments, which the host never looks at."""
        is_litter = re.compile(r"attachments/.*\.tmp").fullmatch
        return [{name: data for name, data in one.files().items() if not is_litter(name)} for one in (self.a, self.b)]

    def holdings(self, *, verify):
        """What each vault restores to in an empty home, if there is a vault."""
        found, scratch = [], self.root.parent / "scratch"
        for device, store in ((self.a, self.a.store), (self.b, self.b.store), (self.a, self.cloud)):
            shutil.rmtree(scratch, ignore_errors=True)
            options = "--store", store, "--home", scratch
            for env in ({}, KNOWN, {"KEEPER_PASSPHRASE": OTHER}):
                problems = json.loads(device.keeper("restore", *options, "--json", env=env).out)["problems"]
                if not problems or problems[0]["code"] not in ("NO_KEY", "WRONG_PASSPHRASE"):
                    break
            if verify and not (problems and problems[0]["code"] == "NO_VAULT"):
                device.report("verify", *options, env=env)
            found.append(files_of(scratch))
        return found


def scenario(build):
    SCENARIOS[build.__name__] = build


@scenario
def first_snapshot(world):
    return Job(world.a, ("snapshot",))


@scenario
def snapshot_that_compacts(world):
    a = world.captured(1)
    a.report("config", "set", "compactMinPacks", 3)
    a.log("one").say("more", file=("notes.txt", b"notes")).write(a.home)
    return Job(a, ("snapshot",))


@scenario
def restore_into_nothing(world):
    world.captured().wipe()
    return Job(world.a, ("restore",))


@scenario
def restore_over_a_torn_log(world):
    earlier = world.a.path("one").read_bytes()
    world.captured(1).path("one").write_bytes(earlier + b"\x28\xb5\x2f\xfd")
    return Job(world.a, ("restore",))


@scenario
def restore_to_another_folder(world):
    a = world.captured()
    a.say("one", "not captured yet")
    a.report("snapshot")
    return Job(a, ("restore", "--session", "one", "--map", f"{a.project}={world.root}"))


@scenario
def first_sync(world):
    return Job(world.captured(1), ("sync", world.cloud))


@scenario
def joining_sync(world):
    world.a.report("sync", world.cloud, env=NEW)
    world.b.start("three", "on b")
    world.b.report("snapshot")
    return Job(world.b, ("sync", world.cloud), KNOWN)


@scenario
def sync_both_ways(world):
    _, b = world.paired()
    b.start("three", "on b")
    b.report("snapshot")
    b.say("three", "more on b, at some length " * 9)
    world.captured(2).report("sync")
    return Job(b, ("sync",))


@scenario
def compact(world):
    a = world.captured(2)
    return Job(a, ("compact",), is_done=lambda: a.report("verify")["packs"] == 1)


@scenario
def gc(world):
    a = world.captured(2)
    a.report("compact")
    return Job(a, ("gc", "--yes"), is_done=lambda: len(a.packs()) == 1)


@scenario
def forget(world):
    a = world.captured(1)
    (holder,) = a.packs()[-2:-1]
    return Job(a, ("forget", "two", "--yes"), is_done=lambda: not holder.exists(), gives_up="two")


@scenario
def repair_from_the_home(world):
    a = world.captured(1)
    pack = a.packs()[-1]
    flip(pack, pack.stat().st_size // 2)
    return Job(a, ("repair",), starts_damaged=True)


@scenario
def repair_of_a_lost_pack(world):
    a = world.captured(2)
    a.packs()[-2].write_bytes(b"spoilt" * 50)
    return Job(a, ("repair",), starts_damaged=True)


@scenario
def doctor_fix(world):
    breaking.repeat_frame(world.captured(1).path("one"), "turn 0")
    return Job(world.a, ("doctor", "--fix"))


@scenario
def export(world):
    a = world.captured()
    a.report("export", "--to", world.cloud.parent, env=NEW)
    return Job(world.captured(2), ("export", "--to", world.cloud.parent))


def opens(device, passphrase):
    return device.keeper("key", "list", env={"KEEPER_PASSPHRASE": passphrase}).code == 0


@scenario
def key_add(world):
    return Job(world.captured(), ("key", "add"), is_done=lambda: opens(world.a, PASSPHRASE))


@scenario
def key_passwd(world):
    a = world.captured()
    a.report("key", "add", env=NEW)
    changed = {"KEEPER_NEW_PASSPHRASE": OTHER}
    return Job(a, ("key", "passwd"), changed, lambda: opens(a, OTHER) and not opens(a, PASSPHRASE))


@scenario
def key_remove(world):
    a = world.captured()
    slot = a.report("key", "add", env=NEW)["added"]
    return Job(a, ("key", "remove", slot), is_done=lambda: not list(a.store.glob(f"*/keys/{slot}*")))


@scenario
def key_rotate(world):
    a = world.captured()
    a.report("sync", world.cloud, env=NEW)
    (old,) = (path.name for path in a.store.iterdir())

    def is_done():
        return opens(a, OTHER) and not [*a.store.glob(f"{old}/keys/*"), *world.cloud.glob(f"{old}/keys/*")]

    return Job(a, ("key", "rotate"), {"KEEPER_NEW_PASSPHRASE": OTHER}, is_done, (0, 2))  # 2: it is done already


class Trial:
    """A job, with the world as it is before the job and after an undisturbed run."""

    def __init__(self, world, job):
        self.world, self.job = world, job
        self.acknowledged, self.homes_before = world.holdings(verify=False), world.homes()
        self.journal = faults.Journal(world.root)
        with faults.intercepted(self.journal):
            assert self.run().code == 0
        self.goal = world.homes(), world.holdings(verify=True)
        assert job.is_done()

    def run(self):
        return self.job.device.keeper(*self.job.arguments, env=self.job.env)

    def check_finished(self):
        assert (self.world.homes(), self.world.holdings(verify=True)) == self.goal
        assert self.job.is_done()

    def check_recovers(self):
        job = self.job
        for before, now in zip(self.acknowledged, self.world.holdings(verify=not job.starts_damaged), strict=True):
            kept = {name: data for name, data in before.items() if name.startswith("sessions") or job.gives_up == "-"}
            assert [n for n, data in kept.items() if f"/{job.gives_up}/" not in n and not holds(now, n, data)] == []
        # The host accepts a home in which each file is one that it had, or one that an undisturbed run writes.
        for before, goal, now in zip(self.homes_before, self.goal[0], self.world.homes(), strict=True):
            assert [name for name, data in now.items() if data not in (before.get(name), goal.get(name))] == []
            sessions = [name.split("/")[2] for name in now if name.startswith("sessions")]
            assert len(sessions) == len(set(sessions))
        again = self.run()
        assert again.code in job.again_may_exit, again.err
        self.check_finished()


def holds(files, name, data):
    return files.get(name, b"").startswith(data)


@pytest.fixture(params=SCENARIOS)
def trial(request, tmp_path, monkeypatch):
    monkeypatch.setattr(writer, "TARGET_BYTES", 700)  # so that one command writes several packs
    with faults.unflushed():
        world = World(tmp_path / "world")
        yield Trial(world, SCENARIOS[request.param](world))


def test_each_operation_fails_in_turn(trial):
    kinds = ("I/O error", "disk full", "pulled out")
    for at in count():
        for kind in (kinds * 2)[at % 3 :][: min(faults.ROUNDS, 3)]:
            trial.journal.rewind()
            with faults.intercepted(failure := faults.Failure(kind, at)):
                result = trial.run()
            if not failure.struck:
                assert at > 2
                return
            print(kind, "at", failure.struck, result.err)
            if result.code == 0 and "UPKEEP_FAILED" not in result.err:
                trial.check_finished()
            else:
                trial.check_recovers()


def test_the_power_is_cut_after_each_operation(trial):
    steps = trial.journal.steps
    for after in range(1, len(steps)):
        for seed in range(faults.ROUNDS):
            chance = random.Random(f"{after} {seed}")
            odds = (0, 0.5, 1)[(after + seed) % 3]
            print("power cut after", steps[after - 1].what, "with seed", seed)
            trial.journal.cut_power(after, lambda: chance.random() < odds)  # noqa: B023
            trial.check_recovers()


def test_success_survives_a_power_cut(trial):
    trial.journal.cut_power(len(trial.journal.steps), lambda: False)
    trial.check_finished()
