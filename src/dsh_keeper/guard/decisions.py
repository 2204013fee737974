"""What the guard decides, and the counters that follow from it."""

from __future__ import annotations

from collections import Counter
from typing import Literal

from msgspec import field

from dsh_keeper.reports import Data, Report

Rule = Literal["intent", "precedent", "drift", "unread", "irreversible"]
Outcome = Literal[
    "nudge", "would-nudge", "capped", "failed", "deny", "would-deny", "give-up", "disarmed",
    "ask", "would-ask", "approved", "rejected", "unanswered", "unavailable", "allowed",
]  # fmt: skip


class Decision(Data, kw_only=True):
    rule: Rule
    outcome: Outcome
    session_id: str
    turn: int
    step: int
    time: int = 0
    tool: str = ""
    subject: str = ""
    """The command or path of the call."""
    target: str = ""
    """The guarded path, or the part of a command that is irreversible."""
    reason: str = ""


class Log(Report):
    file: str
    decisions: list[Decision]


class Overview(Report):
    """The guard's view of one conversation, and the counters of the process."""

    enabled: bool
    objective: str
    pin: str
    folder: str
    documents: list[str]
    counters: dict[str, int]
    last: dict[str, Decision | None]


class Tally(Data):
    rule: str
    outcome: str
    count: int


class Replay(Report, kw_only=True):
    home: str
    conversations: int = 0
    calls: int = 0
    totals: list[Tally] = field(default_factory=list)
    decisions: list[Decision] = field(default_factory=list)
    """The newest, oldest first."""


# counter: (rules, outcomes), where no rules means all of them
_COUNTED: dict[str, tuple[tuple[Rule, ...], tuple[Outcome, ...]]] = {
    "denied": (("precedent",), ("deny",)),
    "wouldDeny": (("precedent",), ("would-deny",)),
    "gaveUp": (("precedent",), ("give-up",)),
    "intentBlocked": (("intent",), ("deny",)),
    "intentWouldBlock": (("intent",), ("would-deny",)),
    "intentGaveUp": (("intent",), ("give-up",)),
    "intentDisarmed": (("intent",), ("disarmed",)),
    "nudged": ((), ("nudge",)),
    "nudgeWouldSend": ((), ("would-nudge",)),
    "nudgeCapped": ((), ("capped",)),
    "nudgeFailed": ((), ("failed",)),
    "irreversibleAsked": ((), ("ask",)),
    "irreversibleWouldAsk": ((), ("would-ask",)),
    "irreversibleApproved": ((), ("approved",)),
    "irreversibleAllowed": ((), ("allowed",)),
    "irreversibleDenied": ((), ("rejected", "unanswered", "unavailable")),
}
_LAST = {"denied": "lastDenied", "intentBlocked": "lastIntentBlocked", "nudged": "lastNudge"}


class Counters:
    """Totals of one process, or of one replay."""

    def __init__(self) -> None:
        self.counts = Counter(dict.fromkeys(("seen", "reads", "forkInherited", *_COUNTED), 0))
        self.last: dict[str, Decision | None] = dict.fromkeys(_LAST.values())

    def count_call(self, *, reads: bool) -> None:
        self.counts["seen"] += 1
        self.counts["reads"] += reads

    def count(self, decision: Decision) -> None:
        for name, (rules, outcomes) in _COUNTED.items():
            if decision.outcome in outcomes and (not rules or decision.rule in rules):
                self.counts[name] += 1
                if name in _LAST:
                    self.last[_LAST[name]] = decision
