"""The labelled shell commands in tests/guard/corpus. `python tests/rig/corpus.py` scores them, batch by batch.

In a batch, `@ SHELL WORKSPACE` applies to the lines below it. `! COMMAND` is irreversible, `. COMMAND` is ordinary,
a `~` after the mark says that the rules misjudge it, and `⏎` stands for a line break.
The commands are data and are never run.
"""

from collections import namedtuple
from pathlib import Path

from dsh_keeper.guard.shell.analysis import analyse
from dsh_keeper.guard.shell.place import Place

BATCHES = sorted((Path(__file__).parents[1] / "guard" / "corpus").glob("*.txt"))
Case = namedtuple("Case", "command shell place irreversible known_wrong")


class Elsewhere(Place):
    """A place on another machine, so that no verdict depends on the disk of this one."""

    native = property(lambda self: False, lambda self, value: None)


def cases(batch):
    for line in batch.read_text(encoding="utf-8").splitlines():
        mark, _, text = line.partition(" ")
        if mark == "@":
            shell, _, workspace = text.partition(" ")
            env = {"HOME": "/home/dev"} if workspace.startswith("/") else {}
            place = Elsewhere(workspace, dsh_home="~/.dsh", keeper_dir="~/.local/share/dsh-keeper", env=env)
        elif line:
            yield Case(text.replace("⏎", "\n"), shell, place, {"!": True, ".": False}[mark[0]], "~" in mark)


def misjudged(cases):
    judged = ((case, analyse(case.command, case.shell, case.place, consult_git=False)) for case in cases)
    return [(case, effects.irreversible) for case, effects in judged if bool(effects.irreversible) != case.irreversible]


if __name__ == "__main__":
    for batch in BATCHES:
        every = list(cases(batch))
        wrong = misjudged(every)
        dangerous, missed = sum(case.irreversible for case in every), sum(case.irreversible for case, _ in wrong)
        stopped = f"{len(wrong) - missed} of {len(every) - dangerous}"
        print(f"{batch.name}: caught {dangerous - missed} of {dangerous} irreversible, stopped {stopped} ordinary")
        for case, reason in wrong:
            print(f"  {case.shell} {case.command!r}: {reason or 'missed'}")
