import json
import os
import sys
from datetime import datetime
from pathlib import Path

import pytest
from markdown_it import MarkdownIt

from dsh_keeper.cli.main import main
from dsh_keeper.dsh import events
from rig.chat import Chat, text
from rig.cli import codes, keeper, report
from rig.tokens import github_token, noise, private_key


def shown(*arguments, exits=0):
    return [(entry["kind"], entry["text"]) for entry in report("extract", *arguments, exits=exits)["entries"]]


@pytest.mark.parametrize("version", [0, 3, 4])
def test_a_transcript_holds_what_the_chat_showed_and_nothing_else(capture, version):
    chat = Chat("one", version=version).user("List them.").user("The time is noon.", source="time-context")
    chat.add("system/message", {"message": {"content": text("You are an agent.")}}, surfaceOp="append")
    chat.add("assistant/chunk", {"chunk": {"text": "Look"}}).reply("Looking.", reasoning="ls will do")
    chat.tool("bash", "no such folder", failed=True, command='ls "我的"\npwd', timeout=5)
    chat.add("tool/ptc-dispatch", {"subCallId": "s", "name": "read", "arguments": {"path": "a"}, "content": text("A")})
    chat.add("from/the-future", {"text": "new"}).add("user/message", 7).add("tool/result", {"message": [1]})
    chat.add("command/run", {"name": "compact", "args": ""}).add("compaction/summary", {"summary": text("In short")})
    chat.user("A checkpoint for the model", op={"op": "replace", "startSeq": 0, "endSeq": 1}).user("Half \ud83d")
    capture(chat.add("turn/end", {"reason": {"kind": "error", "error": {"message": "Out of credit"}}}))
    assert shown("one") == [
        ("user", "List them."),
        ("reasoning", "ls will do"),
        ("assistant", "Looking."),
        ("call", 'command:\nls "我的"\npwd\ntimeout: 5'),
        ("result", "no such folder"),
        ("call", "path: a"),
        ("result", "A"),
        ("command", "/compact"),
        ("notice", "In short"),
        ("user", "Half \ufffd"),
        ("notice", "Out of credit"),
    ]
    assert "**Error from bash**\n\n```\nno such folder\n```" in keeper("extract", "one").out


def test_options_leave_out_reasoning_and_cut_tool_text(capture):
    capture(
        Chat("one", title="Long output").reply("Done.", reasoning="pondering").tool("bash", "x" * 2500, command="y")
    )
    assert "x" * 2000 + "\n… and 500 more characters" in keeper("extract", "long out").out
    assert "x" * 2500 in keeper("extract", "--session", "on", "--max-tool-chars", 0).out
    lines = keeper("extract", "one", "--jsonl", "--no-reasoning").out.splitlines()
    assert [json.loads(line)["kind"] for line in lines] == ["session", "assistant", "call", "result"]
    assert json.loads(lines[-1])["text"] == "x" * 2500


@pytest.mark.parametrize("suffix", [".md", ".jsonl", ".html"])
def test_no_form_leaks_a_secret_or_drives_a_terminal(capture, tmp_path, suffix):
    token, password, controls = github_token(), "(a1" + noise(12), "\x1b]0;x\x07\x9b2J\u202e\r"
    chat = Chat("one", title=f"Use {token[:18]}", cwd=f"/work/{controls}").user(f"Use {token} {controls}")
    chat.reply(private_key(), reasoning=token).tool(controls, "." * 30 + token, password="Zq" + password)
    capture(chat)
    out = tmp_path / f"out{suffix}"
    assert keeper("extract", "one", "--out", out, "--max-tool-chars", 50).code == 0
    written = out.read_bytes().decode()
    assert "[masked github-token]" in written
    assert [
        part for part in (token[4:12], password[3:], private_key()[40:60], *"\x1b\x07\x9b\u202e\r") if part in written
    ] == []
    keeper("extract", "one", "--out", out, "--force", "--show-secrets")
    assert token in out.read_text("utf-8")


def test_markdown_keeps_markup_from_acting_or_swallowing_later_turns(capture):
    chat = Chat("one", title="<img src=x>").user("<script>a()</script>").reply("```py\nopen(").user("![](http://x/y)")
    chat.reply("- a list", reasoning="\t<img src=x>").reply("    <img src=x>").reply("![z]").reply("[z]: http://x/y")
    capture(chat.tool("bash", "```\n# not a heading").reply("A `<b>` tag and **bold**"))
    html = MarkdownIt().render(keeper("extract", "one").out)
    assert (html.count("<h1>"), html.count("<h2>"), html.count("<strong>bold")) == (1, 4, 1)
    assert "<script" not in html
    assert "<img" not in html


def test_raw_gives_the_exact_log_of_any_branch(capture, home, tmp_path):
    start = Chat("one").user(github_token())
    mine, theirs = start.copy().reply("Mine."), start.copy().reply("Theirs.")
    capture(mine)
    capture(theirs, home=tmp_path / "other")
    [branch] = report("inventory")["sessions"][0]["archived"]
    assert branch["id"] in keeper("extract", "one").err
    assert shown("one", "--branch", branch["id"][:5])[-1] == ("assistant", "Theirs.")
    assert keeper("extract", "one", "--raw").out.encode(errors="surrogateescape") == mine.path(home).read_bytes()
    keeper("extract", "one", "--raw", "--branch", branch["id"], "--out", tmp_path / "lines.jsonl")
    assert (tmp_path / "lines.jsonl").read_bytes() == b"".join(map(events.serialise, theirs.rows))


def test_a_bad_request_changes_no_file(capture, home, tmp_path):
    chat, kept = Chat("one").user("Hello"), tmp_path / "kept.md"
    capture(chat)
    kept.write_text("mine")
    (tmp_path / "folder.md").mkdir()
    for code, *arguments in [
        ("OUT_EXISTS", "one", "--out", kept),
        ("UNKNOWN_SESSION", "two", "--out", kept, "--force"),
        ("UNKNOWN_BRANCH", "one", "--branch", "z"),
        ("BAD_OUT", "one", "--out", tmp_path / "folder.md", "--force"),
        ("BAD_OUT", "one", "--raw", "--force", "--out", chat.path(home)),
        ("USAGE", "one", "--out", tmp_path / "a.pdf"),
        ("USAGE", "one", "--raw", "--out", tmp_path / "a.html"),
        ("USAGE", "one", "--raw"),
        ("USAGE",),
    ]:
        assert codes(report("extract", *arguments, exits=2)) == {code}
    assert kept.read_text() == "mine"


def test_a_raw_log_is_not_written_to_a_terminal(capture, monkeypatch, capsys):
    capture(Chat("one").user("Hello"))
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    assert main(["extract", "one", "--raw"]) == 2
    assert capsys.readouterr().out == ""


def test_a_frame_that_was_captured_damaged_costs_no_other(home):
    chat = Chat("one").user("Before").user("Lost").user("After")
    parts = chat.frames
    parts[2] = parts[2][:-1] + bytes([parts[2][-1] ^ 1])
    chat.save(home, b"".join(parts))
    keeper("snapshot")
    assert shown("one", exits=3) == [("user", "Before"), ("notice", ""), ("user", "After")]
    assert len(report("search", "after", exits=3)["hits"]) == 1


def test_damage_in_the_vault_is_marked_and_never_passed_off_as_the_exact_log(capture, damage_vault, tmp_path):
    capture(Chat("one").user("Before").user(noise(20_000)).user("After"), options=("--max-chunk-bytes", 2000))
    damage_vault()
    assert shown("one", exits=1) == [("user", "Before"), ("notice", ""), ("user", "After")]
    assert codes(report("search", "nothing", exits=1)) == {"PIECE_DAMAGED"}
    assert keeper("extract", "one", "--raw", "--out", tmp_path / "out" / "log").code == 1
    assert list((tmp_path / "out").iterdir()) == []


@pytest.mark.skipif(not os.environ.get("SAMPLES_DIR"), reason="SAMPLES_DIR is not set")
def test_logs_of_three_host_versions_read_alike():
    read = []
    for name in ("v0-host-0.1.2", "v3-host-0.1.5", "v4-host-0.2.1"):
        keeper("snapshot", "--home", Path(os.environ["SAMPLES_DIR"], "homes", name))
    for item in report("inventory")["sessions"]:
        if item["sessionId"] == "tools":
            entries = shown(f"tools@{round(datetime.fromisoformat(item['createdAt']).timestamp() * 1000)}")
            read.append([entry if entry[0] != "result" else "result" for entry in entries])
    assert read[0][:4] == [
        ("user", "List the files."),
        ("reasoning", "The bash tool fits here."),
        ("call", "command: ls\ndescription: List files"),
        "result",
    ]
    assert read == [read[0]] * 3
