"""Two vaults into a new one: an init and two imports."""

from __future__ import annotations

from pathlib import Path

from dsh_keeper.history import access
from dsh_keeper.history.context import Context
from dsh_keeper.history.conversations import History
from dsh_keeper.history.exchange import refuse_overlap
from dsh_keeper.history.importing import find_source, refuse_if_diverged
from dsh_keeper.history.init import init
from dsh_keeper.history.reseal import reseal
from dsh_keeper.history.standing import standing
from dsh_keeper.history.totals import Totals
from dsh_keeper.history.transfer import transfer
from dsh_keeper.history.upkeep import tidy
from dsh_keeper.history.verify import verify_copy
from dsh_keeper.reports import KeeperError, Report


class MergeReport(Report):
    out: str
    dry_run: bool
    sessions: int
    diverged: list[str]
    bytes_saved: int = 0
    totals: Totals | None = None


def merge(
    ctx: Context,
    sources: list[tuple[str, Path | None, str]],
    *,
    dry_run: bool = False,
    refuse_divergence: bool = False,
    device_name: str | None = None,
) -> MergeReport:
    """The context's store and key file are the new vault's. A source is a location, its key file and that option."""
    if access.holds_vault(ctx.store):
        raise KeeperError("VAULT_EXISTS", f"{ctx.store.location} already holds a vault. Choose a new folder for --out.")
    report, histories = MergeReport(ctx.store.location, dry_run, 0, []), []
    for location, key_file, option in sources:
        store = find_source(location)
        refuse_overlap(ctx, store)
        opened = access.open_other(ctx, store, key_file, option)
        report.problems += (*opened.problems, *verify_copy(ctx, opened.vault, remembered=False).problems)
        histories.append(History(opened.vault))
    first, second = sorted(histories, key=_age)  # so that the order of the arguments makes no difference
    report.sessions = len({conversation.key for history in histories for conversation in history})
    report.diverged = [conversation.id for conversation in second if standing(conversation, first) == "diverged"]
    if refuse_divergence:
        refuse_if_diverged(report.diverged)
    if dry_run:
        report.bytes_saved = reseal(second, first, None, [], lambda _: None).shared_bytes
        return report
    report.include(init(ctx, device_name=device_name))
    vault = ctx.vault(write=True)
    for history in (first, second):
        report.bytes_saved += transfer(
            ctx, history.vault, vault, report.problems, "Merging", read_back=False
        ).shared_bytes
    tidy(ctx, vault, report)
    report.totals = report.include(verify_copy(ctx, vault.reopened())).totals
    report.sessions = report.totals.sessions
    return report


def _age(history: History) -> list[tuple[int, bytes]]:
    return sorted((record.time, record.id) for conversation in history for record in conversation.records)
