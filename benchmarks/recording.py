"""Conversations that the real host records behind the scripted model. The corpora are multiplied from them."""

import random
import sys
import sysconfig
import tempfile
from pathlib import Path

from dsh_keeper.dsh import frames

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from rig.host import Host
from rig.model import Call, Reply

CONVERSATIONS, TURNS = 4, 12


def record(seed):
    """Each conversation as the decoded text of its frames. The agent reads and discusses Python's own modules."""
    from pydoc_data.topics import topics

    chance = random.Random(seed)
    words = " ".join(topics[name] for name in sorted(topics)).split()
    modules = sorted(path for path in Path(sysconfig.get_path("stdlib")).glob("*.py") if path.stat().st_size > 30_000)

    def prose(low, high):
        start = chance.randrange(len(words) - high)
        return " ".join(words[start : start + chance.randint(low, high)])

    def step():
        first = chance.randrange(1, 400)
        command = f"sed -n {first},{first + chance.randint(10, 290)}p {chance.choice(modules)}"
        call = Call("bash", {"command": command, "description": prose(3, 6)})
        return Reply(prose(5, 40), reasoning=prose(20, 380), calls=(call,))

    with tempfile.TemporaryDirectory() as folder:
        with Host(Path(folder, "home"), Path(folder, "project")) as host, host.sdk() as dsh:
            for number in range(CONVERSATIONS):
                for turn in range(TURNS):
                    steps = [step() for _ in range(chance.randint(1, 6))]
                    prompt = f"Task {number}.{turn}: {prose(8, 60)}"
                    dsh.say(f"recorded-{number}", prompt, *steps, Reply(prose(40, 600), reasoning=prose(20, 300)))
        return [_texts(path.read_bytes()) for path in sorted(Path(folder).glob("home/sessions/*/*/*.zstd"))]


def _texts(log):
    texts, start = [], 0
    while end := frames.frame_end(log, start, True):
        texts.append(b"".join(frames.decode([log[start:end]], True)))
        start = end
    return texts
