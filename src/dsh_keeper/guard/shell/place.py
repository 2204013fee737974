"""Where a command runs, and the one way in which the guard resolves and compares paths.

A resolved path is absolute and has forward slashes: `/home/me/app`, `C:/Users/me/app` or `//server/share/app`.
The spelling of the workspace decides whose rules apply, so a Windows conversation is judged alike on any system.
"""

from __future__ import annotations

import os
import posixpath
import re
import sys
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path

from dsh_keeper import places

_DRIVE = re.compile(r"[A-Za-z]:(?:[/\\]|$)")
_WINDOWS_ROOT = re.compile(r"[A-Za-z]:|//[^/]+/[^/]+")
_MOUNTED_DRIVE = re.compile(r"(?:/mnt|/cygdrive)?/([A-Za-z])(?=/|$)")
_IGNORED_ENDING = re.compile(r"(?<=\w)[. ]+(?=/|$)")  # to Windows, `.git.` is `.git`
_PROFILE = re.compile(r"[A-Z]:/Users/[^/]+", re.IGNORECASE)
_POSIX_TEMP = ("/tmp", "/var/tmp", "/private/tmp", "/dev/shm")


class Place:
    """Building one touches the disk, so keep it for as long as the workspace and the settings stay the same.

    `protected` names vaults and key files outside keeper's folder. DSH's sessions and attachments, and keeper's
    folder, are always protected. `temp` and `env` default to those of this process.
    """

    def __init__(
        self,
        workspace: str | Path,
        *,
        dsh_home: str | Path | None = None,
        keeper_dir: str | Path | None = None,
        protected: Iterable[str | Path] = (),
        temp: Iterable[str | Path] | None = None,
        env: Mapping[str, str] | None = None,
    ) -> None:
        spelled = str(workspace)
        self.windows = bool(_DRIVE.match(spelled)) or spelled.startswith("\\\\")
        if not self.windows and not spelled.startswith("/"):
            spelled, self.windows = str(places.absolute(spelled)), os.name == "nt"
        self.native = self.windows == (os.name == "nt")
        """Whether this machine's disk and environment say anything about the place."""
        self._folds = self.windows or sys.platform == "darwin"
        self.workspace = "/"
        self.workspace = self.resolve(spelled)
        given = env if env is not None else os.environ if self.native else {}
        self.env = {name.upper() if self.windows else name: value for name, value in given.items()}
        self.home = self.resolve(self.env.get("USERPROFILE" if self.windows else "HOME") or self._usual_home())
        self.temp = tuple(dict.fromkeys(self.resolve(str(folder)) for folder in temp or self._usual_temp()))
        if self.native:
            dsh_home, keeper_dir = dsh_home or places.dsh_home(), keeper_dir or places.keeper_dir()
        self.dsh_home = self.resolve(str(dsh_home or "~/.dsh"))
        self.keeper_dir = self.resolve(str(keeper_dir or "~/AppData/Local/dsh-keeper"))
        self.protected = {
            f"{self.dsh_home}/sessions": "DSH's sessions",
            f"{self.dsh_home}/attachments": "the attachments of DSH's sessions",
            self.keeper_dir: "keeper's vault and keys",
            **{self.resolve(str(path)): "the vault or its key" for path in protected},
        }

    def resolve(self, path: str, cwd: str | None = None, *, follow: bool = True) -> str:
        """The real location of a path that is relative to `cwd` (itself resolved), else to the workspace.

        With `follow=False` a final symbolic link stands for itself, as it does for `rm`.
        """
        if path[:1] == "~" and path[1:2] in ("", "/", "\\"):
            path = self.home + path[1:]
        path = self._absolute(path, cwd or self.workspace)
        if self._is_local(path):
            folder, _, name = path.rpartition("/")
            keep = not follow and name not in ("", ".", "..")
            try:
                path = f"{os.path.realpath(folder + '/')}/{name}" if keep else os.path.realpath(path)
            except (OSError, ValueError):  # no file can have this name, so no link is in the way
                return _normal(path)
            path = path.replace("\\", "/") if self.windows else "/" + path.lstrip("/")
        return _normal(path)

    def fold(self, path: str) -> str:
        """A resolved path in the form in which two names of one file are equal."""
        return path.lower() if self._folds else path

    def inside(self, path: str, folder: str) -> bool:
        """Whether one resolved path is the other, or below it."""
        return f"{self.fold(path)}/".startswith(self.fold(folder).rstrip("/") + "/")

    def exists(self, path: str, test: Callable[[str], bool] = os.path.lexists) -> bool:
        """Whether this machine is known to have a resolved path."""
        return self._is_local(path) and test(path)

    def is_absolute(self, path: str) -> bool:
        return path[:1] == "/" or bool(_DRIVE.match(path)) or (self.windows and path[:1] == "\\")

    def _is_local(self, path: str) -> bool:
        # Looking at a network path would connect to whichever server a command names.
        return self.native and bool(_DRIVE.match(path)) == self.windows

    def _absolute(self, path: str, cwd: str) -> str:
        if self.windows or _DRIVE.match(path):
            path = _IGNORED_ENDING.sub("", path.replace("\\", "/").removeprefix("//?/"))
        if _DRIVE.match(path):
            return f"{path[0].upper()}:/{path[3:]}"
        if path[:1] != "/":
            return f"{cwd.rstrip('/')}/{path}"
        if not self.windows:
            return "/" + path.lstrip("/")
        if mounted := _MOUNTED_DRIVE.match(path):  # as Git Bash, Cygwin and WSL spell drives
            return f"{mounted[1].upper()}:/{path[mounted.end() + 1 :]}"
        root = _WINDOWS_ROOT.match(cwd)
        return path if path[:2] == "//" or not root else root[0] + path

    def _usual_home(self) -> str:
        if self.native:
            return os.path.expanduser("~")
        profile = _PROFILE.match(self.workspace)
        return profile[0] if profile else "C:/Users/user" if self.windows else "/home/user"

    def _usual_temp(self) -> list[str]:
        named = [self.env[name] for name in ("TMPDIR", "TEMP", "TMP") if self.is_absolute(self.env.get(name, ""))]
        usual = ("~/AppData/Local/Temp", "C:/Windows/Temp", "/tmp") if self.windows else _POSIX_TEMP
        return [*named, *usual]


def _normal(path: str) -> str:
    root = _WINDOWS_ROOT.match(path)
    head = root[0] if root else ""
    return head + posixpath.normpath("/" + path[len(head) :].lstrip("/"))
