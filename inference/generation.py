"""A local model as the kernel's loop sees it: messages in, a streamed reply out."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import mlx.core as mx

from ..kernel import Limits, PagefaultError, Reply
from ..kernel.prompt import Message
from .adapters import load_adapter, read_manifest
from .chat_format import ChatFormat
from .decoder import Decoder
from .loading import load_network
from .preset import choose_preset

_TOPIC_TOKENS = 16


@dataclass(frozen=True)
class LocalModel:
    """Greedy generation. With a `threshold`, the marker's probability decides whether to fault."""

    name: str
    format: ChatFormat
    decoder: Decoder
    limits: Limits
    threshold: float | None = None
    max_tokens: int = 1024
    activated: bool = False  # The adapter acts only from the last user turn on.

    @classmethod
    def open(
        cls, model: str | None = None, adapter: Path | str | None = None, *, bits: int | None = None
    ) -> Self:
        """An adapter brings its own base model, quantization, window size and threshold."""
        if adapter is None:
            preset = choose_preset(model=model)
            name = preset.model
            return cls(
                name, ChatFormat(name), Decoder(load_network(name, bits or preset.bits)), preset.window
            )
        manifest = read_manifest(Path(adapter))
        name = model or manifest.base_model
        manifest.check_base(name)
        network = load_network(name, manifest.bits)
        load_adapter(network, Path(adapter), manifest)
        return cls(
            name,
            ChatFormat(name),
            Decoder(network),
            manifest.limits,
            manifest.fault_threshold,
            activated=manifest.method == "alora",
        )

    def with_caution(self, caution: float) -> Self:
        threshold, limits = move_threshold(self.threshold, caution), move_limits(self.limits, caution)
        return replace(self, threshold=threshold, limits=limits)

    def reply(self, messages: Sequence[Message]) -> Reply:
        prompt, marker = self.format.encode_prompt(messages), self.format.marker
        active_from = self.format.last_turn_start(messages) if self.activated else 0

        def logits_after(reply: list[int]) -> mx.array:
            return self.decoder.logits(prompt + reply, active_from)

        logits = logits_after([])
        probability = float(mx.softmax(logits)[marker[0]])
        if self.threshold is not None:
            if probability >= self.threshold:
                return Reply(self._stream(logits_after, marker, len(marker) + _TOPIC_TOKENS), probability)
            logits = mx.where(mx.arange(logits.size) == marker[0], -mx.inf, logits)
        return Reply(self._stream(logits_after, [int(logits.argmax())], self.max_tokens), probability)

    def _stream(
        self, logits_after: Callable[[list[int]], mx.array], start: list[int], limit: int
    ) -> Iterator[str]:
        tokens, shown = list(start), 0
        while tokens[-1] not in self.format.stop_tokens:
            text = self.format.decode(tokens).rstrip("\ufffd")  # A character can span several tokens.
            yield text[shown:]
            shown = max(shown, len(text))
            if len(tokens) >= limit:
                return
            tokens.append(int(logits_after(tokens).argmax()))


def move_limits(limits: Limits, caution: float) -> Limits:
    return replace(limits, max_doubt=move_threshold(limits.max_doubt, caution) or 0.0)


def move_threshold(threshold: float | None, caution: float) -> float | None:
    """Shift it by `caution` in log-odds: above 0 the model faults sooner, and below 0 later."""
    if not -20 <= caution <= 20:
        raise PagefaultError(f"Caution must lie between -20 and 20, not {caution}.")
    if not caution:
        return threshold
    start = 0.5 if threshold is None else threshold
    odds = start * math.exp(-caution)
    return odds / (odds + (1 - start))
