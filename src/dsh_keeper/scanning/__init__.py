"""Finds and masks secrets in text, plain or JSON-escaped."""

from dsh_keeper.scanning.rules import RULE_IDS, RULES_VERSION, SHAPELESS
from dsh_keeper.scanning.scanner import Match, hint, mask, mask_cut, scan, stand_in

__all__ = ["RULES_VERSION", "RULE_IDS", "SHAPELESS", "Match", "hint", "mask", "mask_cut", "scan", "stand_in"]
