"""Each route of the panel, through the real host's HTTP server: `python benchmarks/panel.py`."""

import statistics
import tempfile
from pathlib import Path

from in_host import SAMPLE_ID, SIZES, machine, milliseconds, record, show, work

from rig.chat import Chat
from rig.device import PASSPHRASE
from rig.panel import ask, finished
from rig.web import Web

STORED = f"{SAMPLE_ID[:-1]}1"
LONG = 20_000  # messages
REQUESTS = {
    "documents": ("documents", {"session": "chat"}),
    "documents of a stored conversation": ("documents", {"session": STORED}),
    "documents/resolve": ("documents/resolve", {"session": "chat", "name": "plan.md", "text": "x", "keep": "mine"}),
    "documents/default": ("documents/default", {"session": "chat"}),
    "guard": ("guard", {}),
    "settings": ("settings", {}),
    "settings/set": ("settings/set", {"name": "nudgeGrace", "value": 2}),
    "task": ("task", {}),
    "history": ("history", {"session": "chat"}),
    "history/conversations": ("history/conversations", {}),
    "history/search, a recent word": ("history/search", {"text": "Message 199"}),
    "history/search, a word in all, of one date": ("history/search", {"text": "Task"}),
    "history/search, an absent word": ("history/search", {"text": "xylophone"}),
    "history/transcript": ("history/transcript", {"name": STORED}),
    f"history/transcript, last page of {LONG:,}": ("history/transcript", {"name": "long", "start": LONG - 50}),
    "history/secrets": ("history/secrets", {}),
    "history/open": ("history/open", {"name": STORED}),
}


def measure(recording, size):
    with machine(recording, size) as host, Web(host) as web:
        long = Chat("long", day=36_500)  # the newest
        for number in range(LONG):
            long.user(f"Message {number}. " * 20)
        long.save(host.home)
        web.create("chat")
        web.say("chat", "Task 0.", *work(0))
        print(f"\n{size:,} conversations")

        def job(label, route, **body):
            taken, task = milliseconds(finished, web, route, **body)
            assert task["state"] == "done", task
            show(label, f"{taken:,.0f} ms")

        def repeated(label, request):
            first, *others = (milliseconds(request)[0] for _ in range(8))
            show(label, f"first {first:,.0f} ms, then {statistics.median(others):,.1f} ms")

        def save():
            saved["document"] = ask(web, "documents/save", session="chat", **saved["document"])["document"]

        job("First snapshot", "task/start", name="snapshot")
        saved = ask(web, "documents", session="chat", name="state.md")
        repeated("documents/save", save)
        for label, (route, body) in REQUESTS.items():
            repeated(label, lambda route=route, body=body: ask(web, route, **body))
        remote = str(host.scratch / "remote")
        job("Set-up with a new folder", "task/connect", remote=remote, passphrase=PASSPHRASE, again=PASSPHRASE)
        for name in ("snapshot", "verify", "sync"):
            job(name, "task/start", name=name)
        repeated("history, with a remote", lambda: ask(web, "history", session="chat"))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        recording = record(Path(folder))
        for size in SIZES:
            measure(recording, size)
