"""What is wrong around the logs: the backup, the plugin, and sound logs that this host or system cannot use."""

from __future__ import annotations

import os
import time
from collections.abc import Iterator
from contextlib import suppress
from functools import cache, partial

from dsh_keeper.dsh import events, frames, layout
from dsh_keeper.dsh.frames import FileSource
from dsh_keeper.history import mapping, plugin_health
from dsh_keeper.history.context import Context
from dsh_keeper.history.conversations import History
from dsh_keeper.history.doctor.cases import Case
from dsh_keeper.history.doctor.examine import Specimen
from dsh_keeper.history.local import LocalHome
from dsh_keeper.history.preflight import Preflight
from dsh_keeper.history.status import StatusReport, status
from dsh_keeper.reports import Problem
from dsh_keeper.wording import count, local_time

_REQUIRED_KEYS = {"type", "version", "id", "createdAt", "isSeeded", "delegationDepth"}
_OPTIONAL_KEYS = {"cwd", "parentSession", "origin", "agentPreset"}
_PLUGIN_DELAY_SECONDS = 600  # a working plugin may take this long over a change before the backup counts as stale


def backup_problems(ctx: Context, cases: list[Case], unopened: Problem | None) -> Iterator[Problem]:
    """`unopened` says why there is no vault to look at."""
    if unopened:
        yield unopened
        yield from ctx.notes
        yield from plugin_health.health(ctx.keeper_dir, ctx.home).problems
        return
    report = status(ctx)
    yield from report.problems
    if stale := _stale(report, cases):
        message = f"The vault lacks the latest turns of {count(len(stale), 'conversation')}"
        last = f"Its last capture: {local_time(report.last_capture)}"
        yield Problem("BACKUP_STALE", f"{message}. {last}. Run `keeper snapshot`.", "note")
    local = LocalHome(ctx, history := ctx.history())
    faulty = {case.session_id for case in cases if case.findings}
    if behind := [one.id for one in history if one.id not in faulty and local.state(one) == "behind"]:
        more = f" and {count(len(behind) - 1, 'other conversation')}" * (len(behind) > 1)
        yield Problem("HOME_BEHIND", f"The vault has later turns of {behind[0]}{more}. Run `keeper restore`.", "note")
    for session in report.unprotected.quarantined:
        message = f"{session} is held back from the vault. Rotate its secret, then run `keeper snapshot --force`."
        yield Problem("QUARANTINED", message, "note", session)
    if report.totals.sessions and not cases:
        message = f"{ctx.home} has no conversations, and the vault has {report.totals.sessions:,}."
        yield Problem("HOME_EMPTY", f"{message} `keeper restore` brings them back.", "note")
    if report.totals.sessions and report.unprotected.only_on_this_machine:
        message = "The vault has no copy elsewhere. Run `keeper sync REMOTE` or `keeper export --to DIR`."
        yield Problem("NO_COPY", message, "note")
    if not report.has_recovery:
        message = "Only this machine's stored key opens the vault. Set a passphrase with `keeper key add`."
        yield Problem("NO_RECOVERY", message, "note")


def host_problems(ctx: Context, history: History, cases: list[Case]) -> Iterator[Problem]:
    preflight, is_folder = Preflight(ctx, LocalHome(ctx, history)), cache(os.path.isdir)
    missing: dict[str, int] = {}
    for case in cases:
        one, session = case.current, case.session_id
        if case.findings or not one.header:
            continue
        cwd = one.header.cwd
        if cwd and not mapping.is_usable_here(cwd):
            advice = f"Run `keeper snapshot`, then `keeper restore {mapping.suggestion(cwd)}`"
            message = f"{session} does not open: its folder {cwd} is another system's. {advice}."
            yield Problem("NEEDS_MAP", message, "error", session)
            continue
        if odd := _odd_header_keys(one.header.fields):
            message = f"{session} may not be listed: DSH 0.2.1 rejects a header that adds or lacks {', '.join(odd)}."
            yield Problem("ODD_HEADER", f"{message} Undo the edit to {one.path}, or update DSH.", "note", session)
        verdict = preflight.verdict_on(one.version, one.summary.types, partial(_events, one))
        if verdict.reason:
            is_known = verdict.opens is False
            message = f"{session} {'does' if is_known else 'may'} not open: {verdict.reason}."
            yield Problem(verdict.code, message, "error" if is_known else "note", session)
        if cwd and not is_folder(cwd) and "working-directory/change" not in one.summary.types:
            missing[cwd] = missing.get(cwd, 0) + 1
    if missing:
        cwd = max(missing, key=missing.__getitem__)
        more = f", like {count(len(missing) - 1, 'other project folder')}" * (len(missing) > 1)
        advice = f"create it, or run `keeper restore {mapping.suggestion(cwd)}`"
        yield Problem("FOLDER_MISSING", f"{cwd} does not exist{more}. To continue its conversations, {advice}.", "note")


def _odd_header_keys(fields: dict[str, object]) -> list[str]:
    """Only a doubt, since a later host may add keys without changing the format."""
    return sorted((fields.keys() - _OPTIONAL_KEYS) ^ _REQUIRED_KEYS)[:5] if fields["version"] == 4 else []


def _stale(report: StatusReport, cases: list[Case]) -> set[str]:
    unprotected = report.unprotected
    is_watched = report.plugin.hooks == "attached" and not report.plugin.problems
    since = (time.time() - _PLUGIN_DELAY_SECONDS) * 1e9
    pending = {case.session_id for case in cases if case.findings or (is_watched and case.current.stamp[1] > since)}
    return set(unprotected.uncaptured) - unprotected.quarantined.keys() - pending


def _events(one: Specimen) -> Iterator[events.Event]:
    compressed = layout.is_compressed(one.file.name)
    with suppress(OSError), FileSource(one.path) as source:
        yield from events.read((cut.data for cut in frames.cuts(source, 0, compressed)), compressed)
