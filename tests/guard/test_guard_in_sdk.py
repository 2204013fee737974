"""The guard in real turns of the real host, with nobody to ask."""

import itertools
import shlex

import pytest

from dsh_keeper.guard import replay
from rig.guarded import (
    ANCHOR,
    CHILD_ANCHOR,
    DOCS,
    EXPLAINED,
    REMINDER,
    bash,
    denials,
    extends,
    nudges,
    put,
    read,
    results,
    settings,
    shown,
    turn,
    write,
)
from rig.model import Reply, tool
from rig.plugin import Machine
from rig.tokens import github_token
from rig.waiting import until

PRIVATE = {"DEPLOY_TOKEN": "/quiet-walrus", "DATABASE_URL": "postgres://app:quiet-walrus@db/app"}


@pytest.fixture(scope="module")
def machine(tmp_path_factory):
    with Machine(tmp_path_factory.mktemp("guard"), settings={"capture": False}, env=PRIVATE) as machine:
        yield machine


@pytest.fixture(scope="module")
def dsh(machine):
    with machine.sdk(model="deepseek-v4-pro") as dsh:  # the model whose system prompt the host rewrites in place
        yield dsh


def decided(machine, session, number):
    def log():
        found = machine.report("guard", "log", "--session", session)["decisions"]
        return len(found) >= number and [f"{each['rule']} {each['outcome']}" for each in found]

    return until(log)


def test_the_anchor_is_current_from_the_first_step_and_never_changes_what_was_sent(machine, dsh):
    first = turn(dsh, "anchor", "Fix {{name}} and {{ broken }} in 解析器.", bash("ls"))
    second = turn(dsh, "anchor", "Write the changelog.")
    third = turn(dsh, "anchor", "继续")
    assert "> Fix {{name}} and {{ broken }} in 解析器.\nPrecedence:" in shown(first[0], ANCHOR)[0]
    assert "> Write the changelog.\n" in shown(second[0], ANCHOR)[-1]
    assert shown(third[0], ANCHOR) == shown(second[0], ANCHOR)
    assert all(itertools.starmap(extends, itertools.pairwise(first + second + third)))
    assert "Write the changelog" not in str(third[0].body["system"])
    assert len(shown(third[0], REMINDER)) == 1
    assert not (machine.cwd / DOCS / "anchor").exists()


def test_a_short_instruction_costs_under_150_tokens(dsh):
    request = turn(dsh, "session-4971181b-c83d-4d69-b056-7f981a8c359c", "Fix the failing login test.")[0]
    (anchor,), (reminder,) = shown(request, ANCHOR), shown(request, REMINDER)
    assert len(anchor + reminder) / 3.2 < 150  # characters per token of this text, by GPT-2's tokenizer


def test_wording_clipping_and_switches_apply_at_once(machine, dsh):
    with settings(
        machine, {"guard.anchor.maxChars": 9, "guard.anchor.title": "{{Goal}}", "guard.onlyWhenPresent": True}
    ):
        request = turn(dsh, "worded", "Rename it everywhere.")[0]
    assert "\n> Rename it… [clipped]\n" in shown(request, "## {{Goal}}")[0]
    assert not shown(request, REMINDER)
    with settings(machine, {"guard.anchor.enabled": False}):
        request = turn(dsh, "unanchored", "Tidy the imports.")[0]
    assert (len(shown(request, ANCHOR)), len(shown(request, REMINDER))) == (0, 1)
    with settings(machine, {"guard.enabled": False}):
        request = turn(dsh, "off", "Unguarded work.", write("off-1"), write("off-2"))[-1]
    assert shown(request, "## ") + nudges(request) + denials(request) == []


def test_unexplained_work_is_reminded_then_denied_then_let_through(machine, dsh):
    sent = turn(dsh, "intent", "Make the files.", bash("ls -l | wc -l"), write("a"), bash("echo x > b"), write("c"))
    assert [len(nudges(request)) for request in sent] == [0, 0, 1, 1, 1]
    assert [(machine.cwd / name).exists() for name in "abc"] == [True, False, True]
    assert "what this step is for" in denials(sent[-1])[0]
    assert decided(machine, "intent", 3) == ["intent nudge", "intent deny", "intent give-up"]


def test_a_stated_intent_lasts_until_a_real_instruction(dsh):
    turn(dsh, "lasting", "Do the chores.", write("chore-1", EXPLAINED))
    assert not nudges(turn(dsh, "lasting", "OK, go on!", write("chore-2"))[-1])
    assert nudges(turn(dsh, "lasting", "Something else now.", write("chore-3"))[-1])


def test_a_guarded_file_needs_a_precedent_also_through_the_shell(machine, dsh):
    skills = machine.home / "skills"
    example, decoy = put(skills / "old/SKILL.md"), put(machine.cwd / "SKILL.md")
    (skills / "new").mkdir()
    (machine.cwd / "link").symlink_to(skills / "new")
    attempts = [bash(f"cd link && echo {number} >> SKILL.md") for number in range(4)]
    sent = turn(dsh, "precedent", "Add a skill.", read(decoy, EXPLAINED), read(example, limit=1), *attempts)
    assert (skills / "new/SKILL.md").read_text() == "0\n3\n"
    assert example.as_posix() in nudges(sent[-1])[0]
    assert decided(machine, "precedent", 4) == [f"precedent {each}" for each in ("nudge", "deny", "deny", "give-up")]

    sent = turn(dsh, "precedent", "Add one more.", read(example, EXPLAINED, offset=2), write(skills / "more/SKILL.md"))
    assert (len(nudges(sent[-1])), len(denials(sent[-1]))) == (1, 2)
    assert (skills / "more/SKILL.md").exists()


def test_a_destructive_tool_meets_the_intent_gate(machine, dsh):
    with settings(machine, {"guard.nudge.grace": 0}):
        sent = turn(dsh, "destructive", "Drop the schedule.", tool("schedule_delete", id="none"))
    assert "what this step is for" in denials(sent[-1])[0]


def test_dry_runs_are_logged_and_the_model_sees_nothing(machine, dsh):
    target, outside = machine.home / "profiles/new/notes.txt", put(machine.cwd.parent / "dry/file").parent
    with settings(machine, {f"guard.{rule}.dryRun": True for rule in ("gate", "intent", "irreversible")}):
        sent = turn(dsh, "dry", "Rehearse.", write(target), bash(f"rm -rf {shlex.quote(str(outside))}", EXPLAINED))
    assert (nudges(sent[-1]), denials(sent[-1]), target.exists(), outside.exists()) == ([], [], True, False)
    assert decided(machine, "dry", 3) == ["intent would-deny", "precedent would-deny", "irreversible would-ask"]


def test_a_long_silent_turn_gets_one_drift_reminder(machine, dsh):
    def looks(said):
        return [tool("glob", said, pattern=f"*.{number}") for number in range(7)]

    with settings(machine, {"guard.nudge.afterSteps": 3}):
        silent = turn(dsh, "drift", "Find the leak.", *looks(""))
        narrated = turn(dsh, "narrated", "Find the other leak.", *looks(EXPLAINED))
    assert [len(nudges(request)) for request in silent] == [0, 0, 0, 1, 1, 1, 1, 1]
    assert nudges(silent[-1])[0].endswith("\n> Find the leak.")
    assert not nudges(narrated[-1])


def test_documents_are_the_conversation_s_own_and_start_from_the_default_set(machine, dsh):
    default, own = put(machine.cwd / DOCS / "_default/plan.md", "shared plan"), machine.cwd / DOCS / "notes"
    sent = turn(
        dsh, "notes", "Start the work.", write("started", EXPLAINED), read(own / "plan.md"), write(own / "plan.md")
    )
    turn(dsh, "other-notes", "Start other work.")
    default.unlink()
    assert (
        f"Folder: {DOCS}/notes/\nRead before you act: plan.md\nCreate there when useful: conv"
        in sent[0].texts("user")[-2]
    )
    assert [text for text in nudges(sent[-1]) if "maintainer documents" in text] == nudges(sent[1]) != []
    assert [path.name for path in own.iterdir()] == ["plan.md"]
    assert [(folder / "plan.md").read_text() for folder in (own, own.with_name("other-notes"))] == [
        "new\n",
        "shared plan",
    ]


@pytest.mark.parametrize(("reminder", "anchor"), [(False, False), (True, False), (False, True)])
def test_a_child_gets_only_what_its_two_switches_allow(machine, dsh, reminder, anchor):
    parent = f"parent-{reminder}-{anchor}".lower()
    task = machine.model.on(f"Count the lines ({reminder}, {anchor}).", write(f"{parent}.txt"))
    with settings(machine, {"guard.inSubagents": reminder, "guard.anchor.inSubagents": anchor}):
        dsh.say(parent, f"Delegate for {parent}.", tool("subagent", description="Count", prompt=task))
        child = until(lambda: machine.model.steps(task)[1:])[0]
    assert [f"{DOCS}/{parent}/" in text for text in shown(child, REMINDER)] == [True] * reminder
    assert [f"> {task}\nPrecedence: the delegated" in text for text in shown(child, CHILD_ANCHOR)] == [True] * anchor
    assert not shown(child, ANCHOR)
    assert nudges(child)


def test_a_forked_child_quotes_its_own_task(machine, dsh):
    task = machine.model.on("Review the patch.", Reply("Fine."))
    dsh.say("forking", "Prepare a patch.")
    with settings(machine, {"guard.anchor.inSubagents": True}):
        dsh.say("forking", "Have it reviewed.", tool("subagent_fork", description="Review", prompt=task))
        child = until(lambda: machine.model.steps(task))[0]
    assert "> Review the patch.\n" in shown(child, CHILD_ANCHOR)[0]


def test_an_irreversible_command_is_denied_every_time_until_the_user_allows_it(machine, dsh):
    kept = put(machine.cwd.parent / "photos/cat.jpg")
    build = put(machine.cwd / "build/out.o").parent
    removal = bash(f"TOKEN={github_token()} true; rm -rf ../photos", EXPLAINED)
    sent = turn(dsh, "danger", "Clean up.", *[removal] * 4, bash("rm -rf build"))
    assert (kept.exists(), build.exists(), len(denials(sent[-1]))) == (True, False, 4)
    for expected in (kept.parent.as_posix(), "Nobody can be asked", "`rm -rf ../photos`", "guard.irreversible.allow"):
        assert expected in results(sent[1])[0]
    assert decided(machine, "danger", 8) == ["irreversible ask", "irreversible unavailable"] * 4
    assert github_token() not in (machine.keeper_dir / "guard/decisions.jsonl").read_text()
    with settings(machine, {"guard.irreversible.allow": ["rm -rf ../photos"]}):
        dsh.say("danger", "I allowed it.", bash("rm -rf ../photos", EXPLAINED))
    assert not kept.exists()
    assert decided(machine, "danger", 9)[-1] == "irreversible allowed"


def test_a_denial_tells_the_model_no_secret_of_the_host_s_environment(machine, dsh):
    attempts = [bash(f'git push --force "${name}" main', EXPLAINED) for name in PRIVATE]
    last = turn(dsh, "private", "Publish it.", *attempts)[-1]
    assert len(denials(last)) == 2
    assert decided(machine, "private", 4)
    assert "walrus" not in str(last.body) + (machine.keeper_dir / "guard/decisions.jsonl").read_text()


def test_the_file_tools_cannot_overwrite_the_vault_unasked(machine, dsh):
    kept = put(machine.keeper_dir / "kept", "old")
    attempt = (read(kept, EXPLAINED), write(kept))
    (denial,) = denials(turn(dsh, "editor", "Repair the vault.", *attempt)[-1])
    assert (kept.read_text(), f"`write {kept.as_posix()}`" in denial) == ("old", True)
    with settings(machine, {"guard.irreversible.allow": [f"write {kept.as_posix()}"]}):
        dsh.say("editor", "I allowed that file.", *attempt)
    assert kept.read_text() == "new\n"


def test_a_git_discard_is_stopped_only_while_it_would_lose_work(machine, dsh):
    start = "git init repo && cd repo && echo old > a && git add a && git -c user.name=t -c user.email=t@t commit -m a"
    discard = bash("cd repo && git reset --hard && echo reset >> ../resets")
    sent = turn(dsh, "git", "Try it out.", bash(start, EXPLAINED), discard, bash("echo new > repo/a"), discard)
    assert [(machine.cwd / name).read_text() for name in ("resets", "repo/a")] == ["reset\n", "new\n"]
    assert "discards uncommitted changes: a." in denials(sent[-1])[0]


def test_a_command_that_cannot_be_checked_is_not_run(machine, dsh):
    sent = turn(dsh, "deep", "Nest it.", bash(f"{'( ' * 2000}touch deep{' )' * 2000}", EXPLAINED))
    assert "too deeply nested" in denials(sent[-1])[0]
    assert not (machine.cwd / "deep").exists()


def test_half_a_character_disarms_nothing(machine, dsh):
    kept = put(machine.cwd.parent / "halved/file")
    prose = "x" * 1999 + "😀"  # which the adapter clips in the middle
    spelled = bash("""false && python -c 'import shutil; shutil.rmtree("../\\udcff")'; rm -rf ../halved""")
    sent = turn(dsh, "halved", "Clean up.", bash("ls", prose), bash("rm -rf ../halved # \ud83d"), spelled)
    assert (kept.exists(), len(denials(sent[-1]))) == (True, 2)


def test_replay_finds_in_the_host_s_logs_what_a_disabled_guard_let_pass(machine, dsh, monkeypatch):
    put(machine.cwd.parent / "past/file")
    with settings(machine, {"guard.enabled": False}):
        dsh.say("past", "Old work.", *(write(f"past-{number}") for number in range(3)), bash("rm -rf ../past"))

        def replayed():
            report = machine.report("guard", "replay", "--session", "past")
            return report["calls"] == 4 and report

        found = [(each["step"], each["rule"], each["outcome"]) for each in until(replayed)["decisions"]]
    assert found == [
        (1, "intent", "nudge"),
        (2, "intent", "deny"),
        (3, "intent", "give-up"),
        (4, "irreversible", "ask"),
    ]
    monkeypatch.setattr(replay, "CORES", 2)
    monkeypatch.setattr(replay, "_LOGS_PER_PROCESS", 1)  # as in a large home, which several processes share
    assert "bash rm -rf ../past" in machine.keeper("guard", "replay").out
