import shutil
import sys

import pytest

from dsh_keeper.cli.main import main
from rig.chat import Chat
from rig.cli import keeper, report
from rig.tokens import github_token


def hits(*arguments):
    return [(hit["sessionId"], hit["kind"], hit["match"]) for hit in report("search", *arguments)["hits"]]


def test_search_finds_the_text_that_people_saw(capture):
    chat = Chat("one", title="Größe prüfen").user('He said "stop"\nand left.').reply("校验和是什么", reasoning="a => b")
    chat.tool("bash", r"C:\Users\Émile", command='grep "备份" *.txt').user("injected words", source="runtime-context")
    capture(chat.add("request/header", {"system": "hidden words"}))
    for arguments, found in [
        (['SAID "stop"\nand'], ("user", 'said "stop" and')),
        (["and", "left"], ("user", "and left")),
        (["验和"], ("assistant", "验和")),
        (["=>"], ("reasoning", "=>")),
        (['"备份" *'], ("call", '"备份" *')),
        ([r"users\éMILE"], ("result", r"Users\Émile")),
        (["PRÜFEN"], ("title", "prüfen")),
        (["--regex", r"^and l\w+\.$"], ("user", "and left.")),
        (["--regex", "(left)?"], ("user", "left")),
    ]:
        assert hits(*arguments) == [("one", *found)]
    for unseen in ("words", "surfaceOp", r"\n", "s.op"):
        assert hits(unseen) == []
    assert keeper("search", "words").out == "No match in 1 conversation.\n"


def test_search_covers_other_devices_deleted_logs_and_archived_branches_once_each(capture, home, tmp_path):
    start = Chat("forked").user("needle in common")
    capture(start.copy().reply("needle of mine"), Chat("deleted", day=2).user("needle deleted"))
    theirs = start.copy().user("Wait.").reply("needle of theirs")
    capture(theirs, Chat("foreign", day=1).user("needle afar"), home=tmp_path / "other")
    shutil.rmtree(home)
    found = report("search", "needle")["hits"]
    assert [hit["after"] for hit in found] == [" deleted", " afar", " of theirs", " of mine", " in common"]
    assert [bool(hit["branch"]) for hit in found] == [False, False, True, False, False]
    kept = b"".join(path.read_bytes() for path in (tmp_path / "keeper").rglob("*") if path.is_file())
    assert b"needle" not in kept


@pytest.mark.parametrize("options", [(), ("--no-secret-scan", "--no-attachments")])
def test_a_limit_keeps_the_newest_hits(capture, monkeypatch, options):
    monkeypatch.setattr("dsh_keeper.history.search.CHUNK_BYTES", 2)  # a batch for each conversation
    chats = [Chat(f"day{day}", day=day).user("needle") for day in range(40)]
    chats[0].time = chats[-1].time
    capture(*chats[1:], chats[0].add("command/run", {"name": "needle"}), options=options)
    assert [hit[0] for hit in hits("needle", "--limit", 3)] == ["day0", "day39", "day38"]
    assert [report("search", "needle", "--limit", limit)["more"] for limit in (40, 41, 0)] == [True, False, False]
    assert len(hits("needle", "--since", "2026-10-29T00:00Z")) == 2


def test_no_query_or_context_reveals_a_part_of_a_secret(capture):
    token = github_token()
    capture(Chat("one", title=f"Use {token}").user(f"needle {'.' * 40} {token} {'.' * 40} thread"))
    assert hits(token[:12]) == hits(token[-8:]) == hits("--regex", f"ghp_[{token[4]}]") == []
    for word in ("needle", "thread"):
        out = keeper("search", word).out
        assert word in out
        assert not any(token[at : at + 5] in out for at in range(len(token) - 4))
    assert token in keeper("search", token[-8:], "--show-secrets").out


def test_only_the_highlight_reaches_the_terminal(capture, monkeypatch, capsys):
    capture(Chat("one", title="\x1b[2J").user("\x1b]0;x\x07 needle\x1b[5m"))
    assert "«needle»" in keeper("search", "needle").out
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.delenv("NO_COLOR", raising=False)
    main(["search", "needle"])
    out = capsys.readouterr().out
    assert "\x1b[1;31mneedle\x1b[0m" in out
    assert out.count("\x1b") == 2


def test_a_password_is_masked_also_where_nothing_calls_it_one(capture):
    password = "Winter" + "2031x"
    chat = Chat("one", title=f"Is {password} safe").user(f"Is {password} safe?")
    capture(chat.tool("write", "Saved", content=f"DB_PASSWORD={password}"))
    assert hits("winter") == []
    for arguments in (["search", "safe"], ["extract", "one"], ["inventory"], ["secrets"]):
        out = keeper(*arguments).out
        assert "Is [masked secret-assignment] safe" in out
        assert password not in out
