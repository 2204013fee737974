"""What the guard knows about a conversation: a fold over its events, so any process can rebuild it.

The guard's own notices and denials are in the log too, with the `Mark` that lets the fold recognise them.
"""

from __future__ import annotations

import json
import re
from collections import deque
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from msgspec import Struct

from dsh_keeper.dsh.documents import folder_name
from dsh_keeper.dsh.events import Event, field, text_of
from dsh_keeper.guard.continuations import is_continuation
from dsh_keeper.guard.trails import Trails

SOURCE = "dsh-keeper"
# The reply to `/keeper pin` is all that the host logs of it. No other reply has either of these for a first line.
PINNED, UNPINNED = "Pinned:\n", "Unpinned."

_LOOKING_TOOLS = ("read", "str_replace_editor", "bash", "pwsh")
_MAX_LOOKS = 500


class Mark(NamedTuple):
    """Something that the guard did in this turn, and that counts against a budget."""

    rule: str
    outcome: str
    target: str
    step: int


class Look(Struct):
    """A successful call that may have shown the model a file. It is interpreted only if a precedent is needed."""

    tool: str
    arguments: Mapping[str, Any]
    cwd: str
    ending: str
    paths: tuple[str, ...] | None = None


class State:
    """`root` is the header of the conversation that a delegated child works for."""

    def __init__(self, header: Mapping[str, Any], root: Mapping[str, Any] | None = None) -> None:
        root = root or header
        self.id = text_of(header.get("id"))
        self.parent = text_of(header.get("parentSession"))
        self.is_child = header.get("origin") == "subagent"
        self.workspace = self.cwd = text_of(header.get("cwd"))
        self.root_id, self.root_workspace = text_of(root.get("id")), text_of(root.get("cwd"))
        self.objective = self.pin = ""
        self.turn = self.step = self.turn_started = 0
        self.has_begun = False
        """Whether it has taken a step that it did not inherit."""
        self.last_turn = (0, 0, 0)
        """When the previous turn started and ended, and its steps."""
        self.has_spoken = False
        self.narrated = 0
        """Characters of prose since the last instruction."""
        self.prose: deque[int] = deque(maxlen=200)
        """Characters of prose in each step of this turn since the last instruction."""
        self.marks: set[Mark] = set()
        self.standing: dict[str, tuple[int, str]] = {}
        """The event number and key of the newest notice of each kind, while the model still sees it."""
        self.compacted = False
        """Whether there was a compaction since the last reminder of the documents."""
        self.consulted = False
        """Whether a call has named the documents' folder since the last compaction."""
        self.looks: dict[int, list[Look]] = {}
        """By the number of the event that showed them to the model."""
        self.trails = Trails()
        self._calls: dict[str, tuple[str, Mapping[str, Any]]] = {}
        self._nested: dict[str, list[Look]] = {}
        self._command: Any = None
        self._seed_length = header.get("seedLength")
        self._folder = re.compile(rf"[/\\]{re.escape(folder_name(self.root_id))}(?![\w+-])")

    def objective_after(self, messages: Iterable[Any]) -> str:
        """The objective once these messages, which the host is about to log, have arrived."""
        objective = self.objective
        for message in messages:
            objective = self._instruction(message, objective) or objective
        return objective

    def starts_own_events(self, event: Event) -> bool:
        """Whether all that came before was copied from a parent."""
        if event["type"] == "session/end-seed" and field(event, "data", "inherited"):
            return True
        return bool(self._seed_length) and event.get("seq") == self._seed_length

    def apply(self, event: Event) -> None:
        data, seq, time = event.get("data"), _number(event.get("seq")), _number(event.get("time"))
        if self.starts_own_events(event):
            self.has_begun, self.last_turn, self.consulted = False, (0, 0, 0), False
            if self.is_child:
                self.objective = self.pin = ""
        if field(event, "surfaceOp", "op") == "replace":
            self._forget(event)
            return
        match event["type"]:
            case "turn/start":
                self.turn, self.step, self.turn_started = _number(field(data, "turn")), 0, time
                for per_turn in (self.marks, self.prose, self._calls, self._nested):
                    per_turn.clear()
            case "session/end-seed":  # the conversation was opened anew, and so are its shells
                self.trails = Trails()
            case "turn/end":
                self.last_turn = (self.turn_started, time, self.step)
            case "step/start":
                self.step, self.has_begun = self.step + 1, True
                self.prose.append(0)
            case "user/message":
                self._on_message(data, seq)
            case "assistant/message":
                length = len(" ".join(" ".join(_texts(field(data, "message"))).split()))
                self.has_spoken = True
                self.narrated += length
                if self.prose:
                    self.prose[-1] += length
            case "tool/call":
                self._calls[text_of(field(data, "callId"))] = self._on_call(data)
            case "tool/result":
                self._on_result(data, seq)
            case "tool/ptc-dispatch":  # a call inside `run_code`, whose output lives as long as that program's
                looks = self._on_outcome(self._on_call(data), data, field(data, "error"))
                self._nested.setdefault(text_of(field(data, "rootCallId")), []).extend(looks)
            case "working-directory/change":
                self.cwd = text_of(field(data, "cwd"))
                self.standing.pop("documents", None)  # it gave a relative path
            case "command/run" if field(data, "name") == "keeper":
                self._command = field(data, "commandId")
            case "command/done" if field(data, "commandId") == self._command and field(data, "kind") == "success":
                reply = text_of(field(data, "text"))
                if reply.startswith(PINNED) or reply == UNPINNED:
                    self.pin = reply.removeprefix(PINNED) if reply != UNPINNED else ""

    def _instruction(self, message: Any, objective: str) -> str:
        if field(message, "source", "kind") != "user":
            return ""
        if self.is_child:  # the host adds a block of its own to a delegation
            return "" if objective else "".join(_texts(message)[:1]).strip()
        text = "\n".join(_texts(message)).strip()
        return "" if is_continuation(text) else text

    def _on_message(self, message: Any, seq: int) -> None:
        if instruction := self._instruction(message, self.objective):
            self.objective, self.narrated = instruction, 0
            self.prose = deque([0], self.prose.maxlen)
        elif field(message, "source", "kind") == SOURCE:
            source = message["source"]
            rule = text_of(source.get("rule"))
            self.standing[rule] = (seq, text_of(source.get("key")))
            self.compacted &= rule != "documents"
            if source.get("turn") == self.turn:
                self.marks.add(Mark(rule, "nudge", "", _number(source.get("step"))))

    def _on_call(self, data: Any) -> tuple[str, Mapping[str, Any]]:
        arguments = arguments_of(data)
        values = (text_of(value) for value in arguments.values())
        self.consulted = self.consulted or any(map(self._folder.search, values))
        return text_of(field(data, "name")), arguments

    def _on_result(self, data: Any, seq: int) -> None:
        message = field(data, "message")
        call_id = text_of(field(message, "source", "callId"))
        # Formats before 4 wrap the outcome in a block.
        outcome = next((block for block in _blocks(message) if field(block, "type") == "tool-result"), message)
        looks = self._on_outcome(self._calls.pop(call_id, ("", {})), outcome, field(data, "error"))
        if looks := looks + self._nested.pop(call_id, []):
            self.looks[seq] = looks
            if len(self.looks) > _MAX_LOOKS:
                del self.looks[next(iter(self.looks))]

    def _on_outcome(self, call: tuple[str, Mapping[str, Any]], outcome: Any, error: Any) -> list[Look]:
        if field(error, "name") == SOURCE:
            self.marks.add(Mark(text_of(error.get("code")), "deny", text_of(error.get("reason")), self.step))
        if field(outcome, "isError"):
            return []
        ending = "".join(_texts(outcome)[-1:])[-200:]
        self.trails.note(*call, self.cwd, ending)
        return [Look(*call, self.cwd, ending)] if call[0] in _LOOKING_TOOLS else []

    def _forget(self, replacement: Event) -> None:
        """Compaction and pruning take events out of the model's view."""
        sources = replacement.get("sourceEventSeqs")
        spans = [span if isinstance(span, list) else [span] for span in sources] if isinstance(sources, list) else []
        singles = {_number(span[0]) for span in spans if len(span) == 1}
        ranges = [range(_number(span[0]), _number(span[1]) + 1) for span in spans if len(span) == 2]

        def stays(seq: int) -> bool:
            return seq not in singles and not any(seq in span for span in ranges)

        self.looks = {seq: looks for seq, looks in self.looks.items() if stays(seq)}
        self.standing = {rule: notice for rule, notice in self.standing.items() if stays(notice[0])}
        if replacement["type"] == "user/message":
            self.standing.clear()
            self.compacted, self.consulted = True, False


def arguments_of(call: Any) -> Mapping[str, Any]:
    """The log holds what the model wrote, which need not be JSON."""
    arguments = field(call, "arguments")
    try:
        arguments = json.loads(arguments) if isinstance(arguments, str) else arguments
    except (ValueError, RecursionError):
        return {}
    return arguments if isinstance(arguments, dict) else {}


def _blocks(message: Any) -> list[Any]:
    content = field(message, "content")
    return content if isinstance(content, list) else []


def _texts(message: Any) -> list[str]:
    return [text_of(block.get("text")) for block in _blocks(message) if field(block, "type") == "text"]


def _number(value: Any) -> int:
    return value if isinstance(value, int) else 0
