"""Commands that delete through a tool of their own: keeper's, and GitHub's."""

from __future__ import annotations

from dsh_keeper.guard.shell.run import Call, Program, Run
from dsh_keeper.guard.shell.words import Options, names

_KEEPER_LOOKS = names("status verify inventory search secrets paths guard help")


def _keeper(run: Run, call: Call) -> None:
    options = Options(call.args, "store home key-file")
    command, action, *_ = [*options.operands, "", ""]
    if options.has("dry-run"):
        return
    run.read_only &= not command or command in _KEEPER_LOOKS or action in ("list", "get")
    if command == "forget" and not options.has("undo", "list"):
        run.stop("It removes a conversation from the vault and its copies.")
    elif command == "gc" and options.has("yes"):
        run.stop("It deletes packs of the vault without the grace period.")
    elif command == "key" and action in ("remove", "rotate", "change"):
        run.stop("It retires a key of the vault.")


def _github(run: Run, call: Call) -> None:
    options = Options(call.args, "X R method repo")
    words = options.operands
    run.read_only &= "".join(words[1:2]) in ("list", "view", "status", "diff", "checks")
    deletes = "DELETE" in options.values("X", "method") and any(
        "/git/refs/" in word or (word.strip("/").startswith("repos/") and word.strip("/").count("/") == 2)
        for word in words
    )
    if deletes or words[:2] == ["repo", "delete"] or (words[:2] == ["repo", "sync"] and options.has("force")):
        run.stop("It deletes or overwrites history in a remote repository.")


PROGRAMS: dict[str, Program] = {"keeper dsh-keeper": _keeper, "gh glab": _github}
