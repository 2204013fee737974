"""Which log format and event types each release of the host accepts."""

from __future__ import annotations

import re
from typing import NamedTuple

from dsh_keeper.reports import UsageError

# Each release: its log format, the event types that it added, and those that it dropped.
_RELEASES = {
    "0.1.1": (
        0,
        """agent-preset/selected agent/inbox/spliced approval/asked approval/decided approval/policy assistant/chunk
        assistant/message command/done command/run compaction/end compaction/prune compaction/start compaction/summary
        feedback/record goal/change hook/invoked hook/result llm/retry llm/retry-started permission/preset plan/mode
        request/context request/header sandbox/mode schedule/change session/end-seed session/title
        session/title-llm-request step/end step/start subagent/descriptor team/member team/message/delivered
        team/message/queued team/task todo/write tool-workflow/agent-end tool-workflow/agent-start
        tool-workflow/run-end tool-workflow/run-start tool/call tool/code-dispatch tool/code-dispatch-start
        tool/result turn/end turn/start user/message web/deepseek-search-llm-request""",
        "",
    ),
    "0.1.2": (0, "model/selection session-log-deepseek/delivery-accepted subagent/model-selection-policy", ""),
    "0.1.5": (
        3,
        """assistant/attempt deliverables/presented feedback/message-delete feedback/message-put subagent/catalog
        system/message tool/ptc-dispatch tool/ptc-dispatch-start""",
        "assistant/chunk tool/code-dispatch tool/code-dispatch-start",
    ),
    "0.2.1": (
        4,
        "developer/message image/offload job/registered job/settled working-directory/change workspace/changes",
        "",
    ),
}


class Vocabulary(NamedTuple):
    version: str
    log_format: int
    event_types: frozenset[str]


def vocabulary_of(version: str) -> Vocabulary:
    """For a release as `dsh --version` or a package names it."""
    wanted = re.search(r"\d+\.\d+\.\d+", version)
    types: set[str] = set()
    for release, (log_format, added, dropped) in _RELEASES.items():
        types = types.union(added.split()).difference(dropped.split())
        if wanted and wanted[0] == release:
            return Vocabulary(release, log_format, frozenset(types))
    message = f"DSH {version} is not in keeper's table ({', '.join(_RELEASES)}). Leave --host-version out."
    raise UsageError("UNKNOWN_HOST_VERSION", message)
