"""Typed calls in both directions over a pair of pipes, one JSON line each. `adapter/bridge.js` is the other end."""

from __future__ import annotations

import itertools
import os
import threading
import traceback
from collections.abc import Callable
from contextlib import suppress
from queue import Empty, SimpleQueue
from typing import IO, Any, NamedTuple, TypeVar

import msgspec
from msgspec import Raw, Struct

from dsh_keeper import reports
from dsh_keeper.reports import KeeperError

T = TypeVar("T")
_NULL = Raw(b"null")


class _Error(Struct):
    code: str
    message: str


class _Line(Struct, omit_defaults=True):
    """A call has a method and an id, a notification only a method, and an answer only an id."""

    id: int = 0
    method: str = ""
    body: Raw = _NULL
    error: _Error | None = None


class _Handler(NamedTuple):
    decode: Callable[[Raw], Any]
    answer: Callable[[Any], object]
    slow: bool


class LinkClosed(KeeperError):
    def __init__(self) -> None:
        super().__init__("LINK_CLOSED", "The other process has gone.")


def explained(error: Exception) -> KeeperError:
    """An error that is safe to show. The text of an unforeseen one could quote a conversation, so it is left out."""
    if isinstance(error, KeeperError | OSError):
        return reports.explained(error)
    if isinstance(error, ImportError):
        return KeeperError("BROKEN_INSTALLATION", f"{error}. Install dsh-keeper again, then restart DSH.")
    place = traceback.extract_tb(error.__traceback__)[-1]
    where = f"{os.path.basename(place.filename)}, line {place.lineno}"
    return KeeperError("PLUGIN_BUG", f"Unexpected {type(error).__name__} in {where}. Please report it.")


class Link:
    def __init__(self, reader: IO[bytes], writer: IO[bytes]) -> None:
        self.on_error: Callable[[str, KeeperError], None] = lambda method, error: None
        self._reader, self._writer = reader, writer
        self._handlers: dict[str, _Handler] = {}
        self._waiting: dict[int, SimpleQueue[_Line | None]] = {}
        self._ids = itertools.count(1)
        self._writing = threading.Lock()
        self._closed = False

    @classmethod
    def over_stdio(cls) -> Link:
        """Take the standard streams away from stray prints and from child processes."""
        link = cls(os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb"))
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.dup2(2, 1)
        return link

    def handle(self, method: str, body: type[T], answer: Callable[[T], object], *, slow: bool = False) -> None:
        """Answer `method`. Handlers run in the order of arrival, on the thread that reads.

        One that waits, for the disk or for `call`, must be `slow`, which gives it a thread of its own.
        """
        self._handlers[method] = _Handler(msgspec.json.Decoder(body).decode, answer, slow)

    def notify(self, method: str, body: object = None) -> None:
        self._send(_Line(0, method, _raw(body)))

    def call(self, method: str, body: object, result: type[T], patient: Callable[[], bool] = lambda: False) -> T:
        """Wait for the answer: for ten seconds, and then ten more each time that `patient` says so."""
        number = next(self._ids)
        box = self._waiting[number] = SimpleQueue()
        try:
            if self._closed:
                raise LinkClosed
            self._send(_Line(number, method, _raw(body)))
            while True:
                with suppress(Empty):
                    line = box.get(timeout=10)
                    break
                if not patient():
                    raise KeeperError("NO_ANSWER", f"There was no answer to {method}.")
        finally:
            del self._waiting[number]
        if line is None:
            raise LinkClosed
        if line.error:
            raise KeeperError(line.error.code, line.error.message)
        return msgspec.json.decode(line.body, type=result)

    def serve(self) -> None:
        """Read until the other end has gone."""
        decode = msgspec.json.Decoder(_Line).decode
        try:
            for text in self._reader:
                if not text.endswith(b"\n"):
                    break  # the writer was killed in the middle of it
                line = decode(text)
                if not line.method:
                    if box := self._waiting.get(line.id):
                        box.put(line)
                elif (handler := self._handlers.get(line.method)) and handler.slow:
                    threading.Thread(target=self._answer, args=(line,), daemon=True).start()
                else:
                    self._answer(line)
        finally:
            self._closed = True
            for box in list(self._waiting.values()):
                box.put(None)

    def _answer(self, line: _Line) -> None:
        try:
            if not (handler := self._handlers.get(line.method)):
                raise KeeperError("UNKNOWN_MESSAGE", f"Nothing answers {line.method}. Restart DSH.")
            reply = _Line(line.id, body=_raw(handler.answer(handler.decode(line.body))))
        except Exception as caught:
            error = explained(caught)
            self.on_error(line.method, error)
            reply = _Line(line.id, error=_Error(error.code, str(error).encode(errors="replace").decode()))
        if line.id:
            self._send(reply)

    def _send(self, line: _Line) -> None:
        with self._writing, suppress(OSError, ValueError):  # the reader learns that the other end has gone
            self._writer.write(msgspec.json.encode(line) + b"\n")
            self._writer.flush()


def _raw(body: object) -> Raw:
    return _NULL if body is None else Raw(msgspec.json.encode(body))
