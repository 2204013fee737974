"""Work in threads with bounded memory. Hashing, sealing, decoding and disk I/O all release the GIL."""

from __future__ import annotations

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from itertools import chain, islice
from threading import Event, Thread
from typing import Generic, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

CORES = min(os.cpu_count() or 1, 8)


class Background(Generic[Result]):
    """One call in a thread. An executor would do, but importing it costs a tenth of a small command."""

    def __init__(self, call: Callable[[], Result]) -> None:
        self._error: BaseException | None = None
        self._thread = Thread(target=self._run, args=(call,))
        self._thread.start()

    def _run(self, call: Callable[[], Result]) -> None:
        try:
            self._value = call()
        except BaseException as error:
            self._error = error

    def result(self) -> Result:
        self._thread.join()
        if self._error:
            raise self._error
        return self._value


class Relay:
    """Lets work that runs side by side finish in order. Once a leg has failed, so does each later one."""

    def __init__(self, legs: int) -> None:
        self._done = [Event() for _ in range(legs)]
        self._errors: dict[int, BaseException] = {}

    @contextmanager
    def leg(self, number: int) -> Iterator[Callable[[], None]]:
        """Yields a function that waits for the leg before."""

        def wait() -> None:
            if number:
                self._done[number - 1].wait()
                if error := self._errors.get(number - 1):
                    raise error

        try:
            yield wait
            wait()
        except BaseException as error:
            self._errors[number] = error
            raise
        finally:
            self._done[number].set()


def in_parallel(work: Callable[[Item], Result], items: Iterable[Item], workers: int = CORES) -> Iterator[Result]:
    """Like `map`, but in threads. Items are drawn only a few ahead of the results."""
    rest = iter(items)
    first = list(islice(rest, 2))
    if len(first) < 2:
        yield from map(work, first)
        return
    from concurrent.futures import Future, ThreadPoolExecutor

    pool = ThreadPoolExecutor(workers)
    running: deque[Future[Result]] = deque()
    try:
        for item in chain(first, rest):
            running.append(pool.submit(work, item))
            if len(running) > 2 * workers:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)


def batches(items: Iterable[Item], weigh: Callable[[Item], int], limit: int) -> Iterator[list[Item]]:
    """Groups that reach `limit` in weight, since handing a thread one small item costs more than doing it."""
    batch, weight = [], 0
    for item in items:
        batch.append(item)
        weight += weigh(item)
        if weight >= limit:
            yield batch
            batch, weight = [], 0
    if batch:
        yield batch
