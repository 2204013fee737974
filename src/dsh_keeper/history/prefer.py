"""Choosing which branch of a conversation is the visible one."""

from __future__ import annotations

from dsh_keeper.history import sightings
from dsh_keeper.history.context import Context
from dsh_keeper.reports import Report, UsageError
from dsh_keeper.vault.records import Preference, now
from dsh_keeper.vault.writer import record


class PreferReport(Report):
    session_id: str
    branch: str
    device: str


def prefer(ctx: Context, session: str, branch_name: str) -> PreferReport:
    history = ctx.history(write=True)
    conversation = history.find(session)
    branch = conversation.branch(branch_name)
    if branch.kind not in ("visible", "archived") or branch.stream != conversation.streams[0]:
        advice = "Read it with `keeper extract --branch`, or open it with `keeper restore --forks`."
        raise UsageError("CANNOT_PREFER", f"That branch is damaged, incomplete or in an older log format. {advice}")
    earlier = tuple(sorted({choice.id for choice in conversation.preferences}))
    record(history.vault, ctx.device.id, Preference(ctx.device.id, now(), conversation.key, branch.id, earlier))
    sightings.remember(ctx.keeper_dir, history.vault)
    return PreferReport(conversation.id, branch.id, history.device_name(branch.device), problems=ctx.notes)
