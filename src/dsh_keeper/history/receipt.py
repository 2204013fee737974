"""What an export leaves in clear beside the vault: a receipt, and how to recover."""

from __future__ import annotations

from contextlib import suppress
from datetime import datetime
from pathlib import Path

import msgspec

from dsh_keeper import __version__
from dsh_keeper.history.totals import Totals
from dsh_keeper.history.verify import VerifyReport
from dsh_keeper.reports import Data, Report
from dsh_keeper.storage import disk
from dsh_keeper.storage.store import Store
from dsh_keeper.vault.identity import FORMAT

_MAX_RECEIPT_BYTES = 1 << 20
_INSTRUCTIONS = """\
This folder holds an encrypted copy of DeepSeek Harness conversations, made by dsh-keeper.
You need its recovery passphrase, or its key file. Neither is kept here.

1. Get keeper: install dsh-keeper with Python 3.11 or later.
   If there is a "program" folder here, nothing needs installing: wherever this text says
   keeper, type: python program/keeper.py

2. Open a terminal in this folder, and see what the copy holds. This changes nothing:

       keeper import --from .

3. Bring the conversations into DeepSeek Harness:

       keeper import --from . --apply

   Add --stick-key FILE if you have a key file instead of a passphrase.
   If your projects are in other folders on this machine, keeper tells you the --map to add.

To read a conversation without DeepSeek Harness:

       keeper inventory --store vault
       keeper extract TITLE --store vault --out conversation.html
"""


class Source(Data):
    """No path and no device name: the receipt is readable by whoever finds the stick."""

    store_id: str
    device_id: str
    format: str = FORMAT
    aead: str = "aes-256-gcm"


class Copy(Data):
    dir: str
    files: int
    bytes: int
    replaced: str | None


class Verified(Data):
    ok: bool
    sessions: int
    frames: int
    bytes: int
    problems: int


class Receipt(Data):
    created_at: datetime
    source: Source
    totals: Totals
    copy: Copy
    verified: Verified
    kind: str = "keeper-carry"
    receipt_version: int = 2
    plugin_version: str = __version__


def stamp(when: datetime) -> str:
    return f"{when:%Y-%m-%dT%H-%M-%S}-{when.microsecond // 1000:03}Z"


def write_receipt(folder: Path, when: datetime, device: str, checked: VerifyReport, copy: Copy) -> Path:
    totals, errors = checked.totals, sum(problem.severity == "error" for problem in checked.problems)
    verified = Verified(not errors, totals.sessions, totals.frames, totals.bytes, errors)
    receipt = Receipt(when, Source(checked.store_id, device), totals, copy, verified)
    path = folder / f"carry-{stamp(when)}.json"
    disk.save(path, msgspec.json.format(msgspec.json.encode(receipt)), b"\n", mode=0o644)
    disk.save(folder / "HOW-TO-RECOVER.txt", _INSTRUCTIONS.replace("\n", "\r\n").encode(), mode=0o644)
    return path


def warn_of_fingerprints(vault_store: Store, report: Report) -> None:
    """The original's receipts hold a fast hash of the passphrase."""
    for path in vault_store.path.parent.glob("carry*.json") if vault_store.path else ():
        with suppress(OSError):
            if path.is_file() and path.stat().st_size < _MAX_RECEIPT_BYTES and b"keyFingerprint" in path.read_bytes():
                message = f"{path} lets anyone test guesses at its vault's passphrase quickly. Delete that file."
                report.add("RECEIPT_HAS_FINGERPRINT", message, "note")
