"""A scripted model on loopback, for the real host to talk to.

It streams both dialects that DSH has used: `/messages` (0.2) and `/chat/completions` (0.1).
Any other path gets a 404, which makes the host send images inline instead of uploading them.
"""

from __future__ import annotations

import json
import threading
from collections import deque
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

Json = dict[str, Any]

SUMMARY = "Summary: the user and the assistant looked through the demo project."
TITLE = "Demo conversation"
_COMPACTING = "x-deepseek-harness-compact"
_PIECE = 24  # characters per streamed delta


@dataclass(frozen=True)
class Call:
    """One tool call for the host to run."""

    name: str
    arguments: Mapping[str, Any]


@dataclass(frozen=True)
class Reply:
    """One model response. With `hang` the stream stays open and never finishes; `error` refuses the request."""

    text: str = ""
    reasoning: str = ""
    calls: tuple[Call, ...] = ()
    hang: bool = False
    error: str = ""


def tool(name: str, text: str = "", /, **arguments: Any) -> Reply:
    """A reply that calls one tool, after saying `text`."""
    return Reply(text, calls=(Call(name, arguments),))


@dataclass(frozen=True)
class Request:
    """One request as received. Header names are lower case."""

    path: str
    headers: Mapping[str, str]
    body: Json

    @property
    def is_step(self) -> bool:
        return bool(self.body.get("tools")) and _COMPACTING not in self.headers

    def texts(self, role: str) -> list[str]:
        """Return the text of every message with this role, oldest first."""
        found: list[str] = []
        for message in self.body.get("messages", []):
            if message.get("role") != role:
                continue
            content = message.get("content") or []
            if isinstance(content, str):
                found.append(content)
            else:
                found.extend(b["text"] for b in content if b.get("type") == "text")
        return found

    def __contains__(self, text: str) -> bool:
        """Whether the model was shown this text anywhere: system prompt, messages or tool results."""
        return json.dumps(text, ensure_ascii=False)[1:-1] in json.dumps(self.body, ensure_ascii=False)


class Model:
    """Answers each request from the script of the newest prompt it contains."""

    def __init__(self, fallback: Reply | None = None) -> None:
        self.requests: list[Request] = []
        self.hanging = threading.Event()  # set once a `hang` reply has been streamed
        self._fallback = fallback or Reply("Noted.")
        self._scripts: dict[str, deque[Reply]] = {}
        self._lock = threading.Lock()
        self._closed = threading.Event()
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), self._handler())

    @property
    def url(self) -> str:
        return f"http://127.0.0.1:{self._server.server_port}"

    def on(self, prompt: str, *replies: Reply) -> str:
        """Queue replies for user messages containing `prompt`, and return `prompt`."""
        with self._lock:
            self._scripts.setdefault(prompt, deque()).extend(replies)
        return prompt

    def steps(self, prompt: str = "") -> list[Request]:
        """The agent's requests that hold `prompt`, oldest first. Requests for titles and summaries are left out."""
        with self._lock:
            return [r for r in self.requests if r.is_step and any(prompt in text for text in r.texts("user"))]

    def __enter__(self) -> Model:
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._closed.set()
        self._server.shutdown()
        self._server.server_close()

    def _answer(self, request: Request) -> tuple[int, Reply]:
        with self._lock:
            self.requests.append(request)
            return len(self.requests), self._choose(request)

    def _choose(self, request: Request) -> Reply:
        if _COMPACTING in request.headers:
            return Reply(SUMMARY)
        if not request.body.get("tools"):  # the host asks for titles without tools
            return Reply(TITLE)
        for text in reversed(request.texts("user")):
            for prompt, replies in self._scripts.items():
                if prompt in text:
                    return replies.popleft() if replies else self._fallback
        return self._fallback

    def _handler(self) -> type[BaseHTTPRequestHandler]:
        model = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self) -> None:
                raw = self.rfile.read(int(self.headers.get("content-length", 0)))
                is_json = "json" in self.headers.get("content-type", "")
                headers = {name.lower(): value for name, value in self.headers.items()}
                request = Request(self.path, headers, json.loads(raw) if is_json else {})
                number, reply = model._answer(request)
                if reply.error:
                    self.send_response(400)
                    self.end_headers()
                    self.wfile.write(json.dumps({"error": {"message": reply.error}}).encode())
                    return
                if self.path.endswith("/messages"):
                    stream = _messages(reply, number, len(raw) // 4)
                elif self.path.endswith("/chat/completions"):
                    stream = _chat(reply, number, len(raw) // 4)
                else:
                    self.send_error(404)
                    return
                self.send_response(200)
                self.send_header("content-type", "text/event-stream")
                self.end_headers()
                try:
                    for event in stream:
                        self.wfile.write(event.encode())
                except ConnectionError:  # the host cancelled or was killed
                    return
                if reply.hang:
                    model.hanging.set()
                    model._closed.wait()

            def log_message(self, format: str, *args: Any) -> None:
                pass

        return Handler


def _pieces(text: str) -> Iterator[str]:
    return (text[i : i + _PIECE] for i in range(0, len(text), _PIECE))


def _messages(reply: Reply, number: int, tokens: int) -> Iterator[str]:
    def event(kind: str, **fields: Any) -> str:
        return f"event: {kind}\ndata: {json.dumps({'type': kind, **fields})}\n\n"

    blocks: list[tuple[Json, list[Json]]] = []
    for kind, text in (("thinking", reply.reasoning), ("text", reply.text)):
        if text:
            deltas = [{"type": f"{kind}_delta", kind: piece} for piece in _pieces(text)]
            blocks.append(({"type": kind, kind: ""}, deltas))
    for i, call in enumerate(reply.calls):
        start = {"type": "tool_use", "id": f"call_{number}_{i}", "name": call.name, "input": {}}
        arguments = json.dumps(call.arguments, ensure_ascii=False)
        blocks.append((start, [{"type": "input_json_delta", "partial_json": arguments}]))

    usage = {"input_tokens": tokens, "output_tokens": 0}
    yield event("message_start", message={"id": f"msg_{number}", "role": "assistant", "usage": usage})
    for index, (start, deltas) in enumerate(blocks):
        yield event("content_block_start", index=index, content_block=start)
        for delta in deltas:
            yield event("content_block_delta", index=index, delta=delta)
        yield event("content_block_stop", index=index)
    if not reply.hang:
        stop = {"stop_reason": "tool_use" if reply.calls else "end_turn"}
        yield event("message_delta", delta=stop, usage={"output_tokens": len(reply.text) // 4 + 1})
        yield event("message_stop")


def _chat(reply: Reply, number: int, tokens: int) -> Iterator[str]:
    def chunk(delta: Json, finish: str | None = None, **fields: Any) -> str:
        choice = {"index": 0, "delta": delta, "finish_reason": finish}
        return f"data: {json.dumps({'id': f'msg_{number}', 'choices': [choice], **fields})}\n\n"

    for key, text in (("reasoning_content", reply.reasoning), ("content", reply.text)):
        for piece in _pieces(text):
            yield chunk({key: piece})
    for i, call in enumerate(reply.calls):
        function = {"name": call.name, "arguments": json.dumps(call.arguments, ensure_ascii=False)}
        entry = {"index": i, "id": f"call_{number}_{i}", "type": "function", "function": function}
        yield chunk({"tool_calls": [entry]})
    if not reply.hang:
        usage = {"prompt_tokens": tokens, "completion_tokens": len(reply.text) // 4 + 1}
        yield chunk({}, "tool_calls" if reply.calls else "stop", usage=usage)
        yield "data: [DONE]\n\n"
