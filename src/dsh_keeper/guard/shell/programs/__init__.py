"""What native programs do, whichever shell starts them. Each module has a table from program names to functions."""

from __future__ import annotations

import re

from dsh_keeper.guard.shell.programs import (
    containers,
    disks,
    files,
    find,
    git,
    inline,
    mirrors,
    readers,
    stores,
    wrappers,
)
from dsh_keeper.guard.shell.run import Program

_PROGRAMS: dict[str, Program] = {
    name: program
    for module in (readers, files, find, mirrors, disks, wrappers, containers, inline, git, stores)
    for spellings, program in module.PROGRAMS.items()
    for name in spellings.split()
}
_VARIANT = re.compile(r"(mkfs|newfs)[._].*|(python)[\d.]+")


def find_program(name: str) -> Program:
    variant = _VARIANT.fullmatch(name)
    return _PROGRAMS.get(variant[1] or variant[2] if variant else name, wrappers.unknown)
