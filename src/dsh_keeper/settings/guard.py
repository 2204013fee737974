"""Settings of the guard. Every command imports this module, so it holds declarations only."""

from __future__ import annotations

from typing import Annotated

from msgspec import Meta, Struct

MAX_ANCHOR_CHARS = 20_000

Wording = Annotated[str, Meta(max_length=2000)]
Phrase = Annotated[str, Meta(min_length=1, max_length=1000)]
# Relative, with forward slashes, no `..` and nothing that Windows forbids.
RelativePath = Annotated[
    str, Meta(max_length=200, pattern=r'^(?!/)(?!(.*/)?\.\.(/|$))[^\\:*?"<>|\x00-\x1f]*[^\\:*?"<>|\x00-\x1f/ ]\Z')
]


class _Group(Struct, rename="camel", frozen=True, kw_only=True):
    enabled: bool = True


class AnchorSettings(_Group, frozen=True, kw_only=True):
    in_subagents: bool = False
    order: int = 10150
    max_chars: Annotated[int, Meta(ge=1, le=MAX_ANCHOR_CHARS)] = 800
    title: Wording = "Current objective"
    intro: Wording = "The user's latest instruction:"
    priorities: Wording = "Precedence: the user's latest instruction > your own last plan > a lead you found yourself."
    child_title: Wording = "Your delegated task"
    child_intro: Wording = "You were sent to do this:"
    child_priorities: Wording = "Precedence: the delegated task > your own last plan > a lead you found yourself."


class GateSettings(_Group, frozen=True, kw_only=True):
    dry_run: bool = False
    tools: tuple[Phrase, ...] = ("write", "edit", "str_replace_editor", "bash", "pwsh", "terminal_send")
    guarded_globs: tuple[Phrase, ...] = (
        "$DSH_HOME/profiles/",
        "$DSH_HOME/skills/",
        "$DSH_HOME/.agent-presets/",
        "$DSH_HOME/cordis.patch.yml",
        ".dsh/profiles/",
        ".dsh/skills/",
        ".dsh/.agent-presets/",
        "node_modules/@deepseek-ai/",
    )
    exempt_globs: tuple[Phrase, ...] = ()
    max_denies_per_target: Annotated[int, Meta(ge=0, le=20)] = 2
    max_candidates: Annotated[int, Meta(ge=0, le=20)] = 3
    scan_levels: Annotated[int, Meta(ge=0, le=10)] = 4
    entries_per_level: Annotated[int, Meta(ge=0, le=5000)] = 400


class IntentSettings(_Group, frozen=True, kw_only=True):
    dry_run: bool = False
    tools: tuple[Phrase, ...] = (
        "write",
        "edit",
        "str_replace_editor",
        "bash",
        "pwsh",
        "terminal_send",
        "run_code",
        "workflow",
    )
    max_blocks_per_turn: Annotated[int, Meta(ge=0, le=10)] = 1
    min_chars: Annotated[int, Meta(ge=0, le=400)] = 24


class NudgeSettings(_Group, frozen=True, kw_only=True):
    dry_run: bool = False
    grace: Annotated[int, Meta(ge=0, le=10)] = 1
    max_per_turn: Annotated[int, Meta(ge=0, le=20)] = 3
    after_steps: Annotated[int, Meta(ge=0, le=200)] = 12


class IrreversibleSettings(_Group, frozen=True, kw_only=True):
    dry_run: bool = False
    allow: tuple[Phrase, ...] = ()
    ask_timeout_ms: Annotated[int, Meta(ge=1, le=86_400_000)] = 120_000


class GuardSettings(_Group, frozen=True, kw_only=True):
    docs: Annotated[tuple[RelativePath, ...], Meta(max_length=50)] = (
        "plan.md",
        "conventions.md",
        "stack.md",
        "state.md",
        "maintainer/README.md",
    )
    docs_dir: RelativePath = ".dsh-maintainer-doc-guard"
    only_when_present: bool = False
    in_subagents: bool = False
    include_subagents: bool = False  # another name for inSubagents
    order: int = 100
    walk_up: Annotated[int, Meta(ge=0, le=32)] = 6
    project_markers: tuple[RelativePath, ...] = (".git",)
    title: Wording = "Maintainer documents"
    intro: Wording = "Notes that outlast compaction. Keep them current."
    anchor: AnchorSettings = AnchorSettings()
    gate: GateSettings = GateSettings()
    intent: IntentSettings = IntentSettings()
    nudge: NudgeSettings = NudgeSettings()
    irreversible: IrreversibleSettings = IrreversibleSettings()


# The settings that the panel offers, by their name there.
KNOBS = {
    "gateEnabled": "guard.gate.enabled",
    "gateDryRun": "guard.gate.dryRun",
    "gateMaxDeniesPerTarget": "guard.gate.maxDeniesPerTarget",
    "intentEnabled": "guard.intent.enabled",
    "intentDryRun": "guard.intent.dryRun",
    "intentMaxBlocksPerTurn": "guard.intent.maxBlocksPerTurn",
    "intentMinChars": "guard.intent.minChars",
    "anchorEnabled": "guard.anchor.enabled",
    "nudgeGrace": "guard.nudge.grace",
    "nudgeAfterSteps": "guard.nudge.afterSteps",
}
