"""The report of `inventory`."""

from __future__ import annotations

from collections.abc import Iterator

from dsh_keeper.history.inventory import InventoryReport, Item
from dsh_keeper.wording import count, one_line, short_time, size

_MAX_ID_CHARS = 44  # `session-` and a UUID
_MAX_DEPTH = 4


def render(report: InventoryReport) -> Iterator[str]:
    """The title and the project come last, since no column can follow text whose width on a terminal varies."""
    items = report.sessions
    width = min(max((len(_name(item)) for item in items), default=0), _MAX_ID_CHARS)
    device = None
    for item in items:
        if not item.depth and item.device_id != device:
            gap, device = "\n" * (device is not None), item.device_id
            yield f"{gap}{one_line(item.device)} ({device[:8]}, {'imported' if item.imported else 'this device'})"
            yield _row("SESSION", width, "LAST ACTIVITY", "SIZE", "HERE", "OPENS", "TITLE AND PROJECT")
        opens = {True: "yes", False: "no", None: "?"}[item.opens]
        about = (
            f"{one_line(item.title, 60) or '(no title)'}  {f'[{one_line(item.project, 200)}]' if item.project else ''}"
        )
        yield _row(_name(item), width, short_time(item.last_activity), size(item.bytes), item.local_state, opens, about)
        yield from (f"      {remark}" for remark in _remarks(item))
    listed = count(len(items), "conversation") + (f" of {report.total:,}" if len(items) < report.total else "")
    yield f"\n{listed}." if items else f"{listed}."
    if any(item.opens is None for item in items):
        yield "?: keeper does not know this home's DSH for certain. Install the plugin, or give --host-version."


def _name(item: Item) -> str:
    indent = "  " * (min(item.depth, _MAX_DEPTH) - 1) + "└ " if item.depth else ""
    return indent + one_line(item.session_id, 200)


def _row(name: str, width: int, when: str, amount: str, state: str, opens: str, about: str) -> str:
    return f"  {name:<{max(width, 7)}}  {when:<16}  {amount:>10}  {state:<9}  {opens:<5}  {about}".rstrip()


def _remarks(item: Item) -> Iterator[str]:
    if item.parent and not item.depth:
        yield f"a subagent of {one_line(item.parent, 200)}"
    for branch in item.archived:
        facts = f"{one_line(branch.device)}, {short_time(branch.last_activity)}, {size(branch.bytes)}"
        yield f"{branch.kind} branch {branch.id}: {facts}"
    if item.secrets:
        yield f"holds secrets: {', '.join(item.secrets)}"
    if item.obstacle:
        yield f"{'does not' if item.opens is False else 'may not'} open: {one_line(item.obstacle, 400)}"
