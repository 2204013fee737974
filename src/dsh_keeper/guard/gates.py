"""The rules that judge a tool call or a long turn.

A gate is graded: it reminds and allows, then denies, then gives up, so that no turn can deadlock. Budgets count
steps, not calls, because the model writes all the calls of a step before it can read an answer to any of them.
"""

from __future__ import annotations

from itertools import islice

from msgspec.structs import replace

from dsh_keeper.guard.actions import Action
from dsh_keeper.guard.decisions import Decision, Outcome, Rule
from dsh_keeper.guard.precedents import candidates, lacking_precedent
from dsh_keeper.guard.shell.place import Place
from dsh_keeper.guard.state import Mark, State
from dsh_keeper.settings.guard import GuardSettings, NudgeSettings
from dsh_keeper.wording import one_line

_INTENT = "You have not said what this step is for. Tell the user in a sentence what you will do and why, then go on."
_UNREAD = "You are changing things without having read this conversation's maintainer documents. Read them next."
_REFUSALS: dict[Outcome, str] = {
    "rejected": "The user declined it.",
    "unanswered": "The user was asked and did not answer in time.",
    "unavailable": "Nobody can be asked to approve it here.",
}


def judge(action: Action, state: State, place: Place, settings: GuardSettings) -> list[Decision]:
    """What the guard has to say about a call, which is mostly nothing. A denial or a question comes last."""
    effects, intent, gate = action.effects, settings.intent, settings.gate
    decisions: list[Decision] = []

    def say(rule: Rule, outcome: Outcome | None, reason: str, target: str = "") -> bool:
        if outcome:
            decision = _decision(state, rule, outcome, reason)
            decisions.append(replace(decision, tool=action.tool, subject=action.subject, target=target))
        return outcome in ("deny", "ask")

    if effects.irreversible and settings.irreversible.enabled:
        asks: Outcome = "would-ask" if settings.irreversible.dry_run else "ask"
        if say("irreversible", asks, effects.irreversible, effects.culprit or ""):
            return decisions
    elif effects.excused and settings.irreversible.enabled:
        say("irreversible", "allowed", effects.excused)
    if effects.read_only:
        return decisions
    acts = action.destructive or action.tool in intent.tools
    if acts and intent.enabled and state.narrated < intent.min_chars:
        outcome: Outcome | None = "disarmed"
        if state.has_spoken:
            outcome = _grade(state, "intent", "", intent.max_blocks_per_turn, intent.dry_run, settings.nudge)
        if say("intent", outcome, _INTENT):
            return decisions
    if gate.enabled and (action.destructive or action.tool in gate.tools):
        target = lacking_precedent((*effects.writes, *effects.deletes), state, place, gate)
        if target:
            outcome = _grade(state, "precedent", target, gate.max_denies_per_target, gate.dry_run, settings.nudge)
            if say("precedent", outcome, _precedent_advice(target, candidates(target, place, gate)), target):
                return decisions
    if acts and _ignores_documents(state):
        say("unread", _nudge_once(state, "unread", settings.nudge), _UNREAD)
    return decisions


def judge_drift(state: State, settings: GuardSettings) -> Decision | None:
    """Before a step: one reminder in a turn whose last `afterSteps` steps went by almost without a word."""
    steps = settings.nudge.after_steps
    if not 0 < steps <= len(state.prose):
        return None
    if sum(islice(reversed(state.prose), steps)) >= max(settings.intent.min_chars, 1):
        return None
    outcome = _nudge_once(state, "drift", settings.nudge)
    reason = (
        f"{steps} steps have passed without an explanation. Check that this work still serves the task that you were "
        "given, and say where you are. If it is a lead of your own, report it and return to the task."
    )
    return _decision(state, "drift", outcome, reason) if outcome else None


def message(decision: Decision, state: State) -> str:
    """What the model reads for a nudge or a denial."""
    if decision.outcome == "deny":
        return f"keeper stopped this call: {decision.reason}"
    task = f"\n> {one_line(state.objective, 200)}" if decision.rule == "drift" and state.objective else ""
    return f"keeper: {decision.reason}{task}"


def refusals(question: Decision) -> dict[str, str]:
    """What the model reads for each way in which an irreversible command can fail to be approved."""
    pattern = f"the pattern `{one_line(question.target, 300)}`" if question.target else "a pattern"
    advice = (
        "Do not work around this: choose a reversible way, or tell the user. "
        f"They can run it themselves, or add {pattern} to the keeper setting guard.irreversible.allow."
    )
    return {
        outcome: f"keeper stopped an irreversible command. {question.reason} {cause} {advice}"
        for outcome, cause in _REFUSALS.items()
    }


def _decision(state: State, rule: Rule, outcome: Outcome, reason: str) -> Decision:
    return Decision(rule=rule, outcome=outcome, session_id=state.id, turn=state.turn, step=state.step, reason=reason)


def _grade(state: State, rule: Rule, target: str, denials: int, dry_run: bool, nudge: NudgeSettings) -> Outcome | None:
    if dry_run:
        return "would-deny"
    reminded = _steps(state, rule, "nudge")
    if state.step in reminded:
        return None
    if nudge.enabled and len(reminded) < nudge.grace:
        return _nudge(state, rule, nudge)
    if len(_steps(state, rule, "deny", target) - {state.step}) < denials:
        state.marks.add(Mark(rule, "deny", target, state.step))
        return "deny"
    return "give-up"


def _nudge(state: State, rule: Rule, settings: NudgeSettings) -> Outcome:
    sent = sum(mark.outcome == "nudge" for mark in state.marks)
    state.marks.add(Mark(rule, "nudge", "", state.step))
    return "capped" if sent >= settings.max_per_turn else "would-nudge" if settings.dry_run else "nudge"


def _nudge_once(state: State, rule: Rule, settings: NudgeSettings) -> Outcome | None:
    return _nudge(state, rule, settings) if settings.enabled and not _steps(state, rule, "nudge") else None


def _steps(state: State, rule: Rule, outcome: Outcome, target: str = "") -> set[int]:
    return {mark.step for mark in state.marks if mark[:3] == (rule, outcome, target)}


def _ignores_documents(state: State) -> bool:
    """The model was told to read some, has opened none, and has not been told so since the last compaction."""
    _, key = state.standing.get("documents", (0, ""))
    return key.startswith("read:") and not state.consulted and "unread" not in state.standing


def _precedent_advice(target: str, examples: list[str]) -> str:
    start = f"{target} is part of DSH's own setup, where a guessed format can break it."
    if examples:
        return f"{start} First read a working example to its end: {', '.join(examples)}"
    return f"{start} First read a working file of the same name from that setup to its end, or say that none exists."
