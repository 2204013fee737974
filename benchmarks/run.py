"""Times keeper beside restic and borg, and prints Markdown. Needs Linux or macOS, with restic, borg and rg on PATH."""

import argparse
import json
import os
import random
import shutil
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

import zstandard
from corpora import CORPORA, MIB, Script
from timing import compare, row, run, table
from tools import Borg, Keeper, Restic

SNAPSHOTS = 10_000


class Corpus:
    def __init__(self, options, name):
        self.options, self.name = options, name
        self.home, self.work = options.folder / name / "home", options.folder / "work"
        facts = self.home.with_name("facts.json")
        if not facts.exists():  # in a process of its own, since a child's peak memory includes its parent's
            shutil.rmtree(self.home, ignore_errors=True)
            run([sys.executable, Path(__file__).with_name("corpora.py"), options.folder, name, options.seed])
        self.facts = json.loads(facts.read_text())
        shutil.rmtree(self.work, ignore_errors=True)

    def __str__(self):
        sessions, size, frames, decoded = (self.facts[name] for name in ("sessions", "bytes", "frames", "decoded"))
        shape = f"{size / frames:,.0f} bytes a frame, decoding to {decoded / size:.1f} times that"
        return f"{size / MIB:,.0f} MiB in {sessions:,} sessions ({shape})"

    @contextmanager
    def growing(self):
        """Yields a function that appends a turn, or its first `frames`, to a log. The logs are cut back afterwards."""
        script, chance = Script(self.options.folder, self.options.seed), random.Random(self.options.seed)
        logs = dict(self.facts["logs"])
        sizes = {path: os.path.getsize(path) for path in logs}

        def append(frames=None):
            path = chance.choice(list(logs))
            written = list(script.frames(chance.choice(script.turns)[:frames], logs[path], 1_800_000_000_000))
            logs[path] = written[-1][1]
            with open(path, "ab") as log:
                return log.write(b"".join(frame for frame, _ in written))

        try:
            yield append
        finally:
            for path, size in sizes.items():
                os.truncate(path, size)


def bytes_in(folder):
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())


def beside_peers(corpus):
    ours, typed = Keeper(corpus.work / "keeper", corpus.home), Keeper(corpus.work / "typed", corpus.home, typed=True)
    peers = {"restic": Restic(corpus.work / "restic", corpus.home), "borg": Borg(corpus.work / "borg", corpus.home)}
    tools, options = {"keeper": ours, "typed": typed, **peers}, corpus.options

    def work(label, job, change=lambda: None):
        times = compare({name: job(tool) for name, tool in tools.items()}, options.runs, change)
        faster = min(times[name].seconds for name in peers)
        seconds = (f"{times[name].seconds:.2f} s" for name in ("keeper", *peers))
        ratios = f"**{times['keeper'].seconds / faster:.2f}**", f"{times['typed'].seconds / faster:.2f}"
        row(label, *seconds, *ratios, f"{times['keeper'].peak_mib:.0f} / {times['typed'].peak_mib:.0f} MiB")

    def again(tool):
        return tool.job(tool.snapshot(name="{now:%s.%f}"))

    table(corpus, "Work", "keeper", *peers, "Ratio", "Ratio, passphrase", "Peak memory, key / passphrase")
    work("First snapshot, no scan", lambda tool: tool.job(tool.snapshot(bare=True), prepare=tool.start_afresh))
    work("First snapshot, default", lambda tool: tool.job(tool.snapshot(), prepare=tool.start_afresh))
    overhead = bytes_in(ours.repository) / corpus.facts["bytes"]
    work("`verify`", lambda tool: tool.job(tool.verify()))
    work("`restore`", lambda tool: tool.job(tool.restore()))
    work("`status`", lambda tool: tool.job(tool.listing("status")))
    work("`inventory`", lambda tool: tool.job(tool.listing("inventory")))
    work("`search`", lambda tool: tool.job(*tool.search()))
    work("Snapshot, nothing new", again)
    with corpus.growing() as append:
        work("Snapshot, one new turn", again, append)
        before, turn = bytes_in(ours.repository), append()
        run(ours.snapshot(), ours.env)
        extra = bytes_in(ours.repository) - before - turn
    work("`export`", lambda tool: tool.job(*tool.export()))  # last, since borg takes its copy for a move
    print(f"\nThe first snapshot takes {overhead:.4f} times the logs. A later turn adds its bytes and {extra} more.")


def aged(corpus):
    from dsh_keeper.history.context import Context
    from dsh_keeper.history.snapshot import snapshot

    old, fresh = Keeper(corpus.work / "aged", corpus.home), Keeper(corpus.work / "fresh", corpus.home)
    old.start_afresh(), fresh.start_afresh()
    ctx = Context(keeper_dir=old.env["KEEPER_DIR"], home=corpus.home, key_file=old.folder / "key")
    with corpus.growing() as append:
        for number in range(SNAPSHOTS):
            append(frames=2)
            snapshot(ctx)
            if number % 500 == 499:  # in use, the grace period passes and this happens by itself
                run(old.command("gc", "--yes"), old.env)
        run(fresh.snapshot(), fresh.env)
        size = f"{bytes_in(corpus.home) / MIB:.0f} MiB"
        table(f"{size}, aged by {SNAPSHOTS:,} small snapshots", "Work", "Aged", "Fresh", "Ratio")
        for name in ("status", "snapshot", "inventory", "verify"):
            jobs = {label: tool.job(tool.command(name)) for label, tool in (("aged", old), ("fresh", fresh))}
            first, second = (result.seconds for result in compare(jobs, 3 * corpus.options.runs).values())
            row(f"`{name}`", f"{first:.3f} s", f"{second:.3f} s", f"**{first / second:.2f}**")
    print(f"\nThe aged vault has {len(list(old.repository.glob('*/packs/*')))} packs.")


def expanding(corpus):
    keeper = Keeper(corpus.work / "keeper", corpus.work / "home")
    source = Path(corpus.facts["logs"][0][0])
    log, seq = keeper.home / source.relative_to(corpus.home), corpus.facts["logs"][0][1]
    log.parent.mkdir(parents=True)
    shutil.copy(source, log)
    with log.open("ab") as file, zstandard.ZstdCompressor(write_checksum=True).stream_writer(file) as frame:
        for number in range(seq, seq + 4096):
            frame.write(b'{"type":"tool/result","seq":%d,"time":1,"data":"%s"}\n' % (number, b"ten bytes " * 104_858))
    table("One frame that decodes to 4 GiB", "Work", "keeper", "Peak memory")
    keeper.start_afresh()
    for arguments in (["snapshot"], ["search", "absent"], ["doctor"], ["restore", "--home", keeper.out]):
        (result,) = compare({"": keeper.job(keeper.command(*arguments))}, 1).values()
        row(f"`{arguments[0]}`", f"{result.seconds:.2f} s", f"{result.peak_mib:.0f} MiB")


def other_commands(corpus):
    keeper, other = (Keeper(corpus.work / name, corpus.home) for name in ("keeper", "other"))
    for tool in (keeper, other):
        tool.start_afresh()
        run(tool.snapshot(), tool.env)
    session, remote = Path(corpus.facts["logs"][0][0]).parent.name, corpus.work / "remote"
    carried = "--from", other.repository, "--stick-key", other.folder / "key"
    table(f"Other commands on {corpus}, one run each", "Command", "keeper", "Peak memory")
    for label, *arguments in (
        ("`sync`, first", "sync", remote),
        ("`sync`, nothing new", "sync"),
        ("`restore`, nothing to do", "restore"),
        ("`import`, looking", "import", *carried),
        ("`import --apply`", "import", *carried, "--apply"),
        ("`extract` to HTML", "extract", session, "--out", "page.html"),
        ("`search`, a common word", "search", "the"),
        ("`secrets`", "secrets"),
        ("`doctor`", "doctor"),
        ("`guard replay`", "guard", "replay"),
        ("`attachments`", "attachments"),
        ("`repair`", "repair"),
        ("`compact`", "compact"),
        ("`forget --yes`", "forget", session, "--yes"),
        ("`key rotate`", "key", "rotate", "--new-key-file", corpus.work / "new.key"),
    ):
        command = keeper.command(*arguments)
        (result,) = compare({"": keeper.job(command[:-2] if "guard" in command else command)}, 1).values()
        row(label, f"{result.seconds:.2f} s", f"{result.peak_mib:.0f} MiB")


PARTS = {name: (beside_peers, name) for name in CORPORA} | {
    "expanding": (expanding, "small"),
    "commands-small": (other_commands, "small"),
    "commands": (other_commands, "standard"),
    "aged": (aged, "small"),  # last, since it grows this process
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"of {', '.join(PARTS)} (default: all)")
    parser.add_argument("--runs", type=int, default=5)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--folder", type=Path, help="keeps the corpora for the next run; all of them need 25 GB")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        options.folder = (options.folder or Path(temporary)).absolute() / f"seed-{options.seed}"
        options.folder.mkdir(parents=True, exist_ok=True)
        for part in options.parts or PARTS:
            measure, corpus_name = PARTS[part]
            measure(Corpus(options, corpus_name))
        shutil.rmtree(options.folder / "work")
