"""The Guard view and the settings card."""

from __future__ import annotations

import threading
from typing import Annotated

from msgspec import Meta

from dsh_keeper.guard import audit, knobs
from dsh_keeper.guard.decisions import Decision
from dsh_keeper.plugin.guard import guard_of
from dsh_keeper.plugin.service import Service
from dsh_keeper.reports import Data

_DECISIONS_SHOWN = 20
_SUMS = {
    "calls": ("seen",),
    "reminders": ("nudged",),
    "questions": ("irreversibleAsked",),
    "denials": ("denied", "intentBlocked", "irreversibleDenied"),
}


class Turn(Data):
    name: str
    value: bool | int | Annotated[str, Meta(max_length=1000)] | None  # a number may come as typed; blank resets it


class Dials(Data):
    enabled: bool
    knobs: list[knobs.Knob]


class Activity(Data):
    enabled: bool
    sums: dict[str, int]
    counters: dict[str, int]
    decisions: list[Decision]  # of every conversation, newest first


class Knobs:
    def __init__(self, service: Service) -> None:
        self._service = service
        self._writing = threading.Lock()  # two quick clicks each rewrite the one file

    def show(self) -> Dials:
        settings = self._service.settings
        return Dials(settings.guard.enabled, knobs.knobs(settings))

    def turn(self, turn: Turn) -> Dials:
        value = turn.value
        if isinstance(value, str):
            typed = value.strip()
            value = int(typed) if typed.isdecimal() else typed or None
        with self._writing:
            knobs.turn(self._service.keeper_dir, {turn.name: value})
            return self.show()


def activity(service: Service) -> Activity:
    counts = dict(guard_of(service).counters.counts)
    sums = {name: sum(counts[part] for part in parts) for name, parts in _SUMS.items()}
    decisions: dict[object, Decision] = {}
    for one in reversed(audit.latest(service.keeper_dir, _DECISIONS_SHOWN)):  # an answer stands for its question
        decisions.setdefault((one.session_id, one.turn, one.step, one.rule, one.subject), one)
    return Activity(service.settings.guard.enabled, sums, counts, list(decisions.values()))
