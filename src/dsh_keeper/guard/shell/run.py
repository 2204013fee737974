"""The state of one imagined run of a command line, which the three shells and all programs share."""

from __future__ import annotations

import os
import re
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from dsh_keeper.guard.shell import targets
from dsh_keeper.guard.shell.allowing import is_allowed
from dsh_keeper.guard.shell.effects import Shell
from dsh_keeper.guard.shell.environment import inherited
from dsh_keeper.guard.shell.place import Place
from dsh_keeper.guard.shell.words import MAX_WORDS, SOME, UNKNOWN, Words, leaf, shown, within_names
from dsh_keeper.wording import one_line

MAX_STEPS = 200_000
MAX_NESTING = 24
MAX_CPU_SECONDS = 1.0
MAX_GIT_SECONDS = 3.0  # with the above, less than the silence that the adapter takes for a hang
_MAX_PATH = 4096
_NO_FILE = re.compile(r"/dev/(?:null|zero|u?random|tty|std\w+|fd/\d+)|(?i:nul:?|con)|-|")
_OTHER_DRIVE = re.compile(r"[A-Za-z]:[^/\\]|[A-Za-z]{2,}::?[/\\]")
_PROVIDER = re.compile(r"(?i)^(?:[\w.]+/)?FileSystem::")  # as PowerShell prints a PSPath
_SUFFIX = re.compile(r"\.(?:exe|com|cmd|bat)$|(?<=\w)@.*")  # an extension, or the version of a package


class TooComplexError(Exception):
    """The command is past a limit of the analysis."""


class Call(NamedTuple):
    name: str
    """In lower case, without folder or extension."""
    args: Words
    stdin: Words
    spelled: str


Program = Callable[["Run", Call], Words | None]
"""Records what a program does and returns its output, or None where that is unknown."""
Interpreter = Callable[["Run", str, Words, Words], Words]
"""Takes the source, its arguments and its input."""


class Run:
    def __init__(
        self,
        place: Place,
        shells: Mapping[Shell, Interpreter],
        find_program: Callable[[str], Program],
        allow: Sequence[str],
        consult_git: bool,
    ) -> None:
        self.place = place
        self.git_seconds_left = MAX_GIT_SECONDS if consult_git else 0.0
        self._shells, self._find_program, self._allow = shells, find_program, allow
        self.shell: Shell = "bash"
        self.cwds: Words = [place.workspace]
        self.last_cwds: Words = []
        """Those of the shell that ended last, which in the end is the outermost."""
        self.variables: dict[str, Words] = {}
        """Environment variables go by their name, and those of one shell by `$` and their name."""
        self.read_only = True
        self.reads: Words = []
        self.writes: Words = []
        self.deletes: Words = []
        self.irreversible: str | None = None
        self.culprit: str | None = None
        self.excused: str | None = None
        self.contents: dict[str, Words] = {}
        """What the command line itself has put into files, which it may go on to run."""
        self.moved: dict[str, str] = {}
        self.links: dict[str, str] = {}
        """Links that the command line itself makes, and so are not on the disk yet."""
        self.mounts: dict[str, str] | None = None
        """Inside a new container: its folders that are this machine's."""
        self.saved: dict[str, set[str]] = {}
        """For each folder, what earlier git commands have done with uncommitted work: put it away, staged it…"""
        self._folders: list[Words] = []
        self._commands: list[Sequence[str]] = []
        self._steps = self._nesting = 0
        self._deadline = time.thread_time() + MAX_CPU_SECONDS

    def step(self, cost: int = 1) -> None:
        self._steps += cost
        if self._steps > 1000 and self.is_spent():  # short commands never pay for the clock
            raise TooComplexError

    def is_spent(self) -> bool:
        return self._steps > MAX_STEPS or time.thread_time() > self._deadline

    def script(self, shell: Shell, source: str, args: Sequence[str] = (), stdin: Sequence[str] = ()) -> Words:
        """Run source in a new shell process."""
        with self.subshell(), self.nested(len(source)):
            self.shell, self._commands = shell, []
            self.variables = {name: value for name, value in self.variables.items() if name[:1] != "$"}
            output = self._shells[shell](self, source, list(args), list(stdin))
            self.last_cwds = self.cwds
            return output

    def call(self, words: Sequence[str], stdin: Sequence[str] = ()) -> Words:
        """Run a program."""
        if not words:
            return []
        self.step(1 + len(words) // 16)
        name = _SUFFIX.sub("", leaf(words[0]).lower())
        with self.command(words):
            if words[-1] in ("--help", "--version") and len(words) <= 3:
                return [UNKNOWN]
            output = self._find_program(name)(self, Call(name, list(words[1:]), list(stdin), words[0]))
        return [UNKNOWN] if output is None else output

    @contextmanager
    def command(self, words: Sequence[str]) -> Iterator[None]:
        """Name the simple command to which the next effects are due."""
        self._commands.append(words)
        yield
        self._commands.pop()

    @contextmanager
    def nested(self, size: int = 0) -> Iterator[None]:
        self.step(size // 200)
        self._nesting += 1
        if self._nesting > MAX_NESTING:
            raise TooComplexError
        yield
        self._nesting -= 1

    @contextmanager
    def subshell(self) -> Iterator[None]:
        before = self.cwds, self.variables, self._folders, self.shell, self._commands
        self.step(len(self.variables) // 100)
        self.variables, self._folders = dict(self.variables), list(self._folders)
        yield
        self.cwds, self.variables, self._folders, self.shell, self._commands = before

    def either(self, branches: Iterable[Callable[[], Words]]) -> Words:
        """Run each branch from the present state, and go on with whatever any of them leaves."""
        output: Words = []
        cwds: Words = []
        variables: dict[str, Words] = {}
        for branch in branches:
            with self.subshell():
                output += branch()
                cwds += self.cwds
                self.step(len(self.variables) // 10)
                for name, value in self.variables.items():
                    known = variables.get(name, value)
                    variables[name] = value if known is value else _distinct(known + value)
        if cwds:
            self.cwds, self.variables = _distinct(cwds), variables
        return output

    def environment(self, name: str) -> Words | None:
        key = name.upper() if self.place.windows or self.shell != "bash" else name
        for spelling in (name, key):
            if spelling in self.variables:
                return self.variables[spelling]
        if key == "PWD" or (key == "CD" and self.shell == "cmd"):
            return self.cwds
        value = inherited(self.place, key, self.shell)
        return None if value is None else [value]

    def resolve(self, word: str, *, follow: bool = True) -> Words:
        """Where a word may point. A result that holds UNKNOWN could be anywhere."""
        self.step(len(self.cwds))
        if word[:1] == UNKNOWN or len(word) > _MAX_PATH or _OTHER_DRIVE.match(word):
            return [UNKNOWN]
        if self.shell != "bash":
            word = _PROVIDER.sub("", word.replace("\\", "/"))
        if UNKNOWN in word:
            word = within_names(word)
        if self.place.is_absolute(word) or word[:1] == "~":
            return [self.place.resolve(word, follow=follow)]
        return [UNKNOWN if UNKNOWN in cwd else self.place.resolve(word, cwd, follow=follow) for cwd in self.cwds]

    def change_folder(self, words: Words, *, push: bool = False, unchecked: bool = False) -> None:
        """With `unchecked`, the commands that follow run even if the folder is missing."""
        before = self.variables["OLDPWD"] = self.cwds
        if push:
            self._folders.append(before)
        after = [path for word in words for path in self.resolve(word)]
        if unchecked and self.read_only and any(map(self._is_missing, after)):
            after += before
        self.cwds = _distinct(after) or before

    def pop_folder(self) -> None:
        self.cwds = self._folders.pop() if self._folders else self.cwds

    def content(self, word: str, *, printed: bool = False) -> Words:
        if _NO_FILE.fullmatch(word):
            return []
        if printed:
            self.reads += self.resolve(word)
        return self.contents.get(self.resolve(word)[0], [UNKNOWN]) if self.contents else [UNKNOWN]

    @contextmanager
    def captured(self, is_captured: bool = True) -> Iterator[None]:
        """What is printed meanwhile goes to a pipe, a file or a variable, so nobody sees it."""
        seen = len(self.reads)
        yield
        if is_captured:
            del self.reads[seen:]

    def write(self, word: str, *, replaces: bool = True, content: Words | None = None) -> None:
        if _NO_FILE.fullmatch(word):
            return
        self.read_only = False
        if targets.is_disk(word):
            self.stop(f"It overwrites the device {word}.")
            return
        for path in self._on_host(self.resolve(word)):
            self.writes.append(path)
            if content is not None:
                self.contents[path] = content if replaces else self.contents.get(path, [UNKNOWN]) + content
            if targets.is_disk(path):
                self.stop(f"It overwrites the device {path}.")
            elif replaces and (label := targets.protected(self.place, path, recursive=False)):
                self.stop(f"It overwrites {path}, part of {label}.")

    def delete(self, word: str, *, recursive: bool) -> None:
        if not word:
            return
        self.read_only = False
        recursive = recursive or "**" in word
        for path in self._on_host(self.resolve(word, follow=False)):
            self.deletes.append(path)
            self.step((len(self.moved) + len(self.links)) // 10)
            moved = [old for new, old in self.moved.items() if self.place.inside(new, path)]
            entered = path + "/" * word.endswith("/")
            linked = [real + path[len(link) :] for link, real in self.links.items() if entered.startswith(f"{link}/")]
            for lost in (path, *moved, *linked):
                if label := targets.protected(self.place, lost, recursive=recursive):
                    self.stop(f"It deletes {lost}, and with it {label}.")
                elif recursive and UNKNOWN in lost:
                    self.stop("It recursively deletes a target that cannot be resolved before the command runs.")
                elif recursive and (risk := targets.tree_at_risk(self.place, lost)):
                    self.stop(f"It recursively deletes {lost}, {risk}.")

    def move(self, source: str, destination: str) -> None:
        self.read_only = False
        for path in self.resolve(source, follow=False):
            self.deletes.append(path)
            if label := targets.protected(self.place, path, recursive=True):
                self.stop(f"It moves {path} away, and with it {label}.")
            elif UNKNOWN not in path and not self.place.exists(path, os.path.isfile):
                self.moved[self.resolve(destination)[0]] = path

    def stop(self, reason: str) -> None:
        """Record that the current command is irreversible, unless the user allows it."""
        self.read_only = False
        if self.irreversible:
            return
        reason = one_line(shown(reason), 400)
        if any(is_allowed(words, self._allow, self.place) for words in self._commands):
            self.excused = self.excused or reason
            return
        self.irreversible = reason
        self.culprit = one_line(shown(" ".join(self._commands[-1])), 1000) if self._commands else None

    def _on_host(self, paths: Words) -> Words:
        return paths if self.mounts is None else targets.mounted(self.place, paths, self.mounts)

    def _is_missing(self, folder: str) -> bool:
        is_plain = not any(mark in folder for mark in (UNKNOWN, SOME, "*", "?")) and folder[:2] != "//"
        return is_plain and self.place.exists(self.place.workspace) and not self.place.exists(folder)


def _distinct(words: Words) -> Words:
    distinct = list(dict.fromkeys(words))
    return distinct if len(distinct) <= MAX_WORDS else [UNKNOWN]
