"""Homes of a chosen size, multiplied from recorded conversations: `python corpora.py FOLDER NAME SEED`."""

import json
import pickle
import random
import re
import sys
import uuid
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import zstandard

from dsh_keeper.dsh import layout

MIB = 1 << 20
# name: (sessions, bytes in all)
CORPORA = {
    "small": (40, 10 * MIB),
    "standard": (1_000, 256 * MIB),
    "large": (10_000, 2560 * MIB),
    "many": (20_000, 40 * MIB),
    "single": (1, 500 * MIB),
}
RARE_WORD = "xylocarpous"  # said once, in the first conversation
_START = 1_790_000_000_000
_compress = zstandard.ZstdCompressor(write_checksum=True, write_content_size=False).compress


class Script:
    """The recorded frames, with their sequence numbers and times left open."""

    def __init__(self, folder, seed):
        path = folder / f"recorded-{seed}.pickle"
        if not path.exists():
            from recording import record

            path.write_bytes(pickle.dumps(record(seed)))
        self.openings, self.turns = [], []
        for header, *texts in pickle.loads(path.read_bytes()):
            self.header, turns = json.loads(header), [[]]
            for text in texts:
                template = re.sub(rb'(?m)^(\{"type":"[^"]+","seq":)\d+,"time":\d+', rb'\1%d,"time":%d', _literal(text))
                turns[-1].append((template, text.count(b"\n")))
                turns += [[]] * (b'{"type":"turn/end"' in text)
            self.openings.append(turns[0])
            self.turns += filter(None, turns[1:])

    def frames(self, templates, seq, time):
        """Each frame, with the next sequence number after it."""
        for template, lines in templates:
            numbers = tuple(value for one in range(seq, seq + lines) for value in (one, time + 731 * one))
            seq += lines
            yield _compress(template % numbers), seq


def _literal(text):
    return text.replace(b"%", b"%%")


def write_session(script, home, seed, number, size):
    """Returns the log's path, next sequence number, and its frames, bytes and decoded bytes."""
    chance, time = random.Random(f"{seed} {number}"), _START + number * 600_000
    session, cwd = f"session-{uuid.UUID(int=chance.getrandbits(128))}", f"/home/user/code/project-{number % 25}"
    header = json.dumps(script.header | {"id": session, "createdAt": time, "cwd": cwd}, separators=(",", ":"))
    path = Path(layout.log_file(home, cwd, session, layout.log_name(4)).path)
    path.parent.mkdir(parents=True)
    # A tiny conversation is smaller than the host's system prompt, and goes without it.
    turn = [frame for frame in chance.choice(script.openings) if size > 16_000 or len(frame[0]) < 8_000]
    if number == 0:
        turn = [(text.replace(b"Task ", f"{RARE_WORD} ".encode()), lines) for text, lines in turn]
    seq = count = decoded = 0
    with path.open("wb") as log:
        log.write(_compress(header.encode() + b"\n"))
        while log.tell() < size:
            for (text, _), (frame, after) in zip(turn, script.frames(turn, seq, time), strict=True):
                if log.tell() < size:
                    log.write(frame)
                    seq, count, decoded = after, count + 1, decoded + len(text)
            turn = chance.choice(script.turns)
        return str(path), seq, count, log.tell(), decoded


def _write_some(script, home, seed, chosen):
    return [write_session(script, home, seed, number, size) for number, size in chosen]


def build(folder, name, seed):
    """Writes `folder/name/home`, and beside it `facts.json`."""
    script, (sessions, total), chance = Script(folder, seed), CORPORA[name], random.Random(seed)
    weights = [chance.lognormvariate(0, 1) for _ in range(sessions)]
    scale = total / sum(weights)
    sizes = list(enumerate(int(weight * scale) for weight in weights))
    with ProcessPoolExecutor() as pool:
        parts = pool.map(partial(_write_some, script, folder / name / "home", seed), [sizes[n::8] for n in range(8)])
        logs = [log for part in parts for log in part]
    count, size, decoded = (sum(log[column] for log in logs) for column in (2, 3, 4))
    facts = {"sessions": sessions, "frames": count, "bytes": size, "decoded": decoded}
    (folder / name / "facts.json").write_text(json.dumps(facts | {"logs": [log[:2] for log in logs[:40]]}))


if __name__ == "__main__":
    build(Path(sys.argv[1]), sys.argv[2], int(sys.argv[3]))
