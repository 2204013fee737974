"""Programs that wipe a disk, a partition or a volume."""

from __future__ import annotations

import re

from dsh_keeper.guard.shell.run import Call, Program, Run
from dsh_keeper.guard.shell.words import UNKNOWN, Options

# For each program, what in its arguments makes it destroy rather than inspect.
_DESTROYS = {
    "parted": r"\b(?:mklabel|mktable|rm|mkfs)\b",
    "sgdisk": r"(?:^| )(?:-[a-zA-Z]*[Zzod]|--zap|--clear|--delete)",
    "cryptsetup": r"\b(?:luksFormat|luksErase|erase)\b",
    "hdparm": r"--security-erase|--trim-sector|--sanitize",
    "nvme": r"^(?:format|sanitize|delete-ns)\b",
    "badblocks": r"(?:^| )-[a-z]*w",
    "mdadm": r"--zero-superblock|--create",
    "diskutil": r"(?i)^(?:apfs )?(?:erase|zero|random|secureErase|partitionDisk|reformat|delete)",
    "zpool": r"^(?:destroy|labelclear)\b|^create\b(?!.* -\w*n).* /dev/",
    "zfs": r"^destroy\b(?!.* -\w*n)",
    "btrfs": r"^sub\w* del",
    "format": r"(?i)(?:^| )[a-z]:",
    "sdelete": r"(?i)(?:^| )[-/][zc] +\d",
    "vssadmin": r"(?i)^delete\b",
    **dict.fromkeys(("lvremove", "vgremove", "pvremove"), r"^(?!.*(?:--test|-t\b))."),
}
_TAKE_IMAGES = ("parted", "sgdisk", "cryptsetup")


def _by_arguments(run: Run, call: Call) -> None:
    run.read_only = False
    line = " ".join(call.args)
    is_on_image = call.name in _TAKE_IMAGES and "/dev/" not in line and UNKNOWN not in line
    if re.search(_DESTROYS[call.name], line) and not is_on_image:
        run.stop(f"{call.name} wipes a disk or a volume.")


def _formatter(run: Run, call: Call) -> None:
    """These work on image files too, which are ordinary files."""
    options = Options(call.args)
    run.read_only = False
    if call.name == "wipefs":
        harmless = options.has("n", "no-act") or not options.has("a", "all", "o", "offset")
    elif call.name in ("fdisk", "sfdisk", "gdisk"):
        harmless = options.has("l", "list", "d", "dump", "J", "n") or not (call.stdin or options.has("delete"))
    else:
        harmless = options.has("n") and len(options.operands) == 1  # for FAT it gives a label
    for device in () if harmless else options.operands:
        if (device.startswith("/dev/") and not device.startswith("/dev/shm/")) or device[:1] == UNKNOWN:
            run.stop(f"It wipes the device {device}.")


def _diskpart(run: Run, call: Call) -> None:
    script = "\n".join(run.content(call.args[-1]) if call.args else call.stdin)
    run.read_only = False
    if UNKNOWN in script or re.search(r"(?im)^\W*(?:clean|format|delete)\b", script):
        run.stop("diskpart runs a script that can wipe a disk.")


PROGRAMS: dict[str, Program] = {
    " ".join(_DESTROYS): _by_arguments,
    "mkfs newfs mke2fs mkswap mkntfs mkdosfs wipefs blkdiscard pvcreate nwipe scrub fdisk sfdisk gdisk": _formatter,
    "diskpart": _diskpart,
}
