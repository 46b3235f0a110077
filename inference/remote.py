"""Models and embedders behind an API, through their makers' client libraries."""

import base64
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from ..kernel import Limits, Profile, Reply
from ..kernel.loop import Finish, FinishReason, ToolCall
from ..kernel.prompt import DEFAULT_VERSION, Message
from ..kernel.text.encoding import well_formed
from .apis.request import ApiRequest, Chunks, Stopped
from .endpoints import Declined, Endpoint, RemoteError, find_endpoint
from .options import Options, check_options

_BREAK = "\u200b"  # A space of no width.
# The first character of <|im_end|>, </s>, <start_of_turn>, [INST] and the like. <topic> is our own prompt's.
_CONTROL = re.compile(r"<(?!topic>)(?=[^\s<>]{1,64}>)|\[(?=/?g?[A-Z][A-Z_]+\]|e~\[)|\](?=~!?b[\[\]])")
_GO_ON = "Your reply was cut off. Go on exactly where it stops, and repeat none of it."
_ENDS_A_WORD = re.compile(r"[^\W\u2e80-\u9fff]|[.,;:!?)]")  # Chinese and Japanese have no spaces.
_EMBEDDING_BATCH = 64
_FEW_TEXTS = 16
_EMBEDDED_CHARACTERS = 1000  # It fits an encoder of 512 tokens, and keywords cover the rest.
_PREFIXES = {"nomic-embed": ("search_document: ", "search_query: "), "e5-": ("passage: ", "query: ")}
# By each vendor's word for it. After any other, such as "abort", the reply counts as broken off.
_FINISH_REASONS: dict[str, FinishReason] = {
    **dict.fromkeys(
        ("stop", "end_turn", "stop_sequence", "eos", "eos_token", "tool_calls", "tool_use"), "stop"
    ),
    **dict.fromkeys(("length", "max_tokens", "model_length", "model_context_window_exceeded"), "length"),
    **dict.fromkeys(("content_filter", "refusal"), "content_filter"),
}


@dataclass(frozen=True)
class Image:
    media_type: str
    data: bytes = field(repr=False)

    @property
    def encoded(self) -> str:
        return base64.b64encode(self.data).decode()


@dataclass(frozen=True)
class RemoteModel:
    """It gives no fault probability, so it faults only by writing the marker."""

    endpoint: Endpoint
    client: Any = field(repr=False)
    limits: Limits = field(default_factory=Limits)
    max_tokens: int = 1024
    image: Image | None = None  # Shown with the user's last message.
    options: Options = field(default_factory=dict)
    prompt_version: int = DEFAULT_VERSION  # An exported adapter keeps its own.
    scope: str | None = None  # Likewise.

    @classmethod
    def open(cls, endpoint: Endpoint) -> Self:
        return cls(endpoint, _client(endpoint))

    @property
    def name(self) -> str:
        return self.endpoint.name

    @property
    def profile(self) -> Profile:
        return Profile(self.prompt_version, self.limits, scope=self.scope)

    def reply(self, messages: Sequence[Message]) -> Reply:
        check_options(self.name, self.options)
        image = self.image and (self.image.media_type, self.image.encoded)
        sent = [{**each, "content": as_text(each["content"])} for each in messages]
        finish, gap = Finish(), ""
        # Only Ollama is sure to go on with a last message of its own. Claude refuses, and others start anew.
        if sent[-1]["role"] == "assistant" and not self.name.startswith("ollama:"):
            gap = " " if _ENDS_A_WORD.search(messages[-1]["content"][-1:]) else ""
            sent.append({"role": "user", "content": _GO_ON})

        def pieces() -> Iterator[str]:
            nonlocal finish
            spoke, reason, calls = False, None, []
            for chunk in self._chunks(ApiRequest(sent, self.max_tokens, self.options, image or None)):
                if isinstance(chunk, Stopped):
                    reason = chunk.reason
                elif isinstance(chunk, ToolCall):
                    calls.append(replace(chunk, arguments=re.sub(rf"{_BREAK}|\\u200b", "", chunk.arguments)))
                else:
                    chunk = gap + chunk if not spoke and chunk[:1].isalnum() else chunk
                    spoke = spoke or bool(chunk.strip())
                    yield chunk.replace(_BREAK, "")  # Even if empty, so that a thinking model can be stopped.
            finish = self._finish(reason, spoke, calls)

        return Reply(pieces(), finish=lambda: finish)

    def _chunks(self, request: ApiRequest) -> Chunks:
        if self.endpoint.kind == "claude":
            from .apis.claude import stream
        elif self.name.startswith("ollama:"):
            from .apis.ollama import stream
        else:
            from .apis.openai import stream
        try:
            yield from stream(self.endpoint, self.client, request)
        except RemoteError as error:
            if self.image and re.search("image|vision|multimodal", str(error).removeprefix(self.name), re.I):
                raise type(error)(f"This model cannot see the image. {error}") from None
            raise

    def _finish(self, reason: str | None, spoke: bool, calls: list[ToolCall]) -> Finish:
        if reason not in _FINISH_REASONS:
            raise RemoteError(f"{self.name}: the reply broke off before its end ({reason or 'no reason'}).")
        if (known := _FINISH_REASONS[reason]) == "stop":
            return Finish("tool_calls" if calls else "stop", tuple(calls))
        if spoke:
            return Finish(known)  # Half a tool call is no use.
        # Left empty, it would pass for "I don't have that in my memory".
        if known == "content_filter":
            raise Declined(f"{self.name} declined to reply ({reason}).")
        cause = "its context is full" if "context" in reason else f"at a limit of {self.max_tokens} tokens"
        raise Declined(f"{self.name} wrote nothing ({reason}, {cause}).")


class RemoteEmbedder:
    def __init__(self, name: str) -> None:
        if name.startswith("claude:"):
            raise RemoteError("Claude's API has no embeddings. Try ollama:nomic-embed-text.")
        self.name, self.endpoint = name, find_endpoint(name)
        self.client = _client(self.endpoint)
        model = self.endpoint.model.lower()
        self.prefixes = next((pair for family, pair in _PREFIXES.items() if family in model), ("", ""))

    def embed(self, texts: Sequence[str], *, query: bool = False) -> NDArray[np.float32]:
        import openai

        inputs = [self.prefixes[query] + as_text(text[:_EMBEDDED_CHARACTERS]) or " " for text in texts]
        rows, client = [], self.client
        if len(texts) <= _FEW_TEXTS:  # A turn may be waiting, and can go by keywords.
            client = client.with_options(max_retries=0, timeout=min(self.endpoint.timeout, 10 + len(texts)))
        with self.endpoint.explained(openai):
            for start in range(0, len(inputs), _EMBEDDING_BATCH):
                reply = client.embeddings.create(
                    model=self.endpoint.model,
                    input=inputs[start : start + _EMBEDDING_BATCH],
                    encoding_format="float",
                )
                rows += [item.embedding for item in sorted(reply.data, key=lambda item: item.index or 0)]
            if len(rows) != len(texts):
                raise RemoteError(f"{self.name} gave {len(rows)} vectors for {len(texts)} texts.")
            return np.array(rows, np.float32)


def as_text(text: str) -> str:
    """llama-server and Ollama read a control token's spelling as that token, so break each such spelling."""
    return _CONTROL.sub(rf"\g<0>{_BREAK}", well_formed(text))


def _client(endpoint: Endpoint) -> Any:
    """Each package takes a second to import, so only the one in use is."""
    if endpoint.kind == "claude":
        import anthropic

        return anthropic.Anthropic(**endpoint.client_options(anthropic))
    import openai

    return openai.OpenAI(**endpoint.client_options(openai))
