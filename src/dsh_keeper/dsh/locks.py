"""The host's own lock on a session, and whether a host is running at all."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from dsh_keeper.places import unextended
from dsh_keeper.reports import KeeperError

LOCK_NAME = "session.lock"


def _in_use() -> KeeperError:
    return KeeperError("SESSION_OPEN", "it is open in DSH. Close it there, or quit DSH, and try again")


def semaphore_name(folder: Path) -> str:
    """The lock on Windows, which has no file."""
    from hashlib import sha256

    path = unextended(os.path.abspath(folder / LOCK_NAME)).lower()
    return "Local\\dsh-session-lock-" + sha256(path.encode(errors="replace")).hexdigest()


if sys.platform == "win32":

    @contextmanager
    def session_lock(folder: Path) -> Iterator[None]:
        """Hold the lock or raise. Keep it brief: meanwhile the host refuses to resume the session."""
        import ctypes
        from ctypes import wintypes

        kernel = ctypes.WinDLL("kernel32", use_last_error=True)
        kernel.CreateSemaphoreW.restype = wintypes.HANDLE
        created = kernel.CreateSemaphoreW(None, 1, 1, semaphore_name(folder))
        if not created:
            raise ctypes.WinError(ctypes.get_last_error())
        handle = wintypes.HANDLE(created)
        try:
            if kernel.WaitForSingleObject(handle, 0) != 0:
                raise _in_use()
            try:
                yield
            finally:
                kernel.ReleaseSemaphore(handle, 1, None)
        finally:
            kernel.CloseHandle(handle)

else:

    @contextmanager
    def session_lock(folder: Path) -> Iterator[None]:
        """Hold the lock or raise. Keep it brief: meanwhile the host refuses to resume the session."""
        import fcntl

        descriptor = os.open(folder / LOCK_NAME, os.O_RDWR | os.O_CREAT, 0o600)
        try:
            try:
                fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise _in_use() from None
            yield
        finally:
            os.close(descriptor)


def host_is_running(home: Path) -> bool:
    """Whether a process looks like DSH on this home. Hosts of format 0 take no lock, so nothing better exists."""
    import psutil

    for process in psutil.process_iter(["cmdline"]):
        if not any(map(_names_the_host, (process.info["cmdline"] or [])[:2])):
            continue
        try:
            environment = process.environ()
        except psutil.Error:
            continue  # another user's, or gone
        default = os.path.join(environment.get("HOME") or Path.home(), ".dsh")
        used = os.path.realpath(os.path.expanduser(environment.get("DSH_HOME") or default))
        if os.path.normcase(used) == os.path.normcase(os.path.realpath(home)):
            return True
    return False


def _names_the_host(argument: str) -> bool:
    path = Path(argument.lower())
    program = path.name.startswith(("dsh-jsonrpc", "deepseek-harness", "deepseek harness"))
    return program or path.stem == "dsh" or "@deepseek-ai" in path.parts
