"""Ways in which logs break. Each takes the path of a sound compressed log."""

import shutil

import zstandard

from dsh_keeper.dsh import frames, layout
from rig.logs import events_of, flip


def frames_of(path):
    data, found, at = path.read_bytes(), [], 0
    while at < len(data):
        end = frames.frame_end(data, at, True)
        found.append(data[at:end])
        at = end
    return found


def text_of(data):
    return zstandard.ZstdDecompressor().stream_reader(data, read_across_frames=True).read()


def frame_with(path, text):
    """The number of the last frame that holds this text."""
    return max(number for number, frame in enumerate(frames_of(path)) if text.encode() in text_of(frame))


def _rewrite(path, text, change):
    parts, at = frames_of(path), frame_with(path, text)
    path.write_bytes(b"".join([*parts[:at], change(parts[at]), *parts[at + 1 :]]))


def repeat_frame(path, text):
    _rewrite(path, text, lambda frame: frame * 2)


def drop_frame(path, text):
    _rewrite(path, text, lambda frame: b"")


def zero_frame(path, text):
    _rewrite(path, text, lambda frame: bytes(len(frame)))


def spoil_checksum(path, text):
    flip(path, sum(map(len, frames_of(path)[: frame_with(path, text) + 1])) - 1)


def zero_tail(path):
    path.write_bytes(path.read_bytes() + bytes(4096))


def zero_all(path):
    path.write_bytes(bytes(path.stat().st_size))


def recompress(path):
    """What `zstd -d` and `zstd` leave: a single frame."""
    path.write_bytes(zstandard.compress(text_of(path.read_bytes())))


def backup_folder(path):
    shutil.copytree(path.parent, path.parent.with_name(f"{path.parent.name}.backup"))


def move_folder(path):
    elsewhere = path.parents[2] / "--elsewhere--"
    elsewhere.mkdir(exist_ok=True)
    path.parent.rename(elsewhere / path.parent.name)


def copy_to_project(path, cwd):
    """A copy whose header and folder agree, under the same id."""
    header, *body = frames_of(path)
    copy = path.parents[2] / layout.project_folder(str(cwd)) / path.parent.name / path.name
    copy.parent.mkdir(parents=True)
    old = events_of(path)[0]["cwd"].replace("\\", "\\\\").encode()
    line = text_of(header).replace(old, str(cwd).replace("\\", "\\\\").encode())
    copy.write_bytes(b"".join([frames.encode(line, True), *body]))
    return copy


def unpack_beside(path):
    path.with_suffix("").write_bytes(text_of(path.read_bytes()))


def unpack(path):
    unpack_beside(path)
    path.unlink()


def misname(path):
    path.rename(path.with_name(layout.log_name(3)))


def stray(path):
    path.rename(path.parents[1] / f"{path.parent.name}.jsonl.zstd")
