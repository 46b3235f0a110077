"""pagefault beside plain RAG, the whole chat and mem0: one model, one embedder, the same questions."""

import json
import os
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from http.server import BaseHTTPRequestHandler, HTTPServer
from importlib.util import find_spec
from itertools import groupby
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from ..data_prep.conversation import Conversation, open_conversation
from ..evaluation.baselines import whole_chat
from ..evaluation.compare import SYSTEMS, Counting, compare_models
from ..evaluation.models import CachedModel
from ..evaluation.predictions import EvalSet, predict
from ..evaluation.replies import Recalling, SavedReplies, together
from ..kernel import Memory, PagefaultError, Window
from ..kernel.paging.models import Embedder
from ..kernel.text.dates import write_day
from ..kernel.window import CountTokens, estimate_tokens
from .tables import Table, percent

_EXTRACTION_TOKENS = 2000  # mem0's own limit.
_COLUMNS = ["right, %", "errors", "seconds to ingest", "tokens to ingest"]


@dataclass
class _Endpoint:
    """As much of OpenAI's API as mem0 calls. It counts what the replies cost."""

    model: SavedReplies
    embedder: Embedder
    count_tokens: CountTokens
    is_searching: bool = False
    seconds: float = 0.0
    tokens: int = 0

    def answer(self, request: dict[str, Any]) -> dict[str, Any]:
        if "input" in request:
            vectors = self.embedder.embed(request["input"], query=self.is_searching)
            return {"data": [{"index": n, "embedding": list(map(float, v))} for n, v in enumerate(vectors)]}
        model, messages = Recalling(self.model), request["messages"]
        text = "".join(together([lambda: model.reply(messages)])[0].pieces)
        self.seconds += model.seconds
        self.tokens += sum(map(self.count_tokens, [text, *(each["content"] for each in messages)]))
        return {"choices": [{"message": {"role": "assistant", "content": text}}]}


@dataclass
class _Mem0:
    endpoint: _Endpoint
    server: HTTPServer
    worker: ThreadPoolExecutor = field(default_factory=lambda: ThreadPoolExecutor(1))
    memory: Any = None

    def call(self, function: Callable[..., Any], *args: Any, **options: Any) -> Any:
        """mem0 waits on another thread, because MLX must stay on this one."""
        result = self.worker.submit(function, *args, **options)
        while not result.done():
            self.server.handle_request()
        return result.result()

    def ingest(self, chat: Conversation, tick: Callable[[], None]) -> None:
        """A day at a time. The open-source mem0 takes no timestamp, so it is told the day."""
        self.endpoint.is_searching = False
        for day, group in groupby(chat.memories, lambda memory: memory.when.date()):
            messages = [{"role": each.source_role or "user", "content": each.content} for each in group]
            told = f"These messages are from {write_day(day)}. Take that as the Observation Date."
            self.call(self.memory.add, messages, user_id=chat.id, prompt=told, metadata={"day": str(day)})
            for _ in messages:
                tick()

    def search(self, chat: Conversation, question: str, most: int) -> Window:
        self.endpoint.is_searching = True
        found = self.call(self.memory.search, question, top_k=most, filters={"user_id": chat.id})["results"]
        facts = (Memory(each["memory"], source_timestamp=each["metadata"]["day"]) for each in found)
        return whole_chat(facts, self.endpoint.count_tokens)


@contextmanager
def _open_mem0(endpoint: _Endpoint) -> Iterator[_Mem0]:
    class Route(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            body = json.dumps(endpoint.answer(request)).encode()
            self.send_response_only(200)
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            self.wfile.write(body)

    with TemporaryDirectory() as folder, HTTPServer(("127.0.0.1", 0), Route) as server:
        os.environ.update(MEM0_TELEMETRY="false", MEM0_DIR=folder)  # It reads these as it is imported.
        os.environ.pop("OPENROUTER_API_KEY", None)  # With that, it would ignore our address.
        import mem0

        server.timeout = 0.01
        local = {"api_key": "none", "openai_base_url": f"http://127.0.0.1:{server.server_port}"}
        store = {"path": folder, "embedding_model_dims": len(endpoint.embedder.embed(["a"])[0])}
        settings = {
            "llm": {"provider": "openai", "config": local},
            "embedder": {"provider": "openai", "config": local},
            "vector_store": {"provider": "qdrant", "config": store},
            "history_db_path": str(Path(folder, "history.db")),
        }
        peer = _Mem0(endpoint, server)
        with peer.worker:
            peer.memory = peer.call(mem0.Memory.from_config, settings)
            yield peer
            peer.call(peer.memory.vector_store.client.close)


def run(questions: EvalSet, model: CachedModel, counting: Counting) -> list[Table]:
    if not find_spec("mem0"):
        raise PagefaultError('This needs mem0. In the checkout: uv pip install ".[mem0]"')
    if not (embedder := questions.embedder):
        raise PagefaultError("mem0 needs an embedder.")
    chats, profile, started = questions.conversations, questions.profile, time.monotonic()
    for chat in chats:
        open_conversation(chat, embedder=embedder).close()
    ours = [round(time.monotonic() - started, 1), 0]

    outcomes = compare_models(questions, model, counting, baselines=True).outcomes
    runs = {SYSTEMS[name]: (run, [0, 0] if name == "whole" else ours) for name, run in outcomes.items()}
    model = replace(model, adapter=None)
    endpoint = _Endpoint(
        model.at(None, _EXTRACTION_TOKENS), embedder, profile.count_tokens or estimate_tokens
    )
    with _open_mem0(endpoint) as peer:
        with counting("mem0 ingests", sum(len(chat.memories) for chat in chats)) as tick:
            for chat in chats:
                peer.ingest(chat, tick)
        asked = replace(questions, peer=lambda chat, text: peer.search(chat, text, profile.limits.memories))
        with counting("mem0", len(questions.questions)) as tick:
            runs["mem0"] = predict(asked, model.at(None), tick), [round(endpoint.seconds, 1), endpoint.tokens]
    rows: dict[str, list[float | None]] = {
        name: [percent([each.right for each in run]), sum(not each.right for each in run), *cost]
        for name, (run, cost) in runs.items()
    }
    return [Table(_title(chats, len(questions.questions)), _COLUMNS, rows)]


def _title(chats: Sequence[Conversation], questions: int) -> str:
    messages = sum(len(chat.memories) for chat in chats)
    return f"{questions} questions on {messages} messages of {', '.join(chat.id for chat in chats)}"
