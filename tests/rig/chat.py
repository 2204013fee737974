"""Logs written turn by turn, for tests that need a certain text, time or format in them."""

import copy
import json

from dsh_keeper.dsh import events, frames, layout

DAY = 86_400_000
START = 1_790_000_000_000  # 21 September 2026


def text(words):
    return [{"type": "text", "text": words}]


class Chat:
    """Each event is a frame of its own."""

    def __init__(self, session, *, cwd="/work/shop", version=4, day=0, title="", **header):
        self.id, self.cwd, self.version, self.time = session, cwd, version, START + day * DAY
        self.rows = [
            {"type": "session", "version": version, "id": session, "createdAt": self.time, "cwd": cwd, **header}
        ]
        if title:
            self.add("session/title", {"title": title, "source": {"kind": "user"}})

    def add(self, kind, data, **more):
        self.time += 1000
        self.rows.append({"type": kind, "seq": len(self.rows) - 1, "time": self.time, "data": data, **more})
        return self

    def user(self, words, source="user", op="append"):
        return self.add("user/message", {"content": text(words), "source": {"kind": source}}, surfaceOp=op)

    def reply(self, words, reasoning=""):
        content = [{"type": "reasoning", "text": reasoning}, *text(words)]
        return self.add("assistant/message", {"message": {"content": content}}, surfaceOp="append")

    def tool(self, name, output, *, failed=False, **arguments):
        call = f"call_{len(self.rows)}"
        self.add("tool/call", {"callId": call, "name": name, "arguments": json.dumps(arguments)})
        result = {"toolCallId": call, "content": text(output), "isError": failed}
        message = result if self.version >= 4 else {"content": [{"type": "tool-result", **result}]}
        return self.add("tool/result", {"message": message}, surfaceOp="append")

    def copy(self):
        return copy.deepcopy(self)

    @property
    def frames(self):
        return [frames.encode(events.serialise(row), True) for row in self.rows]

    def path(self, home):
        return type(home)(layout.log_file(home, self.cwd, self.id, layout.log_name(self.version)).path)

    def save(self, home, data=None):
        path = self.path(home)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(b"".join(self.frames) if data is None else data)
        return path
