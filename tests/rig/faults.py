"""A disk that fails on demand, and a model of what a power cut leaves of it. Both work through `storage.disk`."""

import errno
import os
import shutil
import threading
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import NamedTuple
from unittest import mock

from dsh_keeper.storage import disk

OPERATIONS = ("write_new", "flush", "flush_folder", "rename", "delete", "new_folder")
# The longer run repeats each random choice this many times.
ROUNDS = int(os.environ.get("FAULT_ROUNDS", "1"))


@contextmanager
def intercepted(hook):
    """Every change to the disk becomes `hook(name, carry_out, *arguments)`, one at a time. Flushes do nothing."""
    lock = threading.RLock()

    def wrap(name, real):
        def call(*arguments):
            with lock:
                return hook(name, (lambda *_: None) if name.startswith("flush") else real, *arguments)

        return call

    with ExitStack() as stack:
        for name in OPERATIONS:
            stack.enter_context(mock.patch.object(disk, name, wrap(name, getattr(disk, name))))
        yield


def unflushed():
    """For the work around a fault, which need not wait for the disk."""
    return intercepted(lambda _, carry_out, *arguments: carry_out(*arguments))


class Failure:
    """A hook that fails operation number `at`. A full disk stays full, and a medium that is pulled out stays out."""

    def __init__(self, kind, at):
        self.kind, self.countdown, self.struck = kind, at, None

    def __call__(self, name, carry_out, path, *rest):
        self.countdown -= 1
        lasts = self.kind == "pulled out" or (self.kind == "disk full" and name in ("write_new", "new_folder"))
        if self.countdown != -1 and not (self.struck and lasts):
            return carry_out(path, *rest)
        self.struck = self.struck or f"{name} {path}"
        if name == "write_new":
            data = b"".join(rest[0])
            carry_out(path, [data[: len(data) // 2]], *rest[1:])
        number = errno.ENOSPC if self.kind == "disk full" else errno.EIO
        raise OSError(number, os.strerror(number), str(path))


class Node:
    """A file, or without `data` a folder."""

    def __init__(self, data=None):
        self.data = data


class Step(NamedTuple):
    what: str
    node: Node
    leaves: tuple | None = None  # (folder, name)
    enters: tuple | None = None


class Journal:
    """A hook that records a run, so that the disk can be put back as a power cut at any step may have left it."""

    def __init__(self, root):
        self.root, self.steps = Path(root), []
        self._nodes, self._start = {self.root: Node()}, {}
        self._top = self._nodes[self.root]
        for path in sorted(self.root.rglob("*")):
            self._nodes[path] = self._start[self._place(path)] = Node(None if path.is_dir() else path.read_bytes())

    def __call__(self, name, carry_out, path, *rest):
        carry_out(path, *rest)
        what = f"{name} {rest[0] if name == 'rename' else path}"
        if name in ("write_new", "new_folder"):
            self._nodes[path] = Node(path.read_bytes() if name == "write_new" else None)
            self.steps.append(Step(what, self._nodes[path], enters=self._place(path)))
        elif path not in self._nodes:
            pass  # deleting what is not there
        elif name == "rename":
            self.steps.append(Step(what, self._nodes[path], self._place(path), self._place(rest[0])))
            for old in [one for one in self._nodes if one.is_relative_to(path)]:
                self._nodes[rest[0] / old.relative_to(path)] = self._nodes.pop(old)
        elif name == "delete":
            self.steps.append(Step(what, self._nodes.pop(path), leaves=self._place(path)))
        else:
            self.steps.append(Step(what, self._nodes[path]))

    def rewind(self):
        self.cut_power(0, lambda: False)

    def cut_power(self, after, survives):
        """A file's data is safe once it is flushed, and a name once its folder is. `survives()` decides the rest."""
        names, flushed, safe = dict(self._start), set(), []
        for step in reversed(self.steps[:after]):
            if step.leaves or step.enters:
                if (step.enters or step.leaves)[0] in flushed or survives():
                    safe.append(step)
            else:
                flushed.add(step.node)
        for step in reversed(safe):
            if step.leaves:  # a node has one name, even if an earlier rename of it was lost
                names = {place: node for place, node in names.items() if node is not step.node}
            if step.enters:
                names[step.enters] = step.node
        flushed.update(self._start.values())
        shutil.rmtree(self.root)
        waiting = [(self.root, self._top)]
        while waiting:
            path, node = waiting.pop()
            if node.data is None:
                path.mkdir()
                waiting += ((path / name, child) for (folder, name), child in names.items() if folder is node)
            else:
                lost = bytes(len(node.data)) if survives() else b""
                path.write_bytes(node.data if node in flushed or survives() else lost)

    def _place(self, path):
        return self._nodes[path.parent], path.name
