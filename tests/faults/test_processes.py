"""Real processes: killed at random moments, and eight at once on one vault while the real host writes."""

import os
import random
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import cycle
from threading import Event

import pytest

from rig import faults
from rig.device import KNOWN, NEW
from rig.host import Host
from rig.logs import Log, files_of
from rig.model import Reply, tool


def start(device, *arguments, env=None):
    command = [sys.executable, "-m", "dsh_keeper", *map(str, arguments)]
    streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return subprocess.Popen(command, env=os.environ | device.env | (env or {}), encoding="utf-8", **streams)


def strike(process, how, folders, chance):
    """Wait until the process has changed a folder, then a random moment more. Returns whether it was still running."""

    def listing():
        return [os.listdir(folder) if os.path.isdir(folder) else None for folder in folders]

    before = listing()
    while process.poll() is None and listing() == before:
        time.sleep(0.001)
    time.sleep(chance.random() * 0.02)
    process.kill() if how == "kill" else process.send_signal(signal.SIGINT)
    errors = process.communicate()[1]
    assert "Traceback" not in errors
    return process.returncode != 0


@pytest.mark.parametrize("how", ["kill", *["interrupt"] * (os.name != "nt")])
def test_a_stopped_command_loses_nothing_and_finishes_when_it_is_run_again(a, b, tmp_path, how):
    chance, cloud, hits = random.Random(how), tmp_path / "cloud", 0
    logs = [Log(f"s{number}", a.project) for number in range(40)]
    a.report("sync", cloud, env=NEW), b.report("sync", cloud, env=KNOWN)
    ours, theirs, remote = (next(store.glob("*/packs")) for store in (a.store, b.store, cloud))
    for _ in range(3 * faults.ROUNDS):
        for log in logs:
            log.say(chance.randbytes(8_000).hex()).write(a.home)
        for device, command, watched in (
            (a, "snapshot", [ours]),
            (a, "sync", [remote]),
            (b, "sync", [chance.choice([theirs, b.home])]),
            (a, "compact", [ours]),
            (b, "restore", [b.home]),
        ):
            if command == "restore":
                b.wipe()
            hits += strike(start(device, command), how, watched, chance)
            device.report("verify"), a.report("verify", "--store", cloud)
            written = a.files()
            assert all(written[name].startswith(data) for name, data in b.files().items())
            device.report(command)
        assert b.files() == a.files()
    assert hits > 0


def test_eight_processes_share_a_vault_while_the_host_writes(a, tmp_path):
    a.report("init")
    a.report("config", "set", "compactMinPacks", 3)
    finished = Event()

    def keep_running(commands):
        outcomes = []
        for command in cycle(commands):
            process = start(a, *command.split())
            outcomes.append((command, process.communicate()[1], process.returncode))
            if finished.is_set() and len(outcomes) >= len(commands):
                return outcomes
        return None

    jobs = [["snapshot"]] * 4 + [["snapshot", "compact"], ["compact", "gc --yes"], ["gc --yes"], ["verify", "snapshot"]]
    with Host(a.home, a.project) as host, host.sdk() as dsh, ThreadPoolExecutor(8) as pool:
        running = pool.map(keep_running, jobs)
        try:
            for turn in range(6 * faults.ROUNDS):
                counting = tool("bash", command="seq 500", description="Count")
                dsh.say(f"chat-{turn % 3}", f"Turn {turn}.", counting, Reply("Counted."))
        finally:
            finished.set()
        assert [one for outcomes in running for one in outcomes if one[1:] != ("", 0)] == []
    a.report("snapshot")
    assert a.report("verify")["totals"]["archived"] == 0
    a.report("restore", "--home", tmp_path / "again")
    assert files_of(tmp_path / "again", only=["sessions"]) == a.files()
