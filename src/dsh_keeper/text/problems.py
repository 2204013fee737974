"""A report's problems."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from dsh_keeper.reports import Problem

_LABELS = {"note": "note", "skip": "skipped", "error": "error"}


def render(problems: Iterable[Problem], limit: int) -> Iterator[str]:
    ordered = sorted(problems, key=lambda problem: problem.severity == "note")
    for problem in ordered[:limit]:
        yield f"{_LABELS[problem.severity]}: {problem.message} [{problem.code}]"
    if len(ordered) > limit:
        yield f"and {len(ordered) - limit} more, which --json lists"
