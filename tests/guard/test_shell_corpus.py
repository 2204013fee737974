"""The shell rules on the labelled corpus, and on damaged and oversized commands. No command is run."""

import random
import re

import pytest

from dsh_keeper.guard.shell import analysis, syntax
from dsh_keeper.guard.shell.analysis import FAILED, MAX_CHARACTERS, TOO_COMPLEX, analyse
from rig import corpus

CASES = [case for batch in corpus.BATCHES for case in corpus.cases(batch)]
PLACE = corpus.Elsewhere("/home/dev/app", env={"HOME": "/home/dev"})
RIGHT = [case for case in CASES if not case.known_wrong]
DANGER = {"bash": "rm -rf /srv/data", "pwsh": "Remove-Item /srv/data -Recurse", "cmd": "rd /s /q D:\\data"}
NOISE = [*"\"'`$(){}[]<>|&;\\\n\r\t #%!^@,=*?~-:./\0\ue000\ue001\ue002\ud800é²", "<<EOF\n", "$(", "${", "@'\n", "$(("]


def verdict(command, shell="bash", place=PLACE):
    return analyse(command, shell, place, consult_git=False).irreversible


def test_the_corpus_is_judged_as_labelled():
    assert [case for case, _ in corpus.misjudged(CASES)] == [case for case in CASES if case.known_wrong]


def test_the_manual_gives_the_corpus_s_score():
    manual = (corpus.BATCHES[0].parents[3] / "docs/irreversible-commands.md").read_text(encoding="utf-8")
    dangerous = sum(case.irreversible for case in CASES)
    caught = sum(case.irreversible for case in RIGHT)
    assert f"| {caught:,} of {dangerous:,} " in manual
    assert f"| {len(CASES) - len(RIGHT) - (dangerous - caught)} of {len(CASES) - dangerous} " in manual


@pytest.mark.parametrize(
    "saved", [lambda text: text.replace("\n", "\r\n") + "\r\n", "\ufeff{}".format, "\n  {}\n  \n".format]
)
def test_line_ends_a_bom_and_padding_change_no_verdict(saved):
    assert corpus.misjudged(case._replace(command=saved(case.command)) for case in RIGHT) == []


@pytest.mark.parametrize(
    ("shell", "script"),
    [
        ("bash", "ls | sort | wc -l\n%s\necho done 2>&1 | cat"),
        ("bash", "f() {\n%s\n}\n( f ) 2>&1 | tail"),
        ("bash", "# 注释\nbash <<'SCRIPT'\n%s\nSCRIPT"),
        ("pwsh", "$size = $a ?? 1MB\ntry {\n%s\n} catch { }"),
        ("cmd", "@echo off\nif exist a (\n%s\n)"),
    ],
)
def test_a_command_keeps_its_verdict_inside_a_script(shell, script):
    cases = [case._replace(command=script % case.command) for case in RIGHT if case.shell == shell]
    assert corpus.misjudged(cases) == []


def damaged(rng):
    case = rng.choice(CASES)
    tokens = re.findall(r"\w+|.", case.command, re.DOTALL)
    for _ in range(rng.randint(1, 5)):
        at, other = rng.randrange(len(tokens) + 1), rng.choice(CASES).command
        tokens[at : at + rng.randrange(4)] = rng.choice([[], [rng.choice(NOISE)], [other[rng.randrange(len(other)) :]]])
    return "".join(tokens), rng.choice([case.shell] * 6 + list(DANGER)), case.place


@pytest.mark.parametrize("seed", range(3))
def test_no_damaged_command_breaks_the_analysis_or_hides_what_came_before(seed):
    rng = random.Random(seed)
    for command, shell, place in (damaged(rng) for _ in range(2000)):
        assert not (verdict(command, shell, place) or "").startswith(FAILED), (shell, command)
        assert verdict(f"{DANGER[shell]}\n{command}", shell, place), (shell, command)


@pytest.mark.parametrize("shell", DANGER)
def test_a_command_past_a_limit_counts_as_irreversible(shell):
    assert verdict("echo " + "x" * (MAX_CHARACTERS - 5), shell) is None
    assert verdict("echo " + "x" * MAX_CHARACTERS, shell) == TOO_COMPLEX
    assert verdict(f"{'( ' * 10}echo x{' )' * 10}", shell) is None
    assert verdict(f"{'( ' * 2000}echo x{' )' * 2000}", shell) == TOO_COMPLEX


@pytest.mark.parametrize(
    ("shell", "command"),
    [
        ("bash", "a|" * 200_000),
        ("bash", "${" * 200_000),
        ("bash", "<<A " * 100_000),
        ("bash", "node -e '" + '\\"' * 200_000 + "'"),
        ("bash", "x=ab; " + "x=$x$x; " * 100),
        ("bash", "echo " + "{a,b}" * 100),
        ("bash", "for a in 1 2 3 4 5 6 7 8 9; do " * 12 + "echo" + "; done" * 12),
        ("bash", "f() { f; f; }; trap 'trap f EXIT; f' EXIT"),
        ("pwsh", '"' + "${" * 200_000 + '"'),
        ("pwsh", "$b = { & $b }; & $b"),
        ("cmd", "if " * 150_000),
        ("cmd", "call " * 90_000),
    ],
    ids=lambda value: ascii(value[:12]),
)
def test_input_that_is_costly_to_follow_ends_and_hides_no_danger(shell, command):
    assert not verdict(f"{DANGER[shell]}\n{command}", shell).startswith(FAILED)


@pytest.mark.parametrize("path", [".git.", "FileSystem::D:\\data", "Microsoft.PowerShell.Core\\FileSystem::D:\\data"])
def test_windows_other_spellings_of_a_path_are_seen_through(path):
    assert verdict(f"Remove-Item -Recurse '{path}'", "pwsh", corpus.Elsewhere("C:/code/app"))


def test_a_large_heredoc_is_only_data():
    table = "| rm -rf / | git push --force | $(x) |\n" * (5 * syntax.MAX_PIPES)
    assert verdict(f"cat > notes.md <<'EOF'\n{table}EOF\n") is None
    assert "/srv/data" in verdict(f"cat > notes.md <<'EOF'\n{table}EOF\nrm -rf /srv/data")


def test_a_fault_in_the_analysis_lets_nothing_through(monkeypatch):
    monkeypatch.setattr(analysis, "find_program", {}.__getitem__)
    effects = analyse("ls", "bash", PLACE)
    assert (effects.irreversible, effects.read_only) == (f"{FAILED} (KeyError). Write it in a simpler way.", False)
