"""What the guard adds to each step and tool call of the real host: `python benchmarks/guard_latency.py [TURNS]`."""

import statistics
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from rig.guarded import EXPLAINED, bash, read
from rig.model import tool
from rig.plugin import Machine


def measure(turns, guarded):
    with tempfile.TemporaryDirectory() as scratch:
        times = Path(scratch, "times")
        probe = {"insert": [{"id": "probe", "name": str(Path(__file__).resolve().with_name("guard_probe.js"))}]}
        with Machine(Path(scratch), settings={"capture": False}, env={"PROBE_FILE": str(times)}, rows=[probe]) as host:
            if not guarded:
                host.report("plugin", "uninstall")
            with host.sdk() as dsh:
                for number in range(-10, turns + 1):
                    if number == 0:
                        times.unlink()  # the turns so far warmed both processes
                    name = f"notes{number}.txt"
                    write = tool("write", EXPLAINED, file_path=name, content="a line of text\n" * 1000)
                    command = bash(f"grep -c line {name} | tee count.txt && rm -rf build")
                    session = "repeat" if number == turns else f"session-{number // 10}"
                    dsh.say(session, f"Task {number}.", write, read(name), command)
                    host.model.requests.clear()
        found = defaultdict(list)
        for seam, milliseconds in (line.split("\t") for line in times.read_text().splitlines()):
            found[seam].append(float(milliseconds))
        return found


if __name__ == "__main__":
    for guarded in (False, True):
        for seam, times in measure(int(sys.argv[1]) if sys.argv[1:] else 300, guarded).items():
            cuts = statistics.quantiles(times, n=100)
            print(f"{'with' if guarded else 'without':8}{seam:20} p50 {cuts[49]:.2f} ms  p99 {cuts[98]:.2f} ms")
