"""The variables with which a shell starts."""

from __future__ import annotations

import re

from dsh_keeper.guard.shell.effects import Shell
from dsh_keeper.guard.shell.place import Place
from dsh_keeper.guard.shell.words import SOME, UNKNOWN, names

_WITHHELD = re.compile("KEY|PASSWORD|SECRET|TOKEN", re.IGNORECASE)  # DSH keeps these from its shells
_ONE_NAME = re.compile(r"\w[\w.-]*")
_NAMES = names("RANDOM USER USERNAME UID PPID BASHPID HOSTNAME COMPUTERNAME DATE TIME")
_WINDOWS_FOLDERS = {
    "LOCALAPPDATA": "~/AppData/Local",
    "APPDATA": "~/AppData/Roaming",
    "USERPROFILE": "~",
    "HOME": "~",
    "SYSTEMDRIVE": "C:",
    "SYSTEMROOT": "C:/Windows",
    "WINDIR": "C:/Windows",
}


def inherited(place: Place, name: str, shell: Shell) -> str | None:
    """A verdict is read by the model, so it learns only paths and the user's name: other values may be secrets."""
    if name != "OLDPWD" and (value := place.env.get(name)) and not _WITHHELD.search(name):
        if name in _NAMES or (place.is_absolute(value) and "PASSPHRASE" not in name):
            return value
        return SOME if _ONE_NAME.fullmatch(value) else UNKNOWN
    if folder := _WINDOWS_FOLDERS.get(name):
        return folder.replace("~", place.home)
    if name == "TMPDIR" or (name in ("TEMP", "TMP") and (place.windows or shell != "bash")):
        return place.temp[0]
    return SOME if name in _NAMES else {"DSH_HOME": place.dsh_home, "KEEPER_DIR": place.keeper_dir}.get(name)
