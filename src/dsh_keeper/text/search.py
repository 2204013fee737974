"""The report of `search`."""

from __future__ import annotations

from collections.abc import Callable, Iterator

from dsh_keeper.history.search import Hit, SearchReport
from dsh_keeper.wording import count, inert, one_line, short_time


def render(report: SearchReport, emphasise: Callable[[str], str] = "«{}»".format) -> Iterator[str]:
    """Only `emphasise` can put control characters into a line."""
    groups: dict[object, list[Hit]] = {}
    for hit in report.hits:
        groups.setdefault((hit.session_id, hit.title, hit.device, hit.branch), []).append(hit)
    for hits in groups.values():
        first = hits[0]
        branch = f" --branch {first.branch}" if first.branch else ""
        place = ", ".join(filter(None, (first.session_id + branch, first.device, first.project)))
        yield inert(f"{one_line(first.title) or '(no title)'}  ({one_line(place, 400)})")
        for hit in hits:
            context = inert(hit.before) + emphasise(inert(hit.match)) + inert(hit.after)
            yield f"  {short_time(hit.time)}  {hit.kind:<9}  {context}"
        yield ""
    if report.more:
        yield f"The newest {count(len(report.hits), 'match', 'matches')}. `keeper search --limit 0` shows all."
    elif report.hits:
        holders = len({hit.session_id for hit in report.hits})
        yield f"{count(len(report.hits), 'match', 'matches')} in {count(holders, 'conversation')}."
    else:
        yield f"No match in {count(report.conversations, 'conversation')}."
