"""Opening the branches that a home does not show, each as a conversation of its own."""

from __future__ import annotations

from collections.abc import Iterator

from dsh_keeper.dsh import forks, layout
from dsh_keeper.dsh.forks import FORK_PREFIX
from dsh_keeper.dsh.writer import checked_header
from dsh_keeper.history.branches import Branch
from dsh_keeper.history.compare import part
from dsh_keeper.history.conversations import Conversation
from dsh_keeper.history.local import LocalHome, LocalLog
from dsh_keeper.history.placing import Placement, Wanted
from dsh_keeper.history.planning import Planner
from dsh_keeper.wording import one_line


def hidden_branches(conversation: Conversation, shown: list[Branch]) -> list[Branch]:
    """A subagent has no place in the host's list, so its branches are read with `extract` instead."""
    if conversation.origin.is_subagent:
        return []
    real = (branch for branch in conversation.branches if branch.kind in ("visible", "archived"))
    return [branch for branch in real if not any(branch.lineage is one.lineage for one in shown)]


def existing_forks(local: LocalHome, branches: list[Branch]) -> Iterator[tuple[Branch, LocalLog | None, bool]]:
    """Each branch with its fork in this home, if any, and whether that is untouched and behind.

    A later fork further up can change which name a branch goes by, so its other names are tried too.
    """
    taken: set[str] = set()
    for branch in branches:
        found: tuple[LocalLog | None, bool] = None, False
        for name in (branch.id, *(name for name in branch.names if name != branch.id)):
            log = next((log for log in local.logs(FORK_PREFIX + name) if log.file.name == branch.stream), None)
            if log and log.key and name not in taken:
                state = local.relation(log, branch.lineage).state
                if name == branch.id or state != "different":
                    found = log, state == "behind"
                    taken.add(name)
                    break
        yield branch, *found


def fork_placement(planner: Planner, conversation: Conversation, branch: Branch, log: LocalLog | None) -> Placement:
    """Every machine derives the same id and the same added bytes."""
    fork_id = log.key[0] if log and log.key else FORK_PREFIX + branch.id
    beside = [one for one in planner.local.logs(conversation.id) if one.key == conversation.key]
    cwd = log.cwd if log else beside[0].cwd if beside else planner.folder_for(conversation)
    planner.admit(conversation, branch, cwd)
    summary = planner.history.digests.summary(branch.lineage)
    author = one_line(planner.history.device_name(branch.device), 24)
    # Masked before it is cut, since no rule would know half a secret.
    title = f"{one_line(summary.masked_title or conversation.id, 40)} (branch {branch.id[:4]} from {author})"
    original = checked_header(branch.stream, planner.header(conversation, branch.stream, cwd))
    next_seq, version = summary.next_seq or 0, layout.generation(branch.stream)
    header = forks.fork_header(original, version, fork_id, next_seq)
    closing = forks.closing_frame(version, original.compressed, next_seq, summary.last_time, title)
    wanted = Wanted(branch.stream, header.frame, branch.lineage, closing)
    return Placement("fast-forwarded" if log else "forked", fork_id, conversation, cwd, [wanted], [log] if log else [])


def parent_key(conversation: Conversation) -> tuple[str, int] | None:
    """Set if this conversation is a fork that keeper made."""
    parent = conversation.origin.parent_session
    return (parent, conversation.key[1]) if parent and conversation.id.startswith(FORK_PREFIX) else None


def is_copy_of(fork: Conversation, shown: list[Branch]) -> bool:
    """Whether another machine's fork holds nothing but a branch that this home shows anyway."""
    visible = fork.visible
    return visible is not None and any(
        fork.id.removeprefix(FORK_PREFIX) in branch.names
        and part(branch.lineage, visible.lineage, layout.is_compressed(branch.stream)).theirs.is_idle
        for branch in shown
    )
