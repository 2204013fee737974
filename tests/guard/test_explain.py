"""`keeper guard explain`, as a person and as a script use it."""

import io
import json
import subprocess
import sys

import pytest

from rig.cli import codes, keeper, report
from rig.guarded import put


@pytest.fixture
def ask(monkeypatch):
    def ask(data, *options):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(data)))
        result = keeper("guard", "explain", "--jsonl", *options)
        return result, [json.loads(line) for line in result.out.splitlines()]

    return ask


def lines(*questions):
    return "".join(json.dumps(question, ensure_ascii=False) + "\n" for question in questions)


def test_it_gives_the_verdict_and_its_reason_and_runs_nothing(tmp_path):
    work, kept = put(tmp_path / "work/build/a").parents[1], put(tmp_path / "photos/cat.jpg")
    shown = keeper("guard", "explain", "--cwd", work, "touch made; rm -rf build ../photos")
    assert shown.code == 0
    assert shown.out.startswith(f"irreversible: It recursively deletes {kept.parent.as_posix()}, outside the workspace")
    assert (kept.exists(), [path.name for path in work.iterdir()]) == (True, ["build"])
    assert keeper("guard", "explain", "--shell", "pwsh", "gci").out == "ordinary: It only reads.\n"
    assert not (tmp_path / "keeper").exists()


def test_it_applies_the_user_s_patterns():
    assert report("guard", "explain", "git push -f")["irreversible"]
    assert keeper("config", "set", "guard.irreversible.allow", "git push -f").code == 0
    assert not report("guard", "explain", "git push -f")["irreversible"]


def test_a_command_cannot_drive_the_terminal():
    assert "\x1b" not in keeper("guard", "explain", "rm -rf $'/srv/\\x1b[2J' > '\x1b[1m'").out


@pytest.mark.parametrize("arguments", [(), ("ls", "--jsonl"), ("ls", "--shell", "csh")])
def test_it_takes_a_command_or_lines(arguments):
    assert codes(report("guard", "explain", *arguments, exits=2)) == {"USAGE"}


@pytest.mark.parametrize(
    "cwd", ["/no/such/project", "C:\\Users\\Li Wei\\app", "d:/code/app/", "\\\\nas\\dev\\app", None]
)
def test_the_workspace_need_not_be_here_or_be_a_repository(tmp_path, ask, cwd):
    cwd = cwd or str(put(tmp_path / "plain/file").parent)
    expected = {
        ("bash", "rm -rf build"): False,
        ("bash", 'd=$(mktemp -d); rm -rf "$d"'): False,
        ("bash", "rm -rf ../other"): True,
        ("bash", "git reset --hard"): True,
        ("bash", "rm ~/.dsh/sessions/a/b/log"): True,
        ("pwsh", f"Remove-Item -Recurse '{cwd}/build', $env:TEMP/x"): False,
        ("PowerShell", f"Remove-Item -Recurse '{cwd}'"): True,
        ("cmd", "rd /s /q .git"): True,
    }
    result, answers = ask(lines(*({"command": text, "shell": shell, "cwd": cwd} for shell, text in expected)).encode())
    assert (result.code, dict(zip(expected, (each["irreversible"] for each in answers), strict=True))) == (0, expected)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("ending", ["\n", "\r\n", "\n\n"])
def test_a_file_is_read_however_it_was_saved(ask, encoding, ending):
    text = lines({"command": "rm -rf /数据/上", "id": 1}, {"command": "ls", "shell": None, "cwd": None}).rstrip()
    result, answers = ask(text.replace("\n", ending).encode(encoding), "--cwd", "/app")
    assert (result.code, [each["irreversible"] for each in answers]) == (0, [True, False])
    assert "/数据/上" in answers[0]["reason"]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        (b"rm -rf /", "JSON"),
        (b'{"cmd": "ls"}', "`command`"),
        (b'{"command": ["ls"]}', "$.command"),
        (b'{"command": "ls", "shell": "csh"}', "`shell` is one of"),
        (b'{"command": "ls \xff"}', "UTF-8"),
        (b"[" * 100_000, "JSON"),
    ],
    ids=range(6),
)
def test_a_bad_line_gets_a_safe_answer_in_its_place(ask, line, cause):
    result, answers = ask(b'{"command": "ls"}\n%s\n{"command": "ls"}\n' % line)
    assert [(each["irreversible"], "error" in each) for each in answers] == [
        (False, False),
        (True, True),
        (False, False),
    ]
    assert answers[1]["reason"].startswith("Line 2 ")
    assert cause in answers[1]["reason"]
    assert result.code
    assert "1 line could not be read" in result.err


def test_a_script_gets_each_answer_before_it_sends_the_next_line():
    command = [sys.executable, "-m", "dsh_keeper", "guard", "explain", "--jsonl"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        for text, expected in (("git push -f", True), ("git push", False)):
            print(json.dumps({"command": text}), file=process.stdin, flush=True)
            assert json.loads(process.stdout.readline())["irreversible"] is expected
    assert process.returncode == 0
