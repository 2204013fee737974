"""The one operation behind export, import, merge and sync: give a vault what another has and it lacks."""

from __future__ import annotations

from dsh_keeper.history.context import Context
from dsh_keeper.history.conversations import History
from dsh_keeper.history.gaps import about_pack
from dsh_keeper.history.reseal import reseal
from dsh_keeper.history.sightings import sessions_in
from dsh_keeper.reports import Data, Problem
from dsh_keeper.vault import copying, lifecycle
from dsh_keeper.vault.pack import file_name
from dsh_keeper.vault.vault import Vault
from dsh_keeper.vault.writer import Writer


class Transferred(Data):
    files: int = 0
    bytes: int = 0
    shared_bytes: int = 0

    def add(self, other: Transferred) -> None:
        self.files += other.files
        self.bytes += other.bytes
        self.shared_bytes += other.shared_bytes


def transfer(
    ctx: Context, source: Vault, target: Vault, problems: list[Problem], label: str, *, read_back: bool = True
) -> Transferred:
    """The source is only read. `read_back` may be off if the caller verifies the whole target afterwards."""
    if source.id != target.id:
        return _reseal(ctx, source, target, problems, label, read_back)
    files = copying.lacking(source, target)
    lifecycle.send_slots_ahead(source, target)
    with ctx.progress(label, sum(file.pack.size for file in files)) as advance:
        copied = copying.copy_packs(source, target, files, advance, read_back=read_back)
    advice = "A cloud folder may still be delivering it; else run `keeper repair` on that copy."
    for file in copied.unsound:
        fact = f"Pack {file.entry.name} in {source.store.location} is unfinished or damaged, and was not copied."
        if file.is_complete:
            problems += about_pack("PACK_DAMAGED", fact, sessions_in(file.pack), advice)
        else:
            problems += about_pack("PACK_TRUNCATED", fact, sessions_in(file.pack), advice, "skip")
    for pack_id in sorted(source.unreadable - target.packs.keys() - target.replaced):
        message = f"Pack {file_name(pack_id)} in {source.store.location} cannot be read, and was not copied. {advice}"
        problems.append(Problem("PACK_UNREADABLE", message))
    return Transferred(copied.files, copied.bytes)


def salvage(ctx: Context, source: Vault, target: Vault) -> Transferred:
    """From a damaged copy, whose packs cannot be copied whole, take each piece that is intact."""
    return _reseal(ctx, source, target, [], "Salvaging", read_back=True)


def _reseal(
    ctx: Context, source: Vault, target: Vault, problems: list[Problem], label: str, read_back: bool
) -> Transferred:
    # Whoever stole a rotated key can still write to the old vault, but must not erase anything through it.
    predecessor = target.catalogue.predecessors.get(source.id)
    is_trusted = source.store.location == ctx.store.location or not (predecessor and predecessor.revoked)
    total = sum(file.pack.size for file in source.packs.values())
    with ctx.progress(label, total) as advance, Writer(target, ctx.device.id) as writer:
        done = reseal(History(source), History(target), writer, problems, advance, with_forgets=is_trusted)
    for pack in writer.written if read_back else ():
        file = target.packs[pack.id]
        if not pack.check(target.reader(file.entry), pack.size)[0]:
            message = f"Pack {pack.name} does not read back from {target.store.location}. Check that disk."
            problems.append(Problem("PACK_DAMAGED", message, "error"))
    return Transferred(len(writer.written), done.sealed_bytes, done.shared_bytes)
