"""The guard in real hosts that each test needs for itself: other profiles, other tools, and restarts."""

from rig.guarded import EXPLAINED, REMINDER, bash, denials, extends, nudges, put, read, settings, shown, turn, write
from rig.model import Call, Reply, tool
from rig.plugin import Machine


def test_headless_gives_the_model_our_reason_where_approval_is_on_but_nobody_answers(tmp_path):
    with Machine(tmp_path, settings={"capture": False}, env={"DSH_PERMISSION_MODE": "workspace-write"}) as machine:
        kept = put(machine.cwd / ".git/HEAD")
        machine.headless("Start afresh.", bash("rm -rf .git", EXPLAINED))
        (denial,) = denials(machine.model.steps()[-1])
    assert kept.exists()
    assert "Nobody can be asked" in denial
    assert "guard.irreversible.allow" in denial


def test_calls_inside_a_program_are_judged_one_by_one(tmp_path):
    with Machine(tmp_path, settings={"capture": False}, env={"DSH_TOOLS_MODE": "ptc"}) as machine:
        example, kept = put(machine.home / "skills/old/SKILL.md"), put(tmp_path / "photos/cat.jpg")

        def program(call, said=""):
            return tool("run_code", said, code=f"return await tools.{call}", description="Run it")

        machine.headless(
            "Script it.",
            program(f"read({{file_path: {example.as_posix()!r}}})"),
            program("write({file_path: '../dsh/skills/new/SKILL.md', content: 'x'})", EXPLAINED),
            program("bash({command: 'rm -rf ../photos', description: 'Remove'})"),
        )
    last = machine.model.steps()[-1]
    assert (nudges(last), len(denials(last))) == ([], 1)
    assert (machine.home / "skills/new/SKILL.md").exists()
    assert kept.exists()


def test_a_shell_that_lasts_between_calls_is_judged_where_they_left_it(tmp_path):
    kept, build = put(tmp_path / "albums/build/cat.jpg"), put(tmp_path / "project/build/out.o")
    commands = ("cd ../albums", "rm -rf build", "exit", "rm -rf build")
    with Machine(tmp_path, settings={"capture": False}) as machine, machine.sdk(profile="sdk-minimal") as dsh:
        sent = turn(
            dsh,
            "minimal",
            "Tidy up.",
            Reply(EXPLAINED, calls=tuple(Call("bash", {"command": each}) for each in commands)),
        )
    (denial,) = denials(sent[-1])
    assert kept.parent.as_posix() in denial
    assert (kept.exists(), build.exists()) == (True, False)


def test_state_survives_the_death_of_python_and_a_restart_of_the_host(tmp_path):
    with Machine(tmp_path, settings={"capture": False}) as machine:
        example, skills = put(machine.home / "skills/old/SKILL.md"), machine.home / "skills"
        with machine.sdk() as dsh:
            dsh.say("hello", "Hello.")
            # The plugin of this test's own host dies in the middle of a turn, with the budgets spent.
            crash = bash(f"kill -9 {machine.python(dsh.process).pid}")
            sent = turn(dsh, "sturdy", "Build the skills.", read(example), write("a"), write("b"), crash, write("c"))
            assert (len(nudges(sent[-1])), len(denials(sent[-1]))) == (1, 1)
            assert [(machine.cwd / name).exists() for name in "abc"] == [True, False, True]
            assert machine.report("plugin", "status")["problems"]
            before = turn(dsh, "sturdy", "continue", Reply(EXPLAINED))[-1]
        with machine.sdk() as dsh, settings(machine, {"guard.anchor.title": "Goal"}):
            dsh.resume("sturdy")
            after = turn(dsh, "sturdy", "proceed", write(skills / "new/SKILL.md"))[-1]
    assert extends(before, after)
    assert "> Build the skills.\n" in shown(after, "## Goal")[0]
    assert (len(shown(after, REMINDER)), len(nudges(after))) == (1, 1)
