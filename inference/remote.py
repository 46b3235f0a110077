"""Models and embedders behind an API, through their makers' client libraries."""

import base64
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from ..kernel import Limits, Reply
from ..kernel.prompt import Message
from .endpoints import Endpoint, RemoteError, find_endpoint

_BREAK = "\u200b"  # A space of no width.
# The first character of <|im_end|>, </s>, <start_of_turn>, [INST] and the like. <topic> is our own prompt's.
_CONTROL = re.compile(r"<(?!topic>)(?=[^\s<>]{1,64}>)|\[(?=/?g?[A-Z][A-Z_]+\]|e~\[)|\](?=~!?b[\[\]])")
_EMBEDDING_BATCH = 64
_EMBEDDED_CHARACTERS = 1000  # It fits an encoder of 512 tokens, and keywords cover the rest.
_PREFIXES = {"nomic-embed": ("search_document: ", "search_query: "), "e5-": ("passage: ", "query: ")}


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
    image: Image | None = None  # Shown with the last message.

    @classmethod
    def open(cls, endpoint: Endpoint) -> Self:
        return cls(endpoint, _client(endpoint))

    @property
    def name(self) -> str:
        return self.endpoint.name

    def reply(self, messages: Sequence[Message]) -> Reply:
        return Reply(self._stream([{**each, "content": as_text(each["content"])} for each in messages]))

    def _stream(self, messages: list[dict[str, Any]]) -> Iterator[str]:
        chunks = self._claude(messages) if self.endpoint.kind == "claude" else self._openai(messages)
        spoke, ending = False, None
        try:
            for text, reason in chunks:
                spoke, ending = spoke or bool(text.strip()), reason or ending
                yield text.replace(_BREAK, "")  # Even if empty, so that a thinking model can be stopped.
        except RemoteError as error:
            if self.image and re.search("image|vision|multimodal", str(error).removeprefix(self.name), re.I):
                raise RemoteError(f"This model cannot see the image. {error}") from None
            raise
        if ending is None:
            raise RemoteError(f"{self.name}: the reply broke off before its end.")
        if not spoke and ending not in ("stop", "end_turn"):  # Or it would pass for a refusal.
            raise RemoteError(
                f"{self.name} wrote nothing ({ending}, at a limit of {self.max_tokens} tokens)."
            )

    def _openai(self, messages: list[dict[str, Any]]) -> Iterator[tuple[str, str | None]]:
        import openai

        if self.image:
            url = f"data:{self.image.media_type};base64,{self.image.encoded}"
            _attach(messages[-1], {"type": "image_url", "image_url": {"url": url}})
        # OpenAI's newer models refuse the old name of the limit, and Ollama knows only that one.
        limit = "max_completion_tokens" if self.endpoint.kind == "openai" else "max_tokens"
        request = {"model": self.endpoint.model, "messages": messages, "stream": True, limit: self.max_tokens}
        with self.endpoint.explained(openai):
            try:
                stream = self.client.chat.completions.create(**request, temperature=0)
            except openai.BadRequestError as error:
                if error.param != "temperature":  # Reasoning models take none.
                    raise
                stream = self.client.chat.completions.create(**request)
            with stream:
                for chunk in stream:
                    for choice in chunk.choices or ():
                        yield (choice.delta and choice.delta.content) or "", choice.finish_reason

    def _claude(self, messages: list[dict[str, Any]]) -> Iterator[tuple[str, str | None]]:
        import anthropic

        if self.image:
            source = {"type": "base64", "media_type": self.image.media_type, "data": self.image.encoded}
            _attach(messages[-1], {"type": "image", "source": source})
        system = "\n\n".join(each["content"] for each in messages if each["role"] == "system")
        with (
            self.endpoint.explained(anthropic),
            self.client.messages.create(
                model=self.endpoint.model,
                system=system or anthropic.omit,
                messages=[each for each in messages if each["role"] != "system"],
                max_tokens=self.max_tokens,
                stream=True,
            ) as stream,
        ):
            for event in stream:
                if event.type == "content_block_delta":
                    yield event.delta.text if event.delta.type == "text_delta" else "", None
                elif event.type == "message_delta":
                    yield "", event.delta.stop_reason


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
        rows = []
        with self.endpoint.explained(openai):
            for start in range(0, len(inputs), _EMBEDDING_BATCH):
                reply = self.client.embeddings.create(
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
    return _CONTROL.sub(rf"\g<0>{_BREAK}", text.encode(errors="replace").decode())


def _attach(message: dict[str, Any], image: dict[str, Any]) -> None:
    message["content"] = [image, {"type": "text", "text": message["content"]}]


def _client(endpoint: Endpoint) -> Any:
    """Each package takes a second to import, so only the one in use is."""
    if endpoint.kind == "claude":
        import anthropic

        return anthropic.Anthropic(**endpoint.client_options(anthropic))
    import openai

    return openai.OpenAI(**endpoint.client_options(openai))
