"""The guard in the real web host: commands, compaction, forks, and a user in a real browser."""

import sys
from pathlib import Path

import pytest

from rig.guarded import ANCHOR, DOCS, EXPLAINED, REMINDER, bash, denials, nudges, put, read, shown, turn, write
from rig.model import Reply
from rig.plugin import Machine
from rig.programs import require
from rig.waiting import until
from rig.web import Web

BULK = Reply("Long findings. " * 600)  # the host compacts only what a summary would shorten


@pytest.fixture(scope="module")
def machine(tmp_path_factory):
    with Machine(tmp_path_factory.mktemp("guard"), settings={"capture": False}) as machine:
        yield machine


@pytest.fixture(scope="module")
def web(machine):
    with Web(machine) as web:
        yield web


def test_a_pin_stands_beside_the_latest_instruction_until_it_is_dropped(web):
    web.create("pinned")
    assert web.command("pinned", '/keeper pin Ship {{v2}} by "Friday"')["kind"] == "success"
    assert "PIN_TOO_LONG" in web.command("pinned", "/keeper pin " + "x" * 801)["text"]
    anchor = shown(turn(web, "pinned", "Fix the typo.")[0], ANCHOR)[-1]
    assert [line for line in anchor.splitlines() if line[0] == ">"] == ['> Ship {{v2}} by "Friday"', "> Fix the typo."]
    assert "Friday" in web.command("pinned", "/keeper pin")["text"]
    web.command("pinned", "/keeper unpin")
    assert "Friday" not in shown(turn(web, "pinned", "keep going")[0], ANCHOR)[-1]


def test_compaction_brings_back_both_notices_and_voids_precedents(machine, web):
    skills = machine.home / "skills"
    web.create("compacted")
    first = turn(
        web,
        "compacted",
        "Port the skills.",
        read(put(skills / "old/SKILL.md"), EXPLAINED),
        write(skills / "a/SKILL.md"),
        write(f"{DOCS}/compacted/state.md"),
        BULK,
    )
    assert not nudges(first[-1])
    turn(web, "compacted", "go ahead")
    assert web.command("compacted", "/compact")["kind"] == "success"
    web.model.on("Port the skills.", write(skills / "b/SKILL.md"))  # the anchor is now the newest text
    after = turn(web, "compacted", "carry on")
    assert "> Port the skills.\n" in shown(after[0], ANCHOR)[-1]
    assert "Read before you act: state.md" in shown(after[0], REMINDER)[-1]
    assert "just compacted" in shown(after[0], REMINDER)[-1]
    assert "b/SKILL.md is part of DSH's own setup" in nudges(after[-1])[0]
    overview = web.command("compacted", "/keeper guard")["text"]
    assert all(part in overview for part in ("Objective: Port the skills.", "Documents: state.md", "nudged "))


def test_the_anchor_is_in_the_request_that_is_retried_after_an_overflow(web):
    web.create("overflow")
    turn(web, "overflow", "Study the parser.", BULK)
    failed, retried = turn(web, "overflow", "next step", Reply(error="This model's maximum context length is exceeded"))
    assert "Long findings" in failed
    assert "Long findings" not in retried
    assert "> Study the parser.\n" in shown(retried, ANCHOR)[-1]
    assert shown(retried, REMINDER)


def test_a_fork_keeps_the_state_and_gets_a_copy_of_the_documents(machine, web):
    skills, plan = machine.home / "skills", put(machine.cwd / DOCS / "trunk/plan.md", "the plan at the fork")
    web.create("trunk")
    web.command("trunk", "/keeper pin Release 2.0")
    turn(web, "trunk", "Grow the trunk.", read(put(skills / "old/SKILL.md"), EXPLAINED))
    fork = web.rpc("session/fork", request={"sessionId": "trunk"})["sessionId"]
    copy = machine.cwd / DOCS / fork / "plan.md"
    until(copy.exists)
    plan.write_text("the trunk moved on")
    sent = turn(web, fork, "resume", read(copy), write(skills / "forked/SKILL.md"))
    assert f"Folder: {DOCS}/{fork}/\nRead before you act: plan.md" in shown(sent[0], REMINDER)[-1]
    assert "the plan at the fork" in sent[-1]
    assert (len(sent), nudges(sent[-1]), len(shown(sent[-1], ANCHOR))) == (3, [], 1)
    assert "Release 2.0" in web.command(fork, "/keeper pin")["text"]
    assert "Edited since your last turn" in shown(turn(web, "trunk", "Grow it further.")[0], REMINDER)[-1]


def test_the_user_is_asked_about_an_irreversible_command_with_and_without_approval_cards(tmp_path):
    def attempt(prompt, *clicks):
        """The denials so far, after the agent has tried to delete the repository and the user has clicked."""
        web.send(session, prompt, bash("rm -rf .git", EXPLAINED), Reply(f"End of: {prompt}"))
        for name in clicks:
            page.get_by_text("keeper: this cannot be undone").first.wait_for()
            page.get_by_text(name, exact=True).click()
        page.get_by_text(f"End of: {prompt}").wait_for()
        return denials(web.model.steps()[-1])

    if sys.platform == "linux":
        require("bwrap")  # the host's sandbox
    sandboxed = {"DSH_PERMISSION_MODE": "workspace-write"}
    with (
        Machine(tmp_path, settings={"capture": False}, env=sandboxed) as machine,
        Web(machine) as web,
        web.browser() as page,
    ):
        page.get_by_role("button", name="Continue", exact=True).click()
        page.get_by_role("textbox", name="Describe what you want").fill("Hello.")
        page.get_by_role("button", name="Send message", exact=True).click()
        page.get_by_text("Noted.").wait_for()
        ((session, row),) = web.sessions().items()
        head = put(Path(row["cwd"], ".git/HEAD"))
        for mode, no, yes in (
            ("workspace-write", ["Reject"], ["Allow once"]),
            ("danger-full-access", ["Do not run it", "Submit"], ["Run it", "Submit"]),
        ):
            put(head)
            assert web.command(session, f"/permission {mode}")["kind"] == "success"
            machine.configure({"guard.irreversible.askTimeoutMs": 300})
            assert "did not answer in time" in attempt(f"Nobody is there, {mode}.")[-1]
            machine.configure({"guard.irreversible.askTimeoutMs": None})
            assert "The user declined" in attempt(f"Ask me, {mode}.", *no)[-1]
            assert head.exists()
            attempt(f"Ask me again, {mode}.", *yes)
            assert not head.exists()
