"""What one vault would bring to another, conversation by conversation."""

from __future__ import annotations

from typing import Literal

from dsh_keeper.dsh import layout
from dsh_keeper.history.branches import Branch
from dsh_keeper.history.compare import part
from dsh_keeper.history.conversations import Conversation, History
from dsh_keeper.history.generations import was_carried_over
from dsh_keeper.vault.vault import DamageError

Standing = Literal["stored", "ahead", "diverged", "new", "forgotten"]
_WEIGHT = ("stored", "ahead", "diverged")


def standing(conversation: Conversation, target: History) -> Standing:
    if conversation.key in target.vault.catalogue.forgets:
        return "forgotten"
    ours = target.get(conversation.key)
    if ours is None:
        return "new"
    real = (branch for branch in conversation.branches if branch.kind in ("visible", "archived"))
    return max((_of_branch(branch, ours) for branch in real), key=_WEIGHT.index, default="stored")


def _of_branch(branch: Branch, ours: Conversation) -> Standing:
    same_stream = [one for one in ours.branches_of(branch.stream) if one.kind in ("visible", "archived")]
    if branch.stream not in ours.streams:
        if layout.generation(branch.stream) > layout.generation(ours.streams[0]):
            follows = ours.visible is None or was_carried_over(ours.history, ours.visible, [branch])
            return "ahead" if follows else "diverged"
        return "stored" if was_carried_over(ours.history, branch, ours.branches) else "diverged"
    try:
        partings = [part(branch.lineage, one.lineage, layout.is_compressed(branch.stream)) for one in same_stream]
    except DamageError:
        return "diverged"
    if any(parting.ours.is_idle for parting in partings):
        return "stored"
    return "ahead" if not partings or any(parting.theirs.is_idle for parting in partings) else "diverged"
