"""The rules as plain functions, over events in the host's shapes."""

import json
import os

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from msgspec import convert

from dsh_keeper.guard import gates, notices
from dsh_keeper.guard.actions import action_of
from dsh_keeper.guard.continuations import is_continuation
from dsh_keeper.guard.decisions import Counters
from dsh_keeper.guard.shell.place import Place
from dsh_keeper.guard.state import PINNED, SOURCE, State
from dsh_keeper.settings.guard import GuardSettings
from rig.guarded import DOCS, EXPLAINED, put

WHOLE = "\n(End of file - total 3 lines)\n</content>"


def text(words):
    return [{"type": "text", "text": words}]


class Conversation:
    def __init__(self, folder, header=(), **options):
        self.home, self.work = folder / "harness", folder / "work"
        self.state = State({"id": "s", "cwd": str(self.work), **dict(header)})
        self.place = Place(self.state.workspace, dsh_home=self.home)
        self.settings = convert(options, GuardSettings)
        self.seq = 0
        self.start("Do the task.")

    def log(self, kind, data=None, **fields):
        self.seq += 1
        self.state.apply({"type": kind, "seq": self.seq, "data": data, **fields})
        return self.seq

    def start(self, prompt, kind="user", **fields):
        self.log("turn/start", {"turn": self.state.turn + 1}, **fields)
        self.log("user/message", {"source": {"kind": kind}, "content": text(prompt)})

    def step(self, said=""):
        self.log("step/start")
        self.log("assistant/message", {"message": {"content": text(said)}})

    def judge(self, tool, **arguments):
        action = action_of(tool, arguments, self.state.cwd, self.place)
        return [f"{each.rule} {each.outcome}" for each in gates.judge(action, self.state, self.place, self.settings)]

    def attempt(self, tool="write", said="", **arguments):
        self.step(said)
        return self.judge(tool, **arguments)

    def looked(self, tool, ending=WHOLE, failed=False, **arguments):
        self.log("tool/call", {"callId": "c", "name": tool, "arguments": json.dumps(arguments)})
        return self.log(
            "tool/result", {"message": {"source": {"callId": "c"}, "content": text(ending), "isError": failed}}
        )

    def hear(self):
        """Deliver the notices that are due, and return their text."""
        due = notices.due(self.state, [], self.settings)
        for notice in due:
            self.log("user/message", {"source": {"kind": SOURCE, "rule": notice.rule, "key": notice.key}})
        return "\n".join(notice.text for notice in due)


@pytest.mark.parametrize(
    "message", ["continue", "OK.", "ｏｋ", "Yes, please go on!", "继续", "好的，请继续吧。", "👍", " "]
)
def test_asking_for_more_is_no_instruction(message):
    assert is_continuation(message)


@pytest.mark.parametrize(
    "message", ["no", "stop", "don't continue", "continue with the tests", "不要继续", "继续写测试", "2"]
)
def test_anything_else_is(message):
    assert not is_continuation(message)


@pytest.mark.parametrize("kind", ["runtime-context", "subagent-settled", "goal", SOURCE])
def test_only_a_person_sets_the_objective(tmp_path, kind):
    talk = Conversation(tmp_path)
    talk.start("Do something else.", kind)
    assert talk.state.objective == "Do the task."


@pytest.mark.parametrize(
    ("command", "reply", "pin"),
    [
        ("keeper", PINNED + "a goal", "a goal"),
        ("keeper", "Pinned: a title found by search  (s)\n", ""),
        ("goal", PINNED + "x", ""),
    ],
)
def test_only_the_reply_to_a_pin_pins(tmp_path, command, reply, pin):
    talk = Conversation(tmp_path)
    talk.log("command/run", {"commandId": "1", "name": command})
    talk.log("command/done", {"commandId": "1", "kind": "success", "text": reply})
    assert talk.state.pin == pin


def test_a_child_adopts_its_delegation_once(tmp_path):
    child = Conversation(tmp_path, {"origin": "subagent"})
    child.start("A later message.")
    assert child.state.objective == "Do the task."


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, "nudge deny give-up give-up"),
        ({"nudge": {"grace": 0}}, "deny give-up give-up give-up"),
        ({"nudge": {"enabled": False}, "intent": {"maxBlocksPerTurn": 3}}, "deny deny deny give-up"),
        ({"nudge": {"grace": 2, "maxPerTurn": 1}}, "nudge capped deny give-up"),
        ({"nudge": {"dryRun": True}}, "would-nudge deny give-up give-up"),
        ({"intent": {"maxBlocksPerTurn": 0}}, "nudge give-up give-up give-up"),
        ({"intent": {"dryRun": True}}, "would-deny would-deny would-deny would-deny"),
        ({"intent": {"enabled": False}}, ""),
        ({"intent": {"minChars": 0}}, ""),
    ],
)
def test_the_graded_path_follows_the_settings_and_starts_again_each_turn(tmp_path, options, expected):
    talk = Conversation(tmp_path, **options)
    for _ in range(2):
        assert [each for _ in range(4) for each in talk.attempt()] == [f"intent {each}" for each in expected.split()]
        talk.start("continue")


def test_the_calls_of_one_step_share_one_grade(tmp_path):
    talk = Conversation(tmp_path)
    assert (talk.attempt(), talk.judge("write")) == (["intent nudge"], [])
    assert (talk.attempt(), talk.judge("write")) == (["intent deny"], ["intent deny"])
    assert talk.attempt() == ["intent give-up"]


def test_the_intent_gate_stands_down_when_no_model_has_spoken(tmp_path):
    assert Conversation(tmp_path).judge("write") == ["intent disarmed"]


@pytest.mark.parametrize(
    ("tool", "arguments", "gated"),
    [
        *((name, {}, True) for name in ("delete_file", "deleteFile", "schedule_delete", "mcp__fs__TRASH", "workflow")),
        *((name, {}, False) for name in ("transform", "undeleted_items", "read", "grep")),
        ("str_replace_editor", {"command": "create"}, True),
        ("str_replace_editor", {"command": "view"}, False),
        ("run_code", {"code": "(await import('node:fs')).rmSync('a')"}, True),
        ("run_code", {"code": "return tools.read({file_path: 'a'})"}, False),
        ("pwsh", {"command": "Set-Content a.txt x"}, True),
        ("pwsh", {"command": "Get-ChildItem"}, False),
        ("terminal_send", {"text": "touch a"}, True),
    ],
)
def test_only_calls_that_change_something_need_an_intent(tmp_path, tool, arguments, gated):
    assert Conversation(tmp_path).attempt(tool, **arguments) == ["intent nudge"] * gated


@pytest.mark.parametrize(
    ("tool", "arguments", "guarded"),
    [
        ("write", {"file_path": "../harness/cordis.patch.yml"}, True),
        ("write", {"file_path": "node_modules/@deepseek-ai/x/index.js"}, True),
        ("write", {"file_path": "../harness/skills-notes.md"}, False),
        ("write", {"file_path": "../harness/skills/scratch/a.md"}, False),
        ("deleteFile", {"filePath": "../harness/skills/a/SKILL.md"}, True),
        ("str_replace_editor", {"command": "create", "path": "../harness/profiles/a.yml"}, True),
        ("bash", {"command": "sed -i s/a/b/ a.yml", "workdir": "../harness/profiles"}, True),
        ("bash", {"command": "rm ../harness/skills/a/SKILL.md"}, True),
        ("bash", {"command": "cp ../harness/skills/a/SKILL.md ."}, False),
    ],
)
def test_guarded_areas_follow_the_real_home(tmp_path, tool, arguments, guarded):
    talk = Conversation(tmp_path, gate={"exemptGlobs": ["skills/scr*/"]})
    assert talk.attempt(tool, EXPLAINED, **arguments) == ["precedent nudge"] * guarded


def test_paths_follow_the_working_directory_and_windows_ignores_case(tmp_path):
    talk = Conversation(tmp_path)
    talk.log("working-directory/change", {"cwd": str(talk.home / "skills")})
    assert talk.attempt(said=EXPLAINED, file_path="a/SKILL.md") == ["precedent nudge"]
    windows = Conversation(tmp_path, {"cwd": "C:\\work"})
    assert windows.attempt(said=EXPLAINED, file_path="c:\\Users\\Me\\.DSH\\Skills\\a.md") == ["precedent nudge"]


@pytest.mark.parametrize(
    ("tool", "arguments", "counts"),
    [
        ("read", {"file_path": "../harness/skills/old/SKILL.md"}, True),
        ("read", {"file_path": "../harness/skills/old/SKILL.md", "offset": 2}, False),
        ("read", {"file_path": "../harness/skills/old/SKILL.md", "failed": True}, False),
        ("read", {"file_path": "../harness/skills/empty/SKILL.md"}, False),
        ("read", {"file_path": "SKILL.md"}, False),
        ("bash", {"command": "cat ../harness/skills/old/SKILL.md"}, True),
        ("bash", {"command": "head -1 ../harness/skills/old/SKILL.md"}, False),
        ("bash", {"command": "cat ../harness/skills/missing/SKILL.md"}, False),
    ],
)
def test_a_precedent_is_a_whole_working_file(tmp_path, tool, arguments, counts):
    talk = Conversation(tmp_path)
    put(talk.home / "skills/old/SKILL.md"), put(talk.home / "skills/empty/SKILL.md", ""), put(talk.work / "SKILL.md")
    talk.looked(tool, **arguments)
    assert (talk.attempt(said=EXPLAINED, file_path="../harness/skills/new/SKILL.md") == []) == counts


@pytest.mark.parametrize(("shadowed", "counts"), [([1, 2], True), ([4], False), ([[2, 9]], False)])
def test_a_read_counts_while_the_model_can_see_it(tmp_path, shadowed, counts):
    talk = Conversation(tmp_path)
    assert talk.looked("read", file_path=str(put(talk.home / "skills/old/SKILL.md"))) == 4
    talk.log("tool/result", surfaceOp={"op": "replace"}, sourceEventSeqs=shadowed)
    assert (talk.attempt(said=EXPLAINED, file_path="../harness/skills/new/SKILL.md") == []) == counts


def test_early_narration_does_not_excuse_a_long_silence(tmp_path):
    talk = Conversation(tmp_path)
    reminded = []
    for step in range(1, 40):
        talk.step(EXPLAINED * (step == 1))
        reminded += [step] * bool(gates.judge_drift(talk.state, talk.settings))
    assert reminded == [13]


def test_documents_that_a_long_turn_left_untouched_are_mentioned_once(tmp_path):
    talk = Conversation(tmp_path, nudge={"afterSteps": 2})
    os.utime(put(talk.work / DOCS / "s/plan.md"), (1, 1))
    heard = []
    for steps in (1, 2, 1, 1):
        talk.start("continue", time=5000)
        heard.append("untouched" in talk.hear())
        for _ in range(steps):
            talk.step()
        talk.log("turn/end", time=6000)
    assert heard == [False, False, True, False]


def test_decisions_are_counted(tmp_path):
    talk, counters = Conversation(tmp_path), Counters()
    for _ in range(5):
        talk.step()
        action = action_of("write", {"file_path": "../harness/skills/a.md"}, talk.state.cwd, talk.place)
        for decision in gates.judge(action, talk.state, talk.place, talk.settings):
            counters.count(decision)
    assert +counters.counts == {"nudged": 2, "intentBlocked": 1, "intentGaveUp": 3, "denied": 2, "gaveUp": 1}
    assert [decision.step for decision in counters.last.values()] == [4, 2, 1]


KEYS = "source kind content type text message callId name arguments error turn rule inherited cwd file_path command"
VALUES = st.recursive(
    st.none() | st.integers() | st.sampled_from(["user", "text", "read", "bash", "keeper", SOURCE, "\ud800\0", "{"]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(KEYS.split()), inner, max_size=5),
)
TYPES = "turn/start user/message assistant/message tool/call tool/result tool/ptc-dispatch command/done"


@settings(database=None, deadline=None, max_examples=60, suppress_health_check=list(HealthCheck))
@given(events=st.lists(st.tuples(st.sampled_from(TYPES.split()), VALUES), max_size=8))
def test_no_shape_of_event_disarms_the_guard(tmp_path, events):
    talk = Conversation(tmp_path)
    for kind, data in events:
        talk.log(kind, data)
    assert "precedent nudge" in talk.attempt(said=EXPLAINED, file_path="../harness/skills/a.md")
