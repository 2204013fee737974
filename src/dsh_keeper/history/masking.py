"""Keeps the secrets of a conversation out of the text that is shown of it."""

from __future__ import annotations

from functools import partial

from dsh_keeper import scanning
from dsh_keeper.dsh.transcript import Clean
from dsh_keeper.history import reading
from dsh_keeper.history.context import Context
from dsh_keeper.history.conversations import Conversation
from dsh_keeper.history.digests import Scan, runs
from dsh_keeper.vault.records import Key
from dsh_keeper.vault.vault import DamageError
from dsh_keeper.wording import one_line

MAX_REMEMBERED = 500  # values of one conversation
_TELLING_CHARS = 3


class Masking:
    """A rule that the settings allow is still masked: allowing it says what to capture, not what to show."""

    def __init__(self, ctx: Context, *, show_secrets: bool = False) -> None:
        self._is_off, self._entropy = show_secrets, ctx.settings.secret_scan_entropy
        self._values: dict[Key, dict[str, str]] = {}

    def of(self, conversation: Conversation) -> Clean:
        return str if self._is_off else partial(self._mask, conversation)

    def title(self, conversation: Conversation) -> str:
        whole = conversation.summary.title or ""
        if self._is_off:
            return one_line(whole, 200)
        if not any(one.rule in scanning.SHAPELESS for one in conversation.summary.findings):
            return conversation.title  # a listing need read no log
        title = self._mask(conversation, conversation.title)
        for value, rule in self._values[conversation.key].items():  # the host may have cut the title within one
            for length in range(min(len(value), len(title)), _TELLING_CHARS - 1, -1):
                if title.endswith(value[:length]):
                    return title[:-length] + scanning.stand_in(rule)
        return title

    def _mask(self, conversation: Conversation, text: str) -> str:
        if conversation.key not in self._values:
            self._values[conversation.key] = _shapeless_values(conversation)
        text = scanning.mask(text, entropy=self._entropy)
        for value, rule in self._values[conversation.key].items():
            text = text.replace(value, scanning.stand_in(rule))
        return text


def _shapeless_values(conversation: Conversation) -> dict[str, str]:
    """Secrets that only their surroundings gave away, longest first. Elsewhere no rule would know them."""
    values: dict[str, str] = {}
    for branch in conversation.branches:
        for run in runs(branch.lineage):
            try:
                digest = conversation.history.digests.of(branch.lineage, run, Scan(secrets=True))
            except DamageError:
                continue
            if len(values) < MAX_REMEMBERED and any(one.rule in scanning.SHAPELESS for one in digest.findings):
                for block in reading.blocks(branch.lineage, run):
                    if isinstance(block, bytes):
                        found = (match for match in scanning.scan(block) if match.rule in scanning.SHAPELESS)
                        values.update((block[start:end].decode(errors="replace"), rule) for rule, start, end in found)
    return dict(sorted(list(values.items())[:MAX_REMEMBERED], key=lambda item: -len(item[0])))
