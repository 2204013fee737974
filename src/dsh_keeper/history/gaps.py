"""What a copy lacks, as far as its listing and records show. No content is read."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path

from dsh_keeper.history import sightings
from dsh_keeper.reports import Problem, Severity
from dsh_keeper.vault.pack import file_name
from dsh_keeper.vault.vault import Vault

ADVICE = "If a cloud folder is still delivering, wait; else run `keeper repair`."


def gaps(keeper_dir: Path | None, vault: Vault) -> Iterator[Problem]:
    """With a `keeper_dir`, the copy is also held to what this machine has seen in it before."""
    missing, unreadable = vault.missing, vault.unreadable
    cut_short = {pack_id for pack_id, file in vault.packs.items() if not file.is_complete}
    seen = sightings.last_seen(keeper_dir, vault) if keeper_dir else {}
    vanished = seen.keys() - vault.files.keys() - vault.replaced - vault.catalogue.written_off - missing
    for code, fact, pack_ids in (
        ("PACK_MISSING", "is missing", missing),
        ("ROLLED_BACK", "was in this copy before and is gone", vanished),
        ("PACK_UNREADABLE", "cannot be read: it is damaged, unfinished, or another pack's file", unreadable),
        ("PACK_TRUNCATED", "is cut short", cut_short),
    ):
        for pack_id in sorted(pack_ids):
            known = vault.packs.get(pack_id)
            sessions = sightings.sessions_in(known.pack) if known else seen.get(pack_id, [])
            yield from about_pack(code, f"Pack {file_name(pack_id)} {fact}.", sessions, ADVICE)


def about_pack(
    code: str, fact: str, sessions: list[str], advice: str, severity: Severity = "error"
) -> Iterator[Problem]:
    """One problem for each conversation that is affected, or one for the pack if none is known to be."""
    for session in sessions:
        yield Problem(code, f"{fact} That affects {session}. {advice}", severity, session)
    if not sessions:
        yield Problem(code, f"{fact} {advice}", severity)
