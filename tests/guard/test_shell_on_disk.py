"""Verdicts that depend on real folders and repositories, and what the gates learn from a command."""

import itertools
import subprocess

import pytest

from dsh_keeper.guard.shell.analysis import analyse
from dsh_keeper.guard.shell.place import Place
from dsh_keeper.guard.shell.programs import repository as asking
from dsh_keeper.guard.surroundings import place_of
from dsh_keeper.settings.file import Settings
from rig.guarded import put
from rig.programs import require


@pytest.fixture
def work(tmp_path):
    return put(tmp_path / "work/src/app.py").parents[1]


@pytest.fixture
def judge(tmp_path, work):
    place = Place(work, temp=[tmp_path / "temp"], protected=[tmp_path / "usb/vault", tmp_path / "usb/key"])
    return lambda command, shell="bash", **options: analyse(command, shell, place, **options)


def git(work, *args):
    identity = ("-c", "user.name=Test", "-c", "user.email=test@example.com")
    subprocess.run([require("git"), *identity, *args], cwd=work, check=True, capture_output=True)


@pytest.fixture
def repository(work):
    put(work / "README.md")
    put(work / ".gitignore", "build/\n.env\n")
    for command in (["init"], ["add", "."], ["commit", "-m", "Start"]):
        git(work, *command)
    return work


DISCARDS = (
    "git reset --hard",
    "git checkout -- src",
    "git restore src/app.py",
    "git checkout README.md",
    "git clean -fd",
    "git clean -fdx",
    "git stash drop",
    "git stash && git reset --hard",
)


@pytest.mark.parametrize(
    ("file", "then", "stopped"),
    [
        ("build/out.o", None, []),
        ("src/app.py", None, ["git reset --hard", "git checkout -- src", "git restore src/app.py"]),
        ("src/app.py", "add .", ["git reset --hard"]),
        ("src/app.py", "stash", ["git stash drop"]),
        ("notes.txt", None, ["git clean -fd", "git clean -fdx"]),
        (".env", None, ["git clean -fdx"]),
    ],
)
def test_a_git_discard_is_irreversible_only_if_it_would_lose_something(repository, judge, file, then, stopped):
    put(repository / file, "changed")
    if then:
        git(repository, *then.split())
    index = (repository / ".git/index").read_bytes()
    reasons = {command: reason for command in DISCARDS if (reason := judge(command).irreversible)}
    assert list(reasons) == stopped
    assert all(("stash@{0}" if then == "stash" else file) in reason for reason in reasons.values())
    assert (repository / ".git/index").read_bytes() == index


@pytest.mark.parametrize(
    ("file", "then", "command"),
    [
        ("src/app.py", "add .", "git reset && git checkout ."),
        ("src/app.py", "add .", "git reset HEAD src/app.py && git checkout -- src/app.py"),
        ("src/app.py", "add .", "git restore --staged . && git restore ."),
        ("notes.txt", "add .", "git reset && git clean -fd"),
        ("notes.txt", "add .", "git rm --cached notes.txt && git clean -f"),
        ("notes.txt", None, "git add -A && git reset --hard"),
        ("notes.txt", None, "git add notes.txt && git rm -f notes.txt"),
        ("bin/deploy.sh", None, "git clean -fdx"),
    ],
)
def test_a_discard_is_judged_by_what_really_goes_after_the_steps_before_it(repository, judge, file, then, command):
    assert judge(command).irreversible is None
    put(repository / file, "changed")
    if then:
        git(repository, *then.split())
    assert file.partition("/")[0] in judge(command).irreversible


def test_what_is_committed_on_the_way_is_not_lost(repository, judge):
    put(repository / "notes.txt")
    assert judge("git add notes.txt && git commit -m Notes && git reset --hard").irreversible is None


def test_a_drop_after_a_pop_takes_the_stash_below(repository, judge):
    for text, is_lost in (("older", False), ("newer", True)):
        put(repository / "src/app.py", text)
        git(repository, "stash")
        assert bool(judge("git stash pop && git stash drop").irreversible) == is_lost


def test_all_questions_to_git_share_one_time_limit(repository, judge, monkeypatch):
    """The host takes a longer silence for a hang, and then runs the command unguarded."""
    clock = itertools.count(step=1.1)
    monkeypatch.setattr(asking, "monotonic", lambda: next(clock))
    assert judge("git reset --hard").irreversible is None
    assert "cannot be determined" in judge("git reset --hard; git clean -fd; git restore .").irreversible


def test_a_variable_is_known_as_the_host_s_shell_has_it(tmp_path, work):
    env = {"OUT": f"{work}/out", "KEYS_DIR": f"{work}/keys", "FLAVOUR": "debug", "UP": "../data"}
    place = Place(work, temp=[tmp_path / "temp"], env=env)
    stopped = [name for name in env if analyse(f'rm -rf "${name}"/*', "bash", place).irreversible]
    assert stopped == ["KEYS_DIR", "UP"]  # the host withholds the first, which makes it the root folder


def test_a_reason_can_be_sent_whatever_the_command_spells(judge):
    effects = judge("""python -c 'import shutil; shutil.rmtree("/srv/\\udcff")'""")
    assert (effects.irreversible + effects.culprit).encode().startswith(b"It recursively deletes")


def test_a_conversation_without_a_workspace_does_not_own_the_folder_that_keeper_runs_in(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path.anchor)
    place = place_of("", tmp_path / "dsh", tmp_path / "keeper", Settings())
    assert "outside the workspace" in analyse("rm -rf /srv/data", "bash", place).irreversible


def test_a_discard_where_git_cannot_answer_is_irreversible(judge):
    assert "cannot be determined" in judge("git reset --hard").irreversible


def test_a_discard_loses_what_the_same_command_has_popped(repository, judge):
    assert "popped" in judge("git stash pop && git checkout .").irreversible


def test_asking_a_repository_runs_none_of_its_programs(repository, judge):
    put(repository / ".git/info/attributes", "* filter=mark\n")
    for setting in ("filter.mark.clean", "core.fsmonitor"):
        git(repository, "config", setting, "touch ../ran; cat")
    put(repository / "src/app.py", "uno\ndos\nthree\n")  # the same size, so that git has to read it
    assert "src/app.py" in judge("git reset --hard").irreversible
    assert not (repository.parent / "ran").exists()


def test_links_are_followed_as_rm_follows_them(tmp_path, work, judge):
    photos = put(tmp_path / "photos/2020/cat.jpg").parents[1]
    (work / "link").symlink_to(photos)
    (tmp_path / "shortcut").symlink_to(work)
    for command in ("rm -rf link/", "rm -rf link/2020", "cd link && rm -rf *"):
        assert photos.as_posix() in judge(command).irreversible
    assert judge("rm -rf link ../shortcut/src").irreversible is None
    assert "git history" in judge("rm -rf ../shortcut/.git").irreversible


def test_a_cd_that_would_fail_leaves_the_rest_where_it_was(judge):
    assert "everything in the workspace" in judge("cd biuld; rm -rf *").irreversible
    for command in ("cd src; rm -rf *", "cd biuld && rm -rf *", "mkdir new; cd new; rm -rf *"):
        assert judge(command).irreversible is None


@pytest.mark.parametrize("path", ["dsh/sessions/p/s/log", "keeper/key", "usb/vault/packs/1", "usb/key"])
def test_the_real_home_and_a_vault_elsewhere_are_protected_file_by_file(judge, path):
    for command in ("rm ../{}", "echo > ../{}", "mv ../{} ."):
        assert judge(command.format(path)).irreversible
    assert judge(f"cp ../{path} . && rm ../usb/other").irreversible is None


@pytest.mark.parametrize(
    ("command", "pattern", "allowed"),
    [
        ("git fetch && git push --force-with-lease origin x", "git push --force-with-lease *", True),
        ("git push --force-with-lease origin x; git push -f", "git push --force-with-lease *", False),
        ("sudo rm -rf '/srv/cache/a'", "rm -rf /srv/cache/*", True),
        ("rm -rf /srv/cache/../data", "rm -rf /srv/cache/*", False),
        ("rm -rf /srv/cache/a /srv/data", "rm -rf /srv/cache/*", False),
        ("rm -rf /srv/cache/$(rm -rf ~)", "rm -rf /srv/cache/*", False),
        ("rm -rf ~/.cache/pip", "rm -rf ~/.cache/*", True),
    ],
)
def test_a_pattern_allows_its_own_command_and_nothing_beside_it(judge, command, pattern, allowed):
    assert judge(command).irreversible
    assert (judge(command, allow=[pattern]).irreversible is None) == allowed


@pytest.mark.parametrize(
    ("shell", "command", "writes", "deletes"),
    [
        ("bash", "echo x > a 2>/dev/null; date >> b", "a b", ""),
        ("bash", "cd src && echo x | sudo tee -a a", "src/a", ""),
        ("bash", "sed -i.bak 's/a/b/' a b", "a b", ""),
        ("bash", "cp a src; mv b c", "src/a c", "b"),
        ("bash", "bash -c 'rm a'; cat > b <<EOF\n> c\nEOF", "b", "a"),
        ("pwsh", "'x' > a; Set-Content -Path b -Value x; Move-Item c d", "a b d", "c"),
        ("cmd", "echo x> a & copy a src & del b", "a src/a", "b"),
    ],
)
def test_writes_and_deletions_name_their_targets(work, judge, shell, command, writes, deletes):
    effects = judge(command, shell)
    expected = [tuple((work / name).as_posix() for name in listed.split()) for listed in (writes, deletes)]
    assert (effects.read_only, effects.writes, effects.deletes) == (False, *expected)


@pytest.mark.parametrize(
    ("shell", "command", "read_only"),
    [
        ("bash", "cd src && ls -la | grep -v x | sort | head -5; git log --oneline 2>&1 | wc -l", True),
        ("bash", "for f in $(find . -name '*.py'); do sed -n 1,5p \"$f\"; done >/dev/null", True),
        ("bash", "git status --short && git diff && git branch -a && docker compose ps && pip list", True),
        ("pwsh", "Get-ChildItem -Recurse | Where-Object { $_.Length -gt 1kb } | Select-String x", True),
        (
            "pwsh",
            "'{0:N1}' -f ((gci | measure Length -Sum).Sum / 1MB); switch ($a) { 1 { 'a' } default { 'b' } }",
            True,
        ),
        ("cmd", "dir /s /b | findstr x & type a", True),
        ("bash", "ls $(make)", False),
        ("bash", "find . -exec touch {} +", False),
        ("bash", "git branch new", False),
        ("bash", "docker exec web ls; docker run app", False),
        ("pwsh", "Get-Process x | Stop-Process", False),
    ],
)
def test_only_what_is_known_to_change_nothing_is_read_only(judge, shell, command, read_only):
    assert judge(command, shell).read_only == read_only
