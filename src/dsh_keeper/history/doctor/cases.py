"""The files of each session, and what the host holds against them."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from dsh_keeper.dsh import layout
from dsh_keeper.history.doctor.examine import Specimen
from dsh_keeper.history.plugin_health import PATCH_FILE

_WANTS_PLAIN = re.compile(rb"""(?m)^[^#\n]*\bcompression["']?\s*:\s*["']?none\b""")


@dataclass
class Finding:
    code: str
    specimen: Specimen
    reason: str
    stops_all: bool = True


@dataclass
class Case:
    """Every file that claims one session id, wherever it lies."""

    session_folder: str
    specimens: list[Specimen] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)

    @property
    def current(self) -> Specimen:
        return max(self.specimens, key=lambda one: one.version)

    @property
    def session_id(self) -> str:
        return next((one.header.id for one in self.specimens if one.header), self.session_folder)


def uses_compression(home: Path, specimens: list[Specimen]) -> bool:
    """In a mixed home: what the host is set to write, else what most sessions have. Twins have no say."""
    kinds: dict[str, set[bool]] = {}
    for one in specimens:
        if one.file.folder:
            kinds.setdefault(one.session_folder, set()).add(layout.is_compressed(one.file.name))
    votes = [found == {True} for found in kinds.values() if len(found) == 1]
    if len(set().union(*kinds.values())) > 1:
        for patch in (home / PATCH_FILE, *home.glob(f"profiles/*/{PATCH_FILE}")):
            with suppress(OSError):
                if _WANTS_PLAIN.search(patch.read_bytes()):
                    return False
    return 2 * sum(votes) >= len(votes)


def proper_folder(home: Path, specimen: Specimen) -> Path:
    header = specimen.header
    return header.folder(home) if header else specimen.path.parent


def diagnose(home: Path, specimens: list[Specimen], compressed: bool) -> list[Case]:
    # A log without a header goes with the others in its folder, and the host reads only the newest of those.
    newest: dict[tuple[str, str], Specimen] = {}
    owners: dict[tuple[str, str], str] = {}
    for one in sorted(specimens, key=lambda one: layout.generation(one.file.name)):
        newest[one.file.project, one.file.folder] = one
        if one.header and one.file.folder:
            owners[one.file.project, one.file.folder] = one.session_folder
    cases: dict[str, Case] = {}
    for one in specimens:
        place = one.file.project, one.file.folder
        name = one.session_folder if one.header else owners.get(place, one.session_folder)
        case = cases.setdefault(name, Case(name))
        case.specimens.append(one)
        case.findings += _findings(home, one, compressed, is_read=newest[place] is one)
    for case in cases.values():
        placed = {one.file.project: one for one in case.specimens if one.file.folder == case.session_folder}
        if len(placed) > 1:
            first, second, *_ = placed.values()
            case.findings.append(Finding("DUPLICATE_ID", second, f"{first.path.parent} has the same session id"))
    return list(cases.values())


def _findings(home: Path, one: Specimen, compressed: bool, *, is_read: bool) -> Iterator[Finding]:
    if not one.file.folder:
        yield Finding("STRAY_LOG", one, "it lies directly in a project folder")
        return
    if layout.is_compressed(one.file.name) != compressed:
        kinds = ("plain", "compressed") if compressed else ("compressed", "plain")
        yield Finding("MIXED_COMPRESSION", one, f"it is a {kinds[0]} log, and this home's are {kinds[1]}")
    if one.version != (named := layout.generation(one.file.name)):
        yield Finding("VERSION_MISMATCH", one, f"its name says format {named} and its header {one.version}", is_read)
    if is_read and not one.lies_in(folder := proper_folder(home, one)):
        yield Finding("WRONG_FOLDER", one, f"its header belongs in {folder}")
    if one.fault:
        yield Finding(one.fault.code, one, one.fault.reason, stops_all=False)
