"""The entry point: from a command line to its effects."""

from __future__ import annotations

from collections.abc import Sequence

from dsh_keeper.guard.shell import bash, cmd, pwsh
from dsh_keeper.guard.shell.effects import Effects, Shell
from dsh_keeper.guard.shell.place import Place
from dsh_keeper.guard.shell.programs import find_program
from dsh_keeper.guard.shell.run import Interpreter, Run, TooComplexError
from dsh_keeper.guard.shell.words import UNKNOWN, Words, shown

MAX_CHARACTERS = 500_000
TOO_COMPLEX = "It is too long or too deeply nested to be checked. Split it into smaller commands."
FAILED = "It could not be checked, because of a fault in keeper"
_SHELLS: dict[Shell, Interpreter] = {"bash": bash.interpret, "pwsh": pwsh.interpret, "cmd": cmd.interpret}


def analyse(
    command: str,
    shell: Shell,
    place: Place,
    *,
    cwds: Sequence[str] = (),
    allow: Sequence[str] = (),
    consult_git: bool = True,
) -> Effects:
    """Work out what a command would do. None of it is run.

    `cwds` are where it may start, if not in the workspace. Without `consult_git` no repository is asked what a discard
    would lose, so that each counts as irreversible. So does a command on which the analysis gives up or fails.
    """
    run = Run(place, _SHELLS, find_program, allow, consult_git)
    try:
        run.cwds = list(dict.fromkeys(map(place.resolve, cwds))) or run.cwds
        if len(command) > MAX_CHARACTERS:
            raise TooComplexError
        run.script(shell, command)
    except (TooComplexError, RecursionError, MemoryError):
        return Effects(read_only=False, irreversible=run.irreversible or TOO_COMPLEX, culprit=run.culprit)
    except Exception as error:  # a fault of ours must not let the command through
        reason = f"{FAILED} ({type(error).__name__}). Write it in a simpler way."
        return Effects(read_only=False, irreversible=run.irreversible or reason, culprit=run.culprit)
    return Effects(
        read_only=run.read_only,
        reads=_resolved(run.reads),
        writes=_resolved(run.writes),
        deletes=_resolved(run.deletes),
        cwds=tuple(run.last_cwds),
        irreversible=run.irreversible,
        culprit=run.culprit,
        excused=run.excused,
    )


def _resolved(paths: Words) -> tuple[str, ...]:
    return tuple(dict.fromkeys(shown(path) for path in paths if UNKNOWN not in path))
