"""What goes to an API, and what comes back."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from ...kernel.loop import ToolCall

# Added to the limit of a model whose thinking cannot be turned off, since thinking counts against it.
THINKING_TOKENS = 16_000

Json = dict[str, Any]


@dataclass(frozen=True)
class ApiRequest:
    messages: list[Json]
    max_tokens: int
    options: Mapping[str, Any]  # See `options.py`.
    image: tuple[str, str] | None = None  # Its media type and its base64. It goes with the user's message.

    @property
    def question_at(self) -> int:
        """Tool calls and their results may follow it."""
        return max(at for at, message in enumerate(self.messages) if message["role"] == "user")

    def with_part(self, part: Json) -> list[Json]:
        """The messages, with one more part before the text of the question."""
        messages, at = list(self.messages), self.question_at
        messages[at] = messages[at] | {"content": [part, {"type": "text", "text": messages[at]["content"]}]}
        return messages


@dataclass(frozen=True)
class Stopped:
    reason: str  # In the vendor's words.


Chunks = Iterator[str | ToolCall | Stopped]  # Text is empty while the model thinks.
