"""The report of `secrets`."""

from __future__ import annotations

from collections.abc import Iterator

from dsh_keeper.history.secrets import SecretsReport
from dsh_keeper.wording import count, one_line, short_time


def render(report: SecretsReport) -> Iterator[str]:
    for secret in report.secrets:
        yield f"{secret.rule}  {secret.hint}" if len(secret.hint) > 1 else secret.rule
        for place in secret.places:
            branch = f", branch {place.branch}" if place.branch else ""
            when = short_time(place.last_activity)
            yield f"  {one_line(place.session_id, 200)}{branch}, line {place.line}  {when}  {one_line(place.title, 60)}"
    for session, rules in report.quarantined.items():
        yield f"Not in the vault: {session} is quarantined for {', '.join(rules)}."
    if report.secrets:
        holders = len({place.session_id for secret in report.secrets for place in secret.places})
        yield f"\n{count(len(report.secrets), 'secret')} in {count(holders, 'conversation')}. Rotate the live ones."
        yield "`keeper extract SESSION` shows each one in its place, masked."
    else:
        yield f"No secrets found in the vault's {count(report.conversations, 'conversation')}."
