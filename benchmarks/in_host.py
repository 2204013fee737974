"""What the plugin costs inside the real host: `python benchmarks/in_host.py [capture|guard|turn|commands ...]`.

The model is scripted and answers at once, so no waiting for it hides the plugin's share.
The large home is one conversation that the host records here, copied under new ids.
"""

import argparse
import json
import statistics
import sys
import tempfile
import time
from contextlib import contextmanager
from itertools import islice
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from dsh_keeper.dsh import frames, layout
from dsh_keeper.history.plugin_health import read_launch
from dsh_keeper.plugin.outcomes import Captured
from dsh_keeper.plugin.worker import Worker
from rig.device import NEW
from rig.guarded import EXPLAINED, bash, read
from rig.host import Host
from rig.model import Reply, tool
from rig.plugin import Machine
from rig.waiting import until
from rig.web import Web

SAMPLE_ID = "session-00000000-0000-4000-8000-000000000000"
SAMPLE_BYTES = 256 << 10
SIZES = (10, 1000)
WARM_UP, PAIRS = 3, 30
MANUAL = {"capture": False}  # only the captures that are being timed run
SOURCES = [path.read_text(encoding="utf-8") for path in sorted(Path(json.__file__).parents[1].glob("[a-s]*.py"))]


def work(number):
    """The three tool calls of an ordinary turn."""
    name = f"module{number}.py"
    write = tool("write", EXPLAINED, file_path=name, content=SOURCES[number % len(SOURCES)][:6000])
    return write, read(name), bash(f"grep -c def {name} | tee count.txt && rm -rf build")


def record(folder):
    """The frames of a real conversation, each with its text if that names the session."""
    with Host(folder / "recorded", folder / "project") as host, host.sdk() as dsh:
        for number in range(100):
            dsh.say(SAMPLE_ID, f"Task {number}.", *work(number), Reply("Done."))
            [log] = layout.find_logs(host.home)
            if len(data := Path(log.path).read_bytes()) >= SAMPLE_BYTES:
                break
    sample, start = [], 0
    while start < len(data) and (end := frames.frame_end(data, start, True)):
        text = b"".join(frames.decode([data[start:end]], True))
        sample.append((data[start:end], text if SAMPLE_ID.encode() in text else None))
        start = end
    return log, sample


@contextmanager
def machine(recording, conversations, **options):
    log, sample = recording
    with tempfile.TemporaryDirectory() as folder, Machine(Path(folder), settings=MANUAL, **options) as host:
        for number in range(1, conversations + 1):
            session = f"{SAMPLE_ID[:-12]}{number:012}"
            path = host.home / "sessions" / log.project / session / log.name
            path.parent.mkdir(parents=True)
            renamed = (text and text.replace(SAMPLE_ID.encode(), session.encode()) for _, text in sample)
            parts = (frames.encode(new, True) if new else old for (old, _), new in zip(sample, renamed, strict=True))
            path.write_bytes(b"".join(parts))
        yield host


def milliseconds(action, *arguments, **options):
    start = time.perf_counter()
    result = action(*arguments, **options)
    return (time.perf_counter() - start) * 1000, result


def show(label, figures, target=""):
    print(f"{label:<58}{figures:<44}{target and f'target {target}'}".rstrip(), flush=True)


def slash(web, line):
    taken, result = milliseconds(web.command, "chat", f"/keeper {line}")
    assert result["kind"] == "success", result["text"]
    return taken


def capture(recording):
    """The plugin's own worker and job, from the request to the durable pack."""
    for size in SIZES:
        with machine(recording, size) as host, host.sdk() as dsh:
            worker, times = Worker(read_launch(host.home)), []
            for number in range(31):
                dsh.say("chat", f"Task {number}.", *work(number))
                time.sleep(0.3)  # the host writes the turn's last frame
                taken, captured = milliseconds(worker.run, "jobs.capture", Captured, open_sessions=["chat"])
                assert captured.published
                times.append(taken)
            worker.retire()
        figures = f"median {statistics.median(times[1:]):.1f} ms, worst {max(times[1:]):.1f} ms"
        show(f"Capture of one turn, {size:,} conversations", figures, "20 ms")


def guard(recording):
    with tempfile.TemporaryDirectory() as folder:
        go, times = Path(folder, "go"), Path(folder, "times")
        probe = {"insert": [{"id": "probe", "name": str(Path(__file__).resolve().with_name("in_host_probe.js"))}]}

        def decisions(web, number, meanwhile):
            web.create(session := f"probed-{number}")
            web.send(session, f"Task {number}.", *work(number))
            until(go.exists)
            meanwhile()
            go.unlink()
            until(times.exists)
            found = json.loads(times.read_bytes())
            times.unlink()
            cuts = statistics.quantiles(found, n=100)
            return f"p50 {cuts[49]:.2f} ms, p99 {cuts[98]:.2f} ms, of {len(found):,}"

        with machine(recording, SIZES[-1], env={"PROBE_FOLDER": folder}, rows=[probe]) as host, Web(host) as web:
            web.create("chat")
            decisions(web, 0, lambda: time.sleep(3))  # warms both processes
            show("Guard decision", decisions(web, 1, lambda: time.sleep(5)), "0.5 ms, 2 ms")
            figures = decisions(web, 2, lambda: slash(web, "snapshot"))
            show(f"  during a first snapshot of {SIZES[-1]:,} conversations", figures, "0.5 ms, 2 ms")
            assert "no tool calls" not in web.command("chat", "/keeper guard")["text"]


def turn(_):
    """Two hosts take turns, with default settings."""
    with (
        tempfile.TemporaryDirectory() as folder,
        Host(Path(folder, "dsh"), Path(folder, "project")) as plain,
        Machine(Path(folder, "keeping")) as keeping,
        plain.sdk() as without,
        keeping.sdk() as with_plugin,
    ):
        times = {without: [], with_plugin: []}
        python, busy = keeping.python(with_plugin.process), []
        for number in range(WARM_UP + PAIRS):
            busy.append(sum(python.cpu_times()[:2]))
            steps = list(islice((call for at in range(17) for call in work(number * 17 + at)), 49))
            for dsh in (without, with_plugin) if number % 2 else (with_plugin, without):
                times[dsh].append(milliseconds(dsh.say, f"chat-{number}", f"Task {number}.", *steps)[0])
                assert len(dsh.model.steps()) == 50
                dsh.model.requests.clear()
        per_turn = (sum(python.cpu_times()[:2]) - busy[WARM_UP]) * 1000 / PAIRS
    before, after = (each[WARM_UP:] for each in times.values())
    low, middle, high = statistics.quantiles([100 * (new / old - 1) for old, new in zip(before, after, strict=True)])
    show("A 50-step turn without the plugin", f"median {statistics.median(before):,.0f} ms")
    show("  with it", f"{middle:+.1f}% (quartiles {low:+.1f}%, {high:+.1f}%)", "+3%")
    show("  processor time of the guard's process", f"{per_turn:.0f} ms a turn")


def commands(recording):
    """Through the web API, as the browser sends them. `help` does no work, and shows what the way there costs."""
    lines = (
        "help",
        "status",
        "init",
        "snapshot",
        "sync",
        "verify",
        "compact",
        "attachments",
        "search pelican",
        "guard",
    )
    for size in SIZES:
        with machine(recording, size) as host, Web(host) as web:
            web.create("chat")
            show(f"/keeper snapshot, the first, {size:,} conversations", f"{slash(web, 'snapshot'):,.0f} ms")
            host.report("sync", host.keeper_dir.with_name("stick"), env=NEW)
            for line in (*lines, "pin Ship it", "unpin"):
                times = []
                for number in range(6):
                    web.say("chat", f"Before {line} {number}.")
                    times.append(slash(web, line))
                show(f"  /keeper {line}", f"first {times[0]:,.0f} ms, then {statistics.median(times[1:]):,.0f} ms")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (capture, guard, turn, commands)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", choices=[[], *parts], metavar="PART", help="default: all")
    chosen = parser.parse_args().parts or parts
    with tempfile.TemporaryDirectory() as scratch:
        recording = record(Path(scratch))
        for name in chosen:
            parts[name](recording)
