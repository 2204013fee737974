"""What the worker's history jobs answer. Apart from the jobs, so that the long-lived process need not import them."""

from __future__ import annotations

from dsh_keeper.plugin.service import Reply
from dsh_keeper.reports import Data, Problem


class Captured(Data):
    reply: Reply
    published: bool
    refusals: list[str]


class Synced(Data):
    reply: Reply
    reached_all: bool
    moved_on: list[str]  # conversations that are ahead in the vault and cannot be fast-forwarded while open
    refusal: Problem | None  # the first other reason why a conversation did not arrive
