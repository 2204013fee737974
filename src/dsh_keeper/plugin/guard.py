"""The guard in a running host. `adapter/guard.js` is the other end.

Each call brings the events that were logged since the last one. A process that lacks earlier ones says that it is
behind and gets them all, which is how state survives restarts and forks.
"""

from __future__ import annotations

import time
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Any

from msgspec.structs import replace

from dsh_keeper.guard import audit, documents, gates, notices
from dsh_keeper.guard.actions import action_of
from dsh_keeper.guard.decisions import Counters, Decision, Overview
from dsh_keeper.guard.shell.place import Place
from dsh_keeper.guard.state import PINNED, SOURCE, UNPINNED, State
from dsh_keeper.guard.surroundings import place_of
from dsh_keeper.plugin.link import explained
from dsh_keeper.plugin.service import Invocation, Reply, Service
from dsh_keeper.reports import Data, KeeperError
from dsh_keeper.scanning import mask
from dsh_keeper.settings.file import Settings
from dsh_keeper.settings.guard import MAX_ANCHOR_CHARS
from dsh_keeper.wording import inert, one_line

Json = dict[str, Any]


class Update(Data):
    """The events numbered from `start` to before `end` that the fold needs, and what the adapter asks about."""

    header: Json
    start: int
    end: int
    events: list[Json]
    root: Json | None = None
    arriving: list[Json] | None = None
    tool: str = ""
    arguments: Any = None


class Question(Data):
    reason: str
    text: str
    timeout_ms: int
    refusals: dict[str, str]
    approve: str = "Run it"
    decline: str = "Do not run it"


class Answer(Data, omit_defaults=True):
    behind: bool = False
    messages: tuple[Json, ...] = ()
    denial: Json | None = None
    question: Question | None = None
    decisions: tuple[Decision, ...] = ()
    """Those whose outcome the adapter may have to report."""


class Guard:
    def __init__(self, service: Service) -> None:
        self.counters = Counters()
        self._service = service
        self._states: dict[str, tuple[State, int]] = {}
        self._places: tuple[Settings | None, dict[str, Place]] = (None, {})
        self._auditor = ThreadPoolExecutor(1)  # masking and the disk stay out of a decision's way
        service.at_exit.append(self._auditor.shutdown)

    def state_of(self, session: str) -> State:
        """The current state of a conversation that the host has open. Only for `slow` handlers."""
        if not self._service.link.call("guard/refresh", session, bool) or session not in self._states:
            raise KeeperError("NO_SUCH_SESSION", "DSH does not have that conversation open. Open it, then try again.")
        return self._states[session][0]

    def overview(self, session: str) -> Overview:
        state, settings = self.state_of(session), self._service.settings.guard
        own, counters = documents.own_set(state, settings), self.counters
        last = {name: decision and audit.masked(decision) for name, decision in counters.last.items()}
        return Overview(
            settings.enabled, state.objective, state.pin, str(own.folder), own.existing(), dict(counters.counts), last
        )

    def on_open(self, update: Update) -> Answer:
        return Answer(behind=not self._catch_up(update))

    def on_fork(self, update: Update) -> Answer:
        if state := self._catch_up(update):
            self._inherit(state)
        return Answer(behind=not state)

    def on_close(self, session: str) -> None:
        self._states.pop(session, None)

    def on_failure(self, error_name: str) -> None:
        message = f"The guard cannot read this version of DSH ({error_name}), so calls run unguarded. Upgrade both."
        self._service.failed("guard", KeeperError("HOST_NOT_UNDERSTOOD", message), passing=True)

    def on_step(self, update: Update) -> Answer:
        state, settings = self._catch_up(update), self._service.settings.guard
        if not state or not settings.enabled:
            return Answer(behind=not state)
        self._inherit(state)
        arriving = update.arriving or []
        messages = [
            _message(notice.text, rule=notice.rule, key=notice.key, summary=one_line(notice.title or notice.rule))
            for notice in notices.due(state, arriving, settings)
        ]
        is_redirected = state.objective_after(arriving) != state.objective
        drift = None if is_redirected else gates.judge_drift(state, settings)
        return Answer(messages=(*messages, *self._carry_out([drift] if drift else [], state)))

    def on_call(self, update: Update) -> Answer:
        state, settings = self._catch_up(update), self._service.settings
        if not state or not settings.guard.enabled:
            return Answer(behind=not state)
        place, irreversible = self._place(state.workspace, settings), settings.guard.irreversible
        arguments = update.arguments if isinstance(update.arguments, dict) else {}
        action = action_of(
            update.tool,
            arguments,
            state.cwd,
            place,
            also_in=state.trails.folders(update.tool, arguments, place),
            allow=irreversible.allow,
            consult_git=irreversible.enabled,
        )
        self.counters.count_call(reads=bool(action.effects.reads))
        decisions = gates.judge(action, state, place, settings.guard)
        answer = Answer(messages=self._carry_out(decisions, state))
        answer.decisions = tuple(decision for decision in decisions if decision.outcome in ("nudge", "ask"))
        for decision in decisions:
            if decision.outcome == "deny":
                mark = {"name": SOURCE, "code": decision.rule, "reason": decision.target}
                answer.denial = {"kind": "deny", "reason": gates.message(decision, state), "info": mark}
            elif decision.outcome == "ask":
                reason = inert(f"keeper: this cannot be undone. {decision.reason}")
                text = f"{reason} The command: {inert(one_line(decision.subject, 1000))}"
                answer.question = Question(reason, text, irreversible.ask_timeout_ms, gates.refusals(decision))
        return answer

    def record(self, decision: Decision) -> None:
        decision = replace(decision, time=time.time_ns() // 1_000_000)
        self.counters.count(decision)
        self._auditor.submit(self._store, decision)

    def pin(self, invocation: Invocation) -> Reply:
        settings = self._service.settings.guard
        if not invocation.text:
            pin = self.state_of(invocation.session).pin
            return Reply(
                PINNED + pin if pin else "Nothing is pinned. /keeper pin TEXT keeps a goal in the agent's view."
            )
        if not (settings.enabled and settings.anchor.enabled):
            raise KeeperError("ANCHOR_OFF", "The anchor is off. Set guard.enabled and guard.anchor.enabled to true.")
        if len(invocation.text) > settings.anchor.max_chars:
            limit = f"{settings.anchor.max_chars:,} characters (guard.anchor.maxChars, at most {MAX_ANCHOR_CHARS:,})"
            raise KeeperError("PIN_TOO_LONG", f"A pin holds {limit}. Shorten it, or put the rest in plan.md.")
        return Reply(PINNED + invocation.text)

    def _catch_up(self, update: Update) -> State | None:
        session = update.header["id"]
        state, known = self._states.get(session, (None, 0)) if update.start else (State(update.header, update.root), 0)
        if not state or known != update.start:
            return None
        for event in update.events:
            state.apply(event)
        self._states[session] = (state, update.end)
        return state

    def _inherit(self, state: State) -> None:
        settings = self._service.settings.guard
        try:
            if settings.enabled and documents.inherit(state, settings) and state.parent:
                self.counters.counts["forkInherited"] += 1
        except (KeeperError, OSError) as error:
            self._service.failed("documents", explained(error), passing=True)

    def _place(self, workspace: str, settings: Settings) -> Place:
        if self._places[0] is not settings:
            self._places = (settings, {})
        places, service = self._places[1], self._service
        if workspace not in places:
            chosen = (service.launch.store, service.launch.key_file)
            places[workspace] = place_of(workspace, service.home, service.keeper_dir, settings, *chosen)
        return places[workspace]

    def _carry_out(self, decisions: Iterable[Decision], state: State) -> tuple[Json, ...]:
        """Record decisions, and return the messages of those that are nudges."""
        messages = []
        for decision in decisions:
            self.record(decision)
            if decision.outcome == "nudge":
                mark = {"rule": decision.rule, "turn": decision.turn, "step": decision.step}
                messages.append(_message(gates.message(decision, state), summary=one_line(decision.reason), **mark))
        return tuple(messages)

    def _store(self, decision: Decision) -> None:
        try:
            audit.append(self._service.keeper_dir, decision)
        except Exception as error:
            self._service.failed("audit", explained(error), passing=True)


@cache
def guard_of(service: Service) -> Guard:
    return Guard(service)


def attach(service: Service) -> None:
    guard, link = guard_of(service), service.link
    link.handle("guard/open", Update, guard.on_open)
    link.handle("guard/fork", Update, guard.on_fork)
    link.handle("guard/step", Update, guard.on_step)
    link.handle("guard/call", Update, guard.on_call)
    link.handle("guard/outcome", Decision, guard.record)
    link.handle("guard/close", str, guard.on_close)
    link.handle("guard/failure", str, guard.on_failure)
    service.command(
        "guard", "show the objective, documents and counters", lambda at: _shown(guard.overview(at.session))
    )
    service.command("pin [TEXT]", "keep a goal beside your latest instruction, or show it", guard.pin)
    service.command("unpin", "drop the pinned goal", lambda _: Reply(UNPINNED))


def _shown(overview: Overview) -> Reply:
    counted = ", ".join(f"{name} {number:,}" for name, number in overview.counters.items() if number)
    lines = (
        f"Guard: {'on' if overview.enabled else 'off'}",
        f"Objective: {one_line(mask(overview.objective), 200) or 'none yet'}",
        f"Pinned: {one_line(mask(overview.pin), 200) or 'nothing'}",
        f"Documents: {', '.join(overview.documents) or 'none yet'}, in {overview.folder}",
        f"Counters: {counted or 'no tool calls'}",
    )
    return Reply("\n".join(lines))


def _message(text: str, **source: object) -> Json:
    content = [{"type": "text", "text": text}]
    return {"role": "user", "content": content, "source": {"kind": SOURCE, "form": "notice", **source}}
