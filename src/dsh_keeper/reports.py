"""What every job returns or raises, and the exit code that follows from it."""

from __future__ import annotations

from typing import Literal, TypeVar

from msgspec import Struct, field

Severity = Literal["note", "skip", "error"]
Part = TypeVar("Part", bound="Report")


class Data(Struct, rename="camel", kw_only=True):
    """Base of everything that appears in JSON output."""


class Problem(Data):
    """A `note` leaves the exit code at 0, a `skip` makes it 3 and an `error` makes it 1."""

    code: str
    message: str
    severity: Severity = "skip"
    session_id: str | None = None


class Report(Data, kw_only=True):
    problems: list[Problem] = field(default_factory=list)

    def add(self, code: str, message: str, severity: Severity = "skip", session_id: str | None = None) -> None:
        self.problems.append(Problem(code, message, severity, session_id))

    def include(self, part: Part) -> Part:
        """Take over the problems of a job that ran as part of this one."""
        known = {problem.message for problem in self.problems}
        self.problems += (problem for problem in part.problems if problem.message not in known)
        part.problems = []
        return part

    @property
    def exit_code(self) -> int:
        severities = {problem.severity for problem in self.problems}
        return 1 if "error" in severities else 3 if "skip" in severities else 0


class KeeperError(Exception):
    """A job cannot go on. The message names the cause and the next step."""

    exit_code = 1

    def __init__(self, code: str, message: str) -> None:
        super().__init__(message)
        self.code = code

    def problem(self, severity: Severity = "error", session_id: str | None = None) -> Problem:
        return Problem(self.code, str(self), severity, session_id)


class UsageError(KeeperError):
    """The request cannot start: bad arguments, no vault or no key."""

    exit_code = 2


def explained(error: KeeperError | OSError) -> KeeperError:
    return from_os_error(error) if isinstance(error, OSError) else error


def from_os_error(error: OSError) -> KeeperError:
    """Explain a failure of the disk in the user's terms."""
    import errno

    code, advice = {
        errno.ENOSPC: ("DISK_FULL", "Free some space"),
        errno.ECONNABORTED: ("SERVER_FAILED", "Correct that"),
        errno.EROFS: ("READ_ONLY", "Make the medium writable"),
        errno.EACCES: ("NO_PERMISSION", "Check its permissions and that no other program has it open"),
        errno.EPERM: ("NO_PERMISSION", "Check its permissions"),
    }.get(error.errno or 0, ("IO_ERROR", "Check the path and that its disk is connected"))
    where = f": {error.filename}" if error.filename else ""
    return KeeperError(code, f"{error.strerror or error}{where}. {advice}, then run the command again.")
