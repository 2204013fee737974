"""What the panel stands on: editing documents, the knobs and the audit log."""

from pathlib import Path

import pytest

from dsh_keeper.guard import audit, documents, knobs
from dsh_keeper.guard.decisions import Counters, Decision
from dsh_keeper.guard.state import State
from dsh_keeper.reports import KeeperError
from dsh_keeper.settings import file
from dsh_keeper.settings.guard import GuardSettings
from rig.cli import codes, keeper, report
from rig.guarded import DOCS, put
from rig.tokens import github_token

SETTINGS = GuardSettings()


def conversation(workspace, name):
    return State({"id": name, "cwd": str(workspace)})


def decision(step, subject="rm -rf ../old"):
    return Decision(rule="irreversible", outcome="ask", session_id="s", turn=1, step=step, tool="bash", subject=subject)


def test_a_save_never_overwrites_a_change_that_its_author_has_not_seen(tmp_path):
    state = conversation(tmp_path, "a")
    blank = documents.read(state, SETTINGS, "plan.md")
    assert (blank.text, (tmp_path / DOCS).exists()) == ("", False)
    saved = documents.save(state, SETTINGS, "plan.md", "mine", blank.revision)
    plan = put(tmp_path / DOCS / "a/plan.md", "the agent's")
    for revision in (blank.revision, saved.revision):
        with pytest.raises(KeeperError, match="has changed since"):
            documents.save(state, SETTINGS, "plan.md", "mine again", revision)
    assert plan.read_text() == "the agent's"


def test_a_new_conversation_shows_the_default_set_and_copies_it_at_its_first_save(tmp_path):
    put(tmp_path / DOCS / "_default/state.md", "replaced")
    put(tmp_path / DOCS / "a/plan.md", "plan"), put(tmp_path / DOCS / "a/stack.md", "stack")
    assert documents.make_default(conversation(tmp_path, "a"), SETTINGS) == ["plan.md", "stack.md"]
    new = conversation(tmp_path, "b")
    start = documents.read(new, SETTINGS, "plan.md")
    assert (start.text, (tmp_path / DOCS / "b").exists()) == ("plan", False)
    documents.save(new, SETTINGS, "plan.md", "its own", start.revision)
    assert {path.name: path.read_text() for path in (tmp_path / DOCS / "b").iterdir()} == {
        "plan.md": "its own",
        "stack.md": "stack",
    }
    assert (tmp_path / DOCS / "_default/plan.md").read_text() == "plan"


def test_a_document_may_have_a_bom_but_must_be_utf8_and_one_of_the_set(tmp_path):
    state, plan = conversation(tmp_path, "a"), put(tmp_path / DOCS / "a/plan.md", "\ufeff计划")
    assert documents.read(state, SETTINGS, "plan.md").text == "计划"
    plan.write_bytes("计划".encode("gbk"))
    with pytest.raises(KeeperError, match="not UTF-8"):
        documents.read(state, SETTINGS, "plan.md")
    with pytest.raises(KeeperError, match="no maintainer document"):
        documents.save(state, SETTINGS, "run.sh", "", "")


def test_the_ten_knobs_change_within_their_ranges_or_not_at_all(tmp_path):
    knobs.turn(tmp_path, {"nudgeGrace": 10})
    for bad in ({"nudgeGrace": 11}, {"gateEnabled": "no"}, {"store": "elsewhere"}):
        with pytest.raises(KeeperError):
            knobs.turn(tmp_path, {"intentMinChars": 1, **bad})
    found = knobs.knobs(file.load(tmp_path)[0])
    assert len(found) == 10
    assert [knob for knob in found if knob.value != knob.default] == [
        knobs.Knob("nudgeGrace", "guard.nudge.grace", 10, 1, 0, 10)
    ]


def test_the_audit_log_is_bounded_and_keeps_the_newest(tmp_path, monkeypatch):
    monkeypatch.setattr(audit, "MAX_FILE_BYTES", 2000)
    for step in range(200):
        audit.append(tmp_path, decision(step))
    assert sum(path.stat().st_size for path in (tmp_path / "guard").iterdir()) < 4400
    assert [each.step for each in audit.latest(tmp_path, 10)] == list(range(190, 200))


def test_the_log_command_masks_secrets_survives_a_torn_line_and_cannot_drive_a_terminal(tmp_path):
    assert "No decisions" in keeper("guard", "log").out
    folder = tmp_path / "keeper"
    audit.append(folder, decision(1, f"{'x' * 575} {github_token()}"))
    with audit.files(folder)[0].open("ab") as log:
        log.write(b'\n{"rule": "irrev')
    audit.append(folder, decision(2, "echo \x1b[2J"))
    assert [each["step"] for each in report("guard", "log")["decisions"]] == [1, 2]
    assert github_token()[:12] not in audit.files(folder)[0].read_text()
    assert "bash echo \\x1b[2J" in keeper("guard", "log", "--limit", 1).out


def test_replay_names_what_it_cannot_read(tmp_path):
    assert codes(report("guard", "replay", exits=2)) == {"NO_HOME"}
    put(tmp_path / "dsh/sessions/--work--/broken/session.v4.jsonl.zstd", "not a frame")
    assert codes(report("guard", "replay", "--session", "absent", exits=2)) == {"NO_SUCH_SESSION"}
    assert codes(report("guard", "replay", exits=3)) == {"BAD_FRAME"}


def test_the_manual_names_every_setting_and_counter():
    manual, counters = (Path(__file__).parents[2] / "docs/guard.md").read_text(encoding="utf-8"), Counters()
    keys = [key.removeprefix("guard.") for key in file.flatten(file.Settings()) if key.startswith("guard.")]
    assert [name for name in (*keys, *counters.counts, *counters.last) if f"`{name}`" not in manual] == []
