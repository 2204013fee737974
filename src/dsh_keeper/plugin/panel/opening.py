"""In the worker: making a branch of the vault a conversation of this home."""

from __future__ import annotations

import os

from dsh_keeper.history import forking, mapping
from dsh_keeper.history.branches import Branch
from dsh_keeper.history.conversations import Conversation
from dsh_keeper.history.local import LocalHome
from dsh_keeper.history.planning import Planner
from dsh_keeper.history.restore import Options, restore
from dsh_keeper.plugin.bench import Bench
from dsh_keeper.plugin.panel.history import Opened
from dsh_keeper.reports import KeeperError

# These say that the home's own copy stays as it is, which is no obstacle once the branch is here.
_LEFT_AS_IT_IS = ("DIVERGED", "DUPLICATE_ID", "LOCAL_AHEAD", "WOULD_HIDE_LOCAL_WORK")


def open_here(bench: Bench, name: str, branch: str, folder: str) -> Opened:
    """Where the home shows another branch, this one becomes a fork beside it."""
    ctx = bench.context
    history = ctx.history()
    conversation = history.find(name)
    wanted = conversation.branch(branch) if branch else conversation.branches[0]
    planner = Planner(ctx, history, Options(), [])
    present = (log.cwd for log in planner.local.logs(conversation.id) if log.key == conversation.key)
    cwd, maps = next(present, None) or planner.folder_for(conversation), []
    if cwd and not _is_folder(cwd):
        if not folder:
            return Opened(missing_folder=cwd)
        maps.append((cwd, _chosen(folder)))
    report = restore(ctx, Options(sessions=[name], maps=maps, forks=True, branch=wanted.id))
    session = _showing(LocalHome(ctx, history), conversation, wanted)
    for problem in report.problems:
        is_harmless = problem.code in _LEFT_AS_IT_IS or problem.code.startswith("ATTACHMENT_")
        if problem.session_id == conversation.id and problem.severity != "note" and not (session and is_harmless):
            raise KeeperError(problem.code, problem.message)
    if not session:
        raise KeeperError("NOT_OPENED", f"This branch cannot be opened here. `keeper restore {name} --forks` says why.")
    return Opened(session, has_arrived=any((report.created, report.fast_forwarded, report.relocated, report.forks)))


def typed_path(text: str) -> str:
    """Windows copies paths in quotes."""
    return os.path.expanduser(text.strip().strip('"'))


def _chosen(text: str) -> str:
    folder = typed_path(text)
    if not _is_folder(folder):
        raise KeeperError("NO_SUCH_FOLDER", "There is no such folder on this machine. Give the full path of one.")
    return os.path.normpath(folder)


def _is_folder(path: str) -> bool:
    return mapping.is_usable_here(path) and os.path.isdir(path)


def _showing(local: LocalHome, conversation: Conversation, branch: Branch) -> str | None:
    """The id under which this home has the branch."""
    for log in local.logs(conversation.id):
        followed = local.followed(log, conversation)[0] if log.key == conversation.key else None
        if followed and followed.id == branch.id:
            return conversation.id
    return next((log.key[0] for _, log, _ in forking.existing_forks(local, [branch]) if log and log.key), None)
