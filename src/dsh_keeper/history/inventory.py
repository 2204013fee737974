"""The conversations in the vault, and how each stands on this machine."""

from __future__ import annotations

from collections.abc import Iterator
from datetime import datetime

from dsh_keeper.history.branches import Branch, Kind
from dsh_keeper.history.context import Context
from dsh_keeper.history.conversations import Conversation, History, likeliest_parent
from dsh_keeper.history.digests import Scan, counts_as_secret
from dsh_keeper.history.local import LocalHome, State
from dsh_keeper.history.masking import Masking
from dsh_keeper.history.preflight import Preflight
from dsh_keeper.history.selection import Filters, last_activity, select
from dsh_keeper.reports import Data, Report
from dsh_keeper.vault.records import Key
from dsh_keeper.wording import moment


class OtherBranch(Data):
    id: str
    kind: Kind
    device: str
    bytes: int
    last_activity: datetime


class Item(Data):
    session_id: str
    title: str
    project: str | None
    device: str  # where it began
    device_id: str
    imported: bool  # that is another device
    parent: str | None  # of a subagent
    depth: int  # how many listed conversations it is under
    branch: str | None  # the visible one, if the vault has its beginning
    bytes: int
    created_at: datetime
    last_activity: datetime
    local_state: State
    archived: list[OtherBranch]
    secrets: list[str]  # the rules that matched
    opens: bool | None  # in this home's DSH; None if that is not known
    obstacle: str  # why it does not, or may not


class InventoryReport(Report):
    """By device, this one first, then newest first. Subagents follow their parent."""

    sessions: list[Item]
    total: int  # before the filters


def inventory(
    ctx: Context,
    filters: Filters = Filters(),  # noqa: B008
    *,
    host_version: str | None = None,
    show_secrets: bool = False,
) -> InventoryReport:
    history, own = ctx.history(), ctx.device.known_id
    local = LocalHome(ctx, history)
    preflight = Preflight(ctx, local, host_version)
    chosen = select(history, filters)
    # What was captured without a digest has to be decoded for its title, and is scanned in the same pass.
    lacking = (one for one in chosen if not all(segment.digest for segment in one.segments))
    scan = Scan(ctx.settings.secret_scan, ctx.settings.secret_scan_entropy)
    history.digests.prepare((branch.lineage for one in lacking for branch in one.branches), scan)
    chosen.sort(key=lambda one: (one.owner != own, history.device_name(one.owner), one.owner, -last_activity(one)))
    items, masking = [], Masking(ctx, show_secrets=show_secrets)
    for conversation, depth in _nested(history, chosen):
        visible, origin = conversation.visible, conversation.origin
        verdict = preflight.verdict(conversation, visible)
        item = Item(
            session_id=conversation.id,
            title=masking.title(conversation),
            project=conversation.folder_on(own),
            device=history.device_name(conversation.owner),
            device_id=conversation.owner,
            imported=conversation.owner != own,
            parent=origin.parent_session if origin.is_subagent else None,
            depth=depth,
            branch=visible.id if visible else None,
            bytes=_size(conversation, conversation.branches[0]),
            created_at=moment(conversation.key[1]),
            last_activity=moment(last_activity(conversation)),
            local_state=local.state(conversation),
            archived=[_other(conversation, branch) for branch in conversation.archived],
            secrets=_rules(ctx, conversation),
            opens=verdict.opens,
            obstacle=verdict.reason,
        )
        items.append(item)
    return InventoryReport(items, sum(1 for _ in history), problems=ctx.notes)


def _nested(history: History, chosen: list[Conversation]) -> Iterator[tuple[Conversation, int]]:
    """A subagent whose parent is not among the chosen stands by itself."""
    namesakes: dict[str | None, list[Conversation]] = {}
    for conversation in history:
        namesakes.setdefault(conversation.id, []).append(conversation)
    listed = {conversation.key for conversation in chosen}
    children: dict[Key | None, list[Conversation]] = {None: []}
    for one in chosen:
        parents = namesakes.get(one.origin.parent_session) if one.origin.is_subagent else None
        parent = likeliest_parent(one, parents).key if parents else None
        is_under = parent is not None and parent in listed and parent[1] < one.key[1]  # the order rules out loops
        children.setdefault(parent if is_under else None, []).append(one)
    waiting = [(one, 0) for one in reversed(children[None])]
    while waiting:
        conversation, depth = waiting.pop()
        yield conversation, depth
        waiting.extend((child, depth + 1) for child in reversed(children.get(conversation.key, ())))


def _other(conversation: Conversation, branch: Branch) -> OtherBranch:
    history = conversation.history
    time = moment(history.digests.summary(branch.lineage).last_time or conversation.key[1])
    return OtherBranch(branch.id, branch.kind, history.device_name(branch.device), _size(conversation, branch), time)


def _size(conversation: Conversation, branch: Branch) -> int:
    return len((conversation.header(branch.stream) or conversation.origin).frame) + len(branch.lineage)


def _rules(ctx: Context, conversation: Conversation) -> list[str]:
    findings = (finding for branch in conversation.branches for finding in conversation.summary_of(branch).findings)
    return sorted({finding.rule for finding in findings if counts_as_secret(finding, ctx.settings)})
