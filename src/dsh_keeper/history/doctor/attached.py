"""Attachments that a log refers to and that are gone or damaged. One such image fails the conversation's next turn."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from dsh_keeper.dsh import attachments, frames
from dsh_keeper.dsh.attachments import Reference
from dsh_keeper.dsh.frames import FileSource
from dsh_keeper.history.doctor.cases import Case
from dsh_keeper.history.doctor.mending import Mender
from dsh_keeper.reports import Problem
from dsh_keeper.threads import batches, in_parallel
from dsh_keeper.vault.blobs import read_blob
from dsh_keeper.vault.vault import Vault


class Lack(NamedTuple):
    case: Case
    reference: Reference
    paths: list[Path]
    twin: Path | None  # a sound copy in the home

    def can_be_fixed(self, vault: Vault) -> bool:
        return bool(self.twin or vault.catalogue.blob(self.reference.sha256))

    def problem(self, vault: Vault) -> Problem:
        session, name = self.case.session_id, self.reference.file_name
        code, fact = ("MISMATCH", "damaged") if any(map(Path.exists, self.paths)) else ("MISSING", "missing")
        effect = "the agent cannot read it" if name else "its next turn fails"
        advice = "The vault lacks it too. Run `keeper sync` if another machine has it, or attach the same file again"
        advice = "Run `keeper doctor --fix`" if self.can_be_fixed(vault) else advice
        message = f"{session}: {self.paths[-1]} is {fact}, so {effect}. {advice}."
        return Problem(
            f"ATTACHMENT_{code}", message, "note" if name and not self.can_be_fixed(vault) else "error", session
        )


def lacks(home: Path, cases: Iterable[Case]) -> Iterator[Lack]:
    wanted = [(case, one) for case in cases for one in sorted(case.current.summary.references)]

    def work(batch: list[Reference]) -> list[tuple[Reference, dict[Path, bool]]]:
        return [(one, {path: _is_sound(path, one.sha256) for path in attachments.paths(home, one)}) for one in batch]

    distinct = batches(sorted({reference for _, reference in wanted}), lambda _: 1, 8)
    checked = dict(pair for done in in_parallel(work, distinct) for pair in done)
    for case, reference in wanted:
        states = checked[reference]
        if bad := [path for path, is_sound in states.items() if not is_sound]:
            yield Lack(case, reference, bad, next((path for path in states if states[path]), None))


def supply(mender: Mender, lack: Lack) -> list[Path]:
    """Put an attachment back. Returns the places that were written."""
    case, sha256, keeper = lack.case, lack.reference.sha256, mender.keeper
    paths = [path for path in lack.paths if not _is_sound(path, sha256)]  # another session may share it
    for number, path in enumerate(paths):
        if path.exists():
            if not keeper.is_barred(case.session_id, case.specimens):
                keeper.keep_originals(case.session_id, [path])
            with FileSource(path) as source:
                aside = mender.aside_path(case, case.current, f"attachment-{sha256}-{number}")
                mender.writer.set_aside(aside, frames.chunks(source))
            path.chmod(0o600)  # the host makes it read-only, and Windows would not replace it then
        if lack.twin:
            with FileSource(lack.twin) as source:
                mender.writer.add_attachment(path, frames.chunks(source))
        else:
            mender.writer.add_attachment(path, read_blob(keeper.history.vault, sha256))
    return paths


def _is_sound(path: Path, sha256: str) -> bool:
    from hashlib import file_digest

    try:
        with path.open("rb") as file:
            return file_digest(file, "sha256").hexdigest() == sha256
    except OSError:
        return False
