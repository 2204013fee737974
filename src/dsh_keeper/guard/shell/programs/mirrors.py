"""Programs that make one tree equal to another, and so delete whatever the source lacks."""

from __future__ import annotations

import re

from dsh_keeper.guard.shell.run import Call, Program, Run
from dsh_keeper.guard.shell.words import Options, Words, leaf

_REMOTE = re.compile(r"[\w.@\ue000-]{2,}:")


def _clear(run: Run, folder: str) -> None:
    if _REMOTE.match(folder):
        run.stop(f"It recursively deletes files in {folder}, outside the workspace.")
    else:
        run.delete(f"{folder.rstrip('/')}/*", recursive=True)


def _rsync(run: Run, call: Call) -> None:
    options = Options(call.args, "e f rsh exclude include filter exclude-from files-from chmod chown backup-dir")
    if options.has("n", "dry-run", "list-only") or len(options.operands) < 2:
        return
    *sources, target = options.operands
    run.read_only = False
    if not _REMOTE.match(target):
        run.write(target, replaces=False)
    for source in sources:
        if options.starts("delete") or options.has("del"):
            # Without a final slash the source becomes a folder of its own in the target.
            _clear(run, target if source.endswith(("/", "/.")) or source == "." else f"{target}/{leaf(source)}")
        if options.has("remove-source-files"):
            run.move(source, target)


def _robocopy(run: Run, call: Call) -> None:
    switches = {arg.lower().replace("//", "/") for arg in call.args[2:]}
    if len(call.args) < 2 or "/l" in switches:
        return
    source, target = call.args[:2]
    run.write(target, replaces=False)
    if switches & {"/mir", "/purge"}:
        _clear(run, target)
    if switches & {"/move", "/mov"}:
        run.move(source, target)


def _cloud(run: Run, call: Call) -> None:
    options = Options(call.args, "profile region exclude include config")
    words: Words = [word for word in options.operands if word not in ("s3", "storage")]
    run.read_only &= words[:1] == ["ls"]
    if len(words) < 2 or options.has("dryrun", "dry-run", "n"):
        return
    recursive = options.has("r", "R", "recursive", "force")
    if call.name == "rclone":
        deletes = words[0] in ("purge", "delete", "sync")
    else:
        mirrors = words[0] in ("sync", "rsync") and (options.has("d") or options.starts("delete"))
        deletes = mirrors or (words[0] in ("rm", "rb") and recursive)
    if deletes:
        _clear(run, words[-1])


PROGRAMS: dict[str, Program] = {"rsync": _rsync, "robocopy": _robocopy, "rclone aws gsutil gcloud": _cloud}
