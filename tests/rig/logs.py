"""Logs in the host's format, written without the host, for tests that need many or odd ones."""

import copy
import json
from hashlib import sha256
from pathlib import Path

import zstandard

from dsh_keeper.dsh import attachments, frames, layout
from dsh_keeper.history.demo import sample

CREATED = 1_798_000_000_000


class Log:
    """A conversation that grows frame by frame. The methods return it, so that calls chain."""

    def __init__(self, session, cwd, *, version=4, compressed=True, created=CREATED, **header):
        self.session, self.cwd, self.compressed, self.time = session, str(cwd), compressed, created
        self.name = layout.log_name(version, compressed)
        line = sample.header_line(session, self.cwd, created, version=version, **header)
        self.frames = [frames.encode(line, compressed)]
        self.seq = self.turns = 0
        self.blobs = {}

    @classmethod
    def read(cls, path):
        """A log on disk, to be continued."""
        header, *body = events_of(path)
        log = cls(header["id"], header["cwd"], version=header["version"], compressed=layout.is_compressed(path.name))
        log.frames, log.seq, log.time = [path.read_bytes()], len(body), header["createdAt"]
        log.turns = sum(event["type"] == "turn/start" for event in body)
        return log

    @property
    def bytes(self):
        return b"".join(self.frames)

    def add(self, *drafts):
        """One frame of (type, data) events."""
        self.frames.append(frames.encode(sample.lines(list(drafts), self.seq, self.time), self.compressed))
        self.seq += len(drafts)
        return self

    def say(self, prompt, reply="Done.", *, image=None, file=None):
        """`image` is its bytes, and `file` a name and its bytes."""
        blocks = []
        for kind, name, data in [("image", "", image)] * bool(image) + ([("file", *file)] if file else []):
            reference = attachments.Reference(sha256(data).hexdigest(), name)
            self.blobs[reference] = data
            facts = {"attachmentId": f"sha256:{reference.sha256}", "bytes": len(data), "name": name or "a.png"}
            blocks.append({"type": kind, "attachment": facts})
        self.turns += 1
        for drafts in sample.turn(self.turns, prompt, reply, *blocks):
            self.add(*drafts)
        return self

    def opened(self):
        """What the host appends when someone only looks at it."""
        return self.add(("session/end-seed", {}))

    def copy(self, *, later=1000):
        """The same conversation on another machine, whose next events come `later` by so many milliseconds."""
        other = copy.deepcopy(self)
        other.time += later
        return other

    def path(self, home):
        return Path(layout.log_file(home, self.cwd, self.session, self.name).path)

    def write(self, home):
        files = {path: data for one, data in self.blobs.items() for path in attachments.paths(home, one)}
        for path, data in (files | {self.path(home): self.bytes}).items():
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(data)
        return self


def events_of(path):
    """The header and events of a log, read without keeper's own reader."""
    data = Path(path).read_bytes()
    if str(path).endswith(".zstd"):
        data = zstandard.ZstdDecompressor().stream_reader(data, read_across_frames=True).read()
    return [json.loads(line) for line in data.splitlines()]


def files_of(folder, *, only=("",)):
    """Every file's bytes by relative path, without the host's locks."""
    found = (path for part in only for path in sorted(Path(folder, part).rglob("*")) if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in found if path.name != "session.lock"}


def flip(path, offset):
    data = bytearray(path.read_bytes())
    data[offset] ^= 0x10
    path.write_bytes(data)
