"""Which lineage of a stream is visible, and which others are real branches. The rules: docs/vault-format.md."""

from __future__ import annotations

from contextlib import suppress
from functools import cmp_to_key
from typing import TYPE_CHECKING, Literal, NamedTuple

from blake3 import blake3

from dsh_keeper.dsh import layout, tally
from dsh_keeper.dsh.tally import Fault
from dsh_keeper.history.compare import Parting, Tail, part
from dsh_keeper.vault.records import Ending, Key
from dsh_keeper.vault.tree import Lineage, Tree
from dsh_keeper.vault.vault import DamageError

if TYPE_CHECKING:
    from dsh_keeper.history.conversations import Conversation

Kind = Literal["visible", "archived", "damaged", "fragment"]
_UNFRAMED = Fault("BAD_FRAME", "it ends in bytes that are not frames")


class Branch(NamedTuple):
    """`names` come from each place where this branch parts from another, earliest first; `id` is one of them."""

    id: str
    names: tuple[str, ...]
    kind: Kind
    stream: str
    lineage: Lineage
    device: str  # the one that wrote its first turn of its own
    fault: Fault | None = None


def branch_name(key: Key, first_frame: bytes) -> str:
    return blake3(f"{key[0]}\0{key[1]}\0".encode() + first_frame).hexdigest(6)


def resolve(conversation: Conversation, stream: str, tree: Tree) -> list[Branch]:
    """The visible branch first, if there is one."""
    leaves = tree.leaves()
    if not leaves or (len(leaves) == 1 and not _was_fixed(conversation)):
        only = leaves[0] if leaves else tree.nothing()
        endings = [segment.ending for segment in only.segments]
        # One state, captured once: nothing to choose between, so nothing to decode.
        if not only.start and max(endings[:-1], default=0) < Ending.TIP and endings[-1:] in ([], [Ending.TIP]):
            name = branch_name(conversation.key, stream.encode())
            return [Branch(name, (name,), "visible", stream, only, conversation.owner)]
    return _Resolver(conversation, stream, tree).branches(leaves)


def _was_fixed(conversation: Conversation) -> bool:
    """Whether `doctor --fix` has kept a broken file of this session. What it put back may be a mere prefix."""
    return any(one.session == conversation.id for one in conversation.history.vault.catalogue.keepsakes.values())


class _Resolver:
    def __init__(self, conversation: Conversation, stream: str, tree: Tree) -> None:
        self.conversation, self.stream, self.tree = conversation, stream, tree
        self.history = conversation.history
        self.compressed = layout.is_compressed(stream)

    def branches(self, leaves: list[Lineage]) -> list[Branch]:
        sound, damaged, has_sound_state = self._sort_out([leaf for leaf in leaves if not leaf.start])
        if damaged and not has_sound_state and not _was_fixed(self.conversation):
            # Damaged since its first capture: give back what there was.
            sound, damaged = [framed(leaf) for leaf, _ in damaged], []
        found = self._name(self._real(sound) if sound else [])
        found += (self._aside("damaged", leaf, fault) for leaf, fault in damaged)
        found += (self._aside("fragment", leaf, None) for leaf in leaves if leaf.start and not self._is_in(leaf, sound))
        return found

    def _is_in(self, fragment: Lineage, whole: list[Lineage]) -> bool:
        """Whether a lost beginning has been captured again, with this fragment's bytes after it."""
        with suppress(DamageError):
            for lineage in whole:
                key = b"holds" + lineage.id + fragment.id
                if (holds := self.history.derived.get(key, bool)) is None:
                    self.history.derived.put(key, holds := fragment.shared_with(lineage) == len(fragment))
                if holds:
                    return True
        return False

    def _sort_out(self, leaves: list[Lineage]) -> tuple[list[Lineage], list[tuple[Lineage, Fault]], bool]:
        sound, damaged, has_sound_state = [], [], False
        for leaf in leaves:
            whole = framed(leaf)
            summary = self.history.digests.summary(whole)
            if summary.fault:
                damaged.append((leaf, summary.fault))
                whole = whole.prefix(self._valid_size(whole))
            elif leaf.segments[-1].ending == Ending.OPAQUE:
                damaged.append((leaf, _UNFRAMED))
            tips = (s.end == end <= whole.size for s, end in leaf.spans() if s.ending == Ending.TIP)
            has_sound_state = has_sound_state or not summary.fault or any(tips)
            sound.append(whole)
        return sound, damaged, has_sound_state

    def _valid_size(self, lineage: Lineage) -> int:
        key = b"valid" + lineage.id
        size: int | None = self.history.derived.get(key, int)
        if size is None:
            try:
                size = tally.valid_prefix(lineage.buffered(), layout.generation(self.stream), self.compressed)[0]
            except DamageError:
                return self.history.digests.summary(lineage).sound_bytes
            self.history.derived.put(key, size)
        return size

    def _real(self, lineages: list[Lineage]) -> list[Lineage]:
        """Drop each lineage that adds no more than an idle tail to another."""
        kept: list[Lineage] = []
        for lineage in sorted(lineages, key=len, reverse=True):
            for at, other in enumerate(kept):
                parting = self._part(lineage, other)
                if parting.ours.is_idle or parting.theirs.is_idle:
                    ours, theirs = ((not t.is_idle, len(x), t.first_frame) for t, x in _sides(parting, lineage, other))
                    kept[at] = lineage if ours > theirs else other
                    break
            else:
                kept.append(lineage)
        return kept

    def _name(self, real: list[Lineage]) -> list[Branch]:
        """Each branch takes the earliest of its names that no better one has taken."""
        ranked, taken, found = self._rank(real), set(), []
        for lineage in ranked:
            partings = (self._part(lineage, other) for other in ranked if other is not lineage)
            forks = sorted({(parting.shared, parting.ours.first_frame) for parting in partings})
            names = [branch_name(self.conversation.key, frame) for _, frame in forks or [(0, self.stream.encode())]]
            own = next((at for at, name in enumerate(names) if name not in taken), -1)
            taken.add(names[own])
            author = self._author(lineage, forks[own][0]) if forks else self.conversation.owner
            found.append(Branch(names[own], tuple(names), "archived", self.stream, lineage, author))
        chosen = self.conversation.preferred
        visible = next((b for b in found if b.id == chosen), None) or next(
            (b for b in found if chosen in b.names), None
        )
        found.sort(key=lambda branch: branch is not visible)
        return [branch._replace(kind="visible") if at == 0 else branch for at, branch in enumerate(found)]

    def _rank(self, lineages: list[Lineage]) -> list[Lineage]:
        """Best first. At the earliest fork each side is judged as a whole, then the forks within it."""
        if len(lineages) < 2:
            return lineages
        first, *others = lineages
        fork = min(self._part(first, other).shared for other in others)
        sides: list[list[Lineage]] = []
        for lineage in lineages:
            side = next((side for side in sides if self._part(lineage, side[0]).shared > fork), None)
            side.append(lineage) if side else sides.append([lineage])

        def order(ours: list[Lineage], theirs: list[Lineage]) -> int:
            parting = self._part(ours[0], theirs[0])
            mine, other = self._merit(ours, fork, parting.ours), self._merit(theirs, fork, parting.theirs)
            return -1 if mine < other else 1

        return [lineage for side in sorted(sides, key=cmp_to_key(order)) for lineage in self._rank(side)]

    def _merit(self, side: list[Lineage], fork: int, tail: Tail) -> tuple[bool, int, int, bytes]:
        segments = [lineage.segment_at(fork) for lineage in side]
        by_owner = any(self.conversation.owner in self.tree.authors(segment) for segment in segments)
        latest = max(self.history.digests.summary(lineage).last_time for lineage in side)
        # The time of capture settles a log that was edited without gaining an event.
        return not by_owner, -latest, min(segment.time for segment in segments), tail.first_frame

    def _author(self, lineage: Lineage, fork: int) -> str:
        authors = self.tree.authors(lineage.segment_at(fork))
        return self.conversation.owner if self.conversation.owner in authors else min(authors)

    def _aside(self, kind: Kind, lineage: Lineage, fault: Fault | None) -> Branch:
        name = branch_name(self.conversation.key, lineage.id)
        return Branch(name, (name,), kind, self.stream, lineage, lineage.segments[-1].device, fault)

    def _part(self, ours: Lineage, theirs: Lineage) -> Parting:
        if ours.id > theirs.id:
            return self._part(theirs, ours).swapped()
        key = b"part" + ours.id + theirs.id
        parting: Parting | None = self.history.derived.get(key, Parting)
        if parting is None:
            try:
                parting = part(ours, theirs, self.compressed)
            except DamageError:  # what cannot be compared is kept as a branch of its own
                shared = min(ours.shared_segments(theirs), len(ours) - 1, len(theirs) - 1)
                return Parting(shared, Tail(False, ours.id), Tail(False, theirs.id))
            self.history.derived.put(key, parting)
        return parting


def framed(lineage: Lineage) -> Lineage:
    """A lineage up to its last whole frame."""
    end = lineage.size
    for segment in reversed(lineage.segments):
        if segment.ending in (Ending.FRAME, Ending.TIP) or end < segment.end:
            return lineage if end == lineage.size else lineage.prefix(end)
        end = segment.start
    return lineage.prefix(0)


def _sides(parting: Parting, ours: Lineage, theirs: Lineage) -> tuple[tuple[Tail, Lineage], ...]:
    return (parting.ours, ours), (parting.theirs, theirs)
