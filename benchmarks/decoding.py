"""Replies that quote a memory: our decoding, with and without drafts, against mlx-lm's."""

import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import takewhile
from statistics import median
from typing import Any

import mlx.core as mx
from mlx_lm.generate import generate_step

from ..inference.generation import LocalModel
from ..inference.hardware import this_machine
from ..kernel.prompt import Message

_MEMORIES = (
    "The spare key is under the blue flowerpot to the left of the garage, behind the rain barrel.",
    "Dr. Okafor said to take two tablets with breakfast for ten days, and then one every other day.",
    "Our train leaves Lyon at 14:52 from platform 3, and we change in Dijon for the one to Basel.",
    "For the soup, fry two onions, add a pound of red lentils and a litre of stock, and simmer for an hour.",
)
_REPLY_TOKENS = 48


def run(model: LocalModel, repeats: int) -> dict[str, Any]:
    """Timed from the first token on, so that reading the prompt does not count."""
    model = replace(model, threshold=None, max_tokens=_REPLY_TOKENS)

    def stock(messages: list[Message]) -> Iterator[str]:
        prompt = mx.array(model.format.encode_prompt(messages))
        tokens = (
            token for token, _ in generate_step(prompt, model.decoder.network, max_tokens=_REPLY_TOKENS)
        )
        return model.format.stream(takewhile(lambda token: token not in model.format.stop_tokens, tokens))

    ways: dict[str, Callable[[list[Message]], Iterator[str]]] = {
        "mlx_lm": stock,
        "ours_without_drafts": lambda messages: iter(replace(model, drafts=False).reply(messages).pieces),
        "ours": lambda messages: iter(model.reply(messages).pieces),
    }
    speeds: dict[str, list[float]] = {name: [] for name in ways}
    texts = {}
    for _ in range(repeats):  # In turn, so that a change in the machine's load falls on all alike.
        for name, way in ways.items():
            texts[name], speed = _time(way)
            speeds[name].append(speed)
    rates = {name: median(each) for name, each in speeds.items()}
    return {
        "machine": this_machine().chip,
        "model": model.name,
        "tokens_per_second": rates,
        "speedup": rates["ours"] / rates["mlx_lm"] if rates["mlx_lm"] else None,
        "same_text": texts["ours"] == texts["ours_without_drafts"] == texts["mlx_lm"],
        "replies": texts["ours"],
    }


def _time(way: Callable[[list[Message]], Iterator[str]]) -> tuple[list[str], float]:
    texts, tokens, seconds = [], 0, 0.0
    for memory in _MEMORIES:
        pieces = way([Message(role="user", content=f"Repeat this note word for word.\n\n{memory}")])
        first, started = next(pieces, ""), time.perf_counter()
        rest = list(pieces)
        seconds += time.perf_counter() - started
        tokens += len(rest)
        texts.append(first + "".join(rest))
    return texts, tokens / seconds
