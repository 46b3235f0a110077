"""A local stand-in for OpenAI's, Anthropic's and Ollama's APIs, with their documented replies and errors."""

import json
import re
import threading
from collections import deque
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

HOLD = "hold"  # Silence after the text, until the stand-in's `released` is set.


@dataclass
class Failure:
    status: int
    message: str
    param: str | None = None


@dataclass
class Stream:
    """A reply that can end in "cut", "error" or HOLD. Any other ending is its stop reason."""

    text: str
    ending: str | None = None
    calls: tuple = ()  # Of tools: each a name and its arguments.


@dataclass
class Request:
    path: str
    headers: dict
    body: dict


def read_lockers(messages):
    """A model that knows only what its prompt says: the last locker number that the user gave."""
    texts = [m["content"] for m in messages if m["role"] != "assistant" and isinstance(m["content"], str)]
    if not (asked := re.search(r"my (\w+) locker\?$", texts[-1])):
        return "Noted."
    lines = [
        line for text in texts for line in text.splitlines() if not re.search("outdated|^Assistant", line)
    ]
    known = re.findall(rf"{asked[1]} locker is (\d+)", "\n".join(lines))
    return f"It is **{known[-1]}**." if known else f"CONTEXT_NEEDED: {asked[1]} locker"


@dataclass
class StandIn:
    """Gives the queued replies, and after them reads lockers."""

    replies: deque = field(default_factory=deque)
    requests: list = field(default_factory=list)
    released: threading.Event = field(default_factory=threading.Event)

    def __enter__(self):
        self.server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.server.standin = self
        self.url = f"http://127.0.0.1:{self.server.server_port}"
        self.model = f"{self.url}/v1#reader"
        threading.Thread(target=self.server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *exception):
        self.released.set()
        self.server.shutdown()
        self.server.server_close()


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *arguments):
        """Keep the test output clean."""

    def do_POST(self):
        standin, claude = self.server.standin, self.path == "/v1/messages"
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        standin.requests.append(Request(self.path, {k.lower(): v for k, v in self.headers.items()}, body))
        reply = standin.replies.popleft() if standin.replies else None
        if isinstance(reply, Failure):
            return self.send_json(reply.status, error_body(reply, claude))
        if self.path == "/v1/embeddings":
            rows = [{"index": i, "embedding": letters(text)} for i, text in enumerate(body["input"])]
            return self.send_json(200, {"object": "list", "model": body["model"], "data": rows[::-1]})
        reply = reply or read_lockers(
            [{"role": "system", "content": body.get("system", "")}, *body["messages"]]
        )
        reply = Stream(reply) if isinstance(reply, str) else reply
        self.send_response(200)
        if self.path == "/api/chat":
            self.end_headers()
            self.wfile.writelines(f"{json.dumps(line)}\n".encode() for line in ollama_lines(reply))
            return None
        self.send_header("content-type", "text/event-stream")
        self.end_headers()
        try:
            for event in (claude_events if claude else openai_events)(reply):
                if event == HOLD:
                    standin.released.wait()
                    continue
                name = f"event: {event['type']}\n" if claude else ""
                self.wfile.write(
                    f"{name}data: {event if event == '[DONE]' else json.dumps(event)}\n\n".encode()
                )
        except ConnectionError:
            return None
        return None

    def send_json(self, status, value):
        self.send_response(status)
        self.send_header("content-type", "application/json")
        self.send_header("retry-after-ms", "1")
        self.end_headers()
        self.wfile.write(json.dumps(value).encode())


def letters(text):
    return [float(text.lower().count(letter)) + 0.01 for letter in "abcdefghijklmnopqrstuvwxyz"]


def error_body(failure, claude):
    if claude:
        return {"type": "error", "error": {"type": "api_error", "message": failure.message}}
    return {"error": {"message": failure.message, "type": "api_error", "param": failure.param, "code": None}}


def openai_events(reply):
    def chunk(delta, reason=None):
        choice = {"index": 0, "delta": delta, "finish_reason": reason}
        return {
            "id": "c1",
            "object": "chat.completion.chunk",
            "created": 1,
            "model": "m",
            "choices": [choice],
        }

    yield chunk({"role": "assistant", "content": None})
    yield from (chunk({"content": piece}) for piece in re.findall(r"(?s).{1,5}", reply.text))
    for at, (name, arguments) in enumerate(reply.calls):
        yield chunk({"tool_calls": [{"index": at, "id": f"call{at}", "function": {"name": name}}]})
        for piece in re.findall(".{1,5}", json.dumps(arguments)):
            yield chunk({"tool_calls": [{"index": at, "function": {"arguments": piece}}]})
    if reply.ending == "error":
        yield error_body(Failure(500, "Overloaded"), claude=False)
    elif reply.ending == HOLD:
        yield from (HOLD, chunk({}, "stop"), "[DONE]")
    elif reply.ending != "cut":
        yield from (chunk({}, reply.ending or "stop"), chunk({}) | {"choices": []}, "[DONE]")


def ollama_lines(reply):
    yield {"message": {"role": "assistant", "content": "", "thinking": "Hm."}, "done": False}
    for piece in re.findall(r"(?s).{1,5}", reply.text):
        yield {"message": {"role": "assistant", "content": piece}, "done": False}
    for at, (name, arguments) in enumerate(reply.calls):
        call = {"id": f"call{at}", "function": {"name": name, "arguments": arguments}}
        yield {"message": {"role": "assistant", "content": "", "tool_calls": [call]}, "done": False}
    if reply.ending == "error":
        yield {"error": "Overloaded"}
    elif reply.ending != "cut":
        yield {
            "message": {"role": "assistant", "content": ""},
            "done": True,
            "done_reason": reply.ending or "stop",
        }


def claude_events(reply):
    usage = {"input_tokens": 1, "output_tokens": 1}
    message = {
        "id": "m1",
        "type": "message",
        "role": "assistant",
        "model": "m",
        "content": [],
        "usage": usage,
    }
    yield {"type": "message_start", "message": message}
    yield {"type": "content_block_start", "index": 0, "content_block": {"type": "thinking", "thinking": ""}}
    yield {"type": "content_block_delta", "index": 0, "delta": {"type": "thinking_delta", "thinking": "Hm."}}
    yield from ({"type": "content_block_stop", "index": 0}, {"type": "ping"})
    yield {"type": "content_block_start", "index": 1, "content_block": {"type": "text", "text": ""}}
    for piece in re.findall(r"(?s).{1,5}", reply.text):
        yield {"type": "content_block_delta", "index": 1, "delta": {"type": "text_delta", "text": piece}}
    for at, (name, arguments) in enumerate(reply.calls):
        block = {"type": "tool_use", "id": f"call{at}", "name": name, "input": {}}
        yield {"type": "content_block_start", "index": 2 + at, "content_block": block}
        for piece in re.findall(".{1,5}", json.dumps(arguments)):
            delta = {"type": "input_json_delta", "partial_json": piece}
            yield {"type": "content_block_delta", "index": 2 + at, "delta": delta}
    if reply.ending == "error":
        yield error_body(Failure(529, "Overloaded"), claude=True)
    elif reply.ending == HOLD:
        yield HOLD
    elif reply.ending != "cut":
        yield {"type": "content_block_stop", "index": 1}
        yield {"type": "message_delta", "delta": {"stop_reason": reply.ending or "end_turn"}, "usage": usage}
        yield {"type": "message_stop"}
