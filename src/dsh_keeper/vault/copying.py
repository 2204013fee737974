"""Between two copies of one vault: copy the files that the target lacks, then prove the copy."""

from __future__ import annotations

import errno
from collections.abc import Callable
from graphlib import CycleError, TopologicalSorter
from typing import NamedTuple

from dsh_keeper.storage.disk import Turn
from dsh_keeper.threads import Relay, in_parallel
from dsh_keeper.vault.pack import reader_of, tolerant
from dsh_keeper.vault.records import Segment
from dsh_keeper.vault.vault import PackFile, Vault

_TRANSFERS = 3  # each holds a pack in memory, and then what is read back


class Copied(NamedTuple):
    files: int
    bytes: int
    unsound: list[PackFile]  # damaged or unfinished at the source, and so not copied


def lacking(source: Vault, target: Vault) -> list[PackFile]:
    def is_there(file: PackFile) -> bool:
        held = target.packs.get(file.pack.id)
        return held.entry.size == held.pack.size if held else file.pack.id in target.replaced

    return [file for file in source.packs.values() if not is_there(file)]


def copy_packs(
    source: Vault, target: Vault, files: list[PackFile], advance: Callable[[int], object], *, read_back: bool = True
) -> Copied:
    """Each pack is verified before it is written, so damage never spreads. An interrupted copy resumes by pack.

    Packs travel side by side but appear in order, so that at any moment the target has no gap.
    """
    files = _in_order(files)
    relay = Relay(len(files))

    def copy(number: int) -> bool | None:
        with relay.leg(number) as turn:
            return copy_one(files[number], turn)

    def copy_one(file: PackFile, turn: Turn) -> bool | None:
        pack, name = file.pack, target.path(file.pack.name)
        twins = (
            tolerant(source.reader(one))(0, min(one.size, pack.size)) for one in source.files.get(pack.id, [file.entry])
        )
        try:
            data = next((data for data in twins if pack.check(reader_of(data), len(data))[0]), None)
        except FileNotFoundError:
            return None  # compacted meanwhile: its replacement goes with the next copy
        if data is None:
            return False
        target.store.write(name, data, turn=turn)
        if read_back and target.store.read(name, 0, len(data)) != data:
            target.store.delete(name)
            raise OSError(errno.EIO, "What was written does not read back the same", target.store.location)
        return True

    copied, unsound = [], []
    try:
        for file, is_done in zip(files, in_parallel(copy, range(len(files)), _TRANSFERS), strict=True):
            advance(file.pack.size)
            if is_done:
                copied.append(file.pack)
            elif is_done is False:
                unsound.append(file)
    finally:
        target.adopt(copied)
    return Copied(len(copied), sum(pack.size for pack in copied), unsound)


def _in_order(files: list[PackFile]) -> list[PackFile]:
    """Each after the packs that it names or continues. Compaction can close a circle, which is cut anywhere."""
    if len(files) < 2:
        return files
    by_id = {file.pack.id: file for file in files}
    segments = {one: [r for r in file.pack.index.records if isinstance(r, Segment)] for one, file in by_id.items()}
    holders = {old: one for one, file in by_id.items() for old in (one, *file.pack.index.replaces)}
    holders.update((segment.id, one) for one, held in segments.items() for segment in held)
    needs: dict[bytes, set[bytes]] = {}
    for one, file in by_id.items():
        named = (*file.pack.index.after, *(segment.parent for segment in segments[one]))
        needs[one] = {holders[name] for name in named if name and name in holders} - {one}
    while True:
        try:
            return [by_id[one] for one in TopologicalSorter(needs).static_order()]
        except CycleError as error:
            earlier, later = error.args[1][:2]
            needs[later].remove(earlier)
