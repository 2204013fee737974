"""Scripts for the guard's tests, and reading what the guard did from what the model received."""

import json
from contextlib import contextmanager

from rig.model import tool

EXPLAINED = "I will now make the change that you asked for."
ANCHOR, CHILD_ANCHOR, REMINDER = "## Current objective", "## Your delegated task", "## Maintainer documents"
DOCS = ".dsh-maintainer-doc-guard"


def write(path, said=""):
    return tool("write", said, file_path=str(path), content="new\n")


def read(path, said="", **limits):
    return tool("read", said, file_path=str(path), **limits)


def bash(command, said=""):
    return tool("bash", said, command=command, description="Shell command")


def put(path, text="one\ntwo\nthree\n"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, encoding="utf-8")
    return path


@contextmanager
def settings(machine, changes):
    machine.configure(changes)
    try:
        yield
    finally:
        machine.configure(dict.fromkeys(changes))


def turn(host, session, prompt, *replies):
    """Run a turn in the sdk or web profile, and return its requests."""
    before = len(host.model.steps())
    host.say(session, prompt, *replies)
    return [each for each in host.model.steps()[before:] if each.headers["x-deepseek-harness-session-id"] == session]


def shown(request, start):
    """The messages in a request that begin with this text."""
    return [text for text in request.texts("user") if text.startswith(start)]


def nudges(request):
    return shown(request, "keeper: ")


def results(request):
    """The text of every tool result in a request."""
    blocks = [block for message in request.body["messages"] for block in message["content"]]
    return [
        json.dumps(block["content"]) for block in blocks if isinstance(block, dict) and block["type"] == "tool_result"
    ]


def denials(request):
    return [result for result in results(request) if "keeper stopped" in result]


def extends(earlier, later):
    """Whether a request starts with all that an earlier one sent, which is what a prompt cache needs."""
    sent = earlier.body["messages"]
    same_start = all(earlier.body[part] == later.body[part] for part in ("system", "tools"))
    return same_start and later.body["messages"][: len(sent)] == sent
