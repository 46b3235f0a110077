"""How far a tune moves the model's voice: its loss on the base model's own replies to ordinary messages."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import mlx.core as mx
import mlx.nn as nn

from ..inference.adapters import adapter_off
from ..inference.generation import LocalModel
from ..inference.sampling import Sampling
from ..kernel import Window
from ..kernel.profile import NEVER_FAULT
from ..kernel.prompt import build_prompt

_REPLY_TOKENS = 40

# No training row has any of these.
MESSAGES = (
    "how do i descale a kettle",
    "My grandfather went into hospital last night.",
    "Write two lines to go with a retirement present.",
    "Is a whale a fish?",
    "finally paid off my student loan",
    "What should I look for in a second-hand sofa?",
    "Why do cats purr?",
    "i keep putting off my tax return, help",
    "Good afternoon!",
    "Explain compound interest to a child.",
    "can i give a hamster cucumber",
    "We won the pub quiz by one point.",
    "What is a good first houseplant?",
    "Put this more kindly: your report is late again.",
    "whats 18% of 250",
    "I have a long flight tomorrow and I hate flying.",
    "Who composed The Four Seasons?",
    "ideas for a 6 year olds party",
    "My neighbour's alarm has been ringing for an hour.",
    "How do I sort a dictionary by value in Python?",
)


def drift(
    model: LocalModel, messages: Sequence[str] = MESSAGES, tick: Callable[[], None] = lambda: None
) -> float:
    """The adapter's loss over the base model's, less 1.

    Replies are sampled at temperature 1, so the base model's loss is its entropy and the rest is drift.
    """
    base = tuned = 0.0
    for seed, message in enumerate(messages):
        prompt = build_prompt(Window(prompt_version=model.prompt_version), message)
        speaker = replace(
            model, threshold=NEVER_FAULT, max_tokens=_REPLY_TOKENS, sampling=Sampling(1.0, seed=seed)
        )
        start = len(model.format.encode_prompt(prompt))
        with adapter_off(model.decoder.network):
            list(speaker.reply(prompt).pieces)
            tokens = list(model.decoder.tokens)  # The prompt, and the reply as it was sampled.
            base += _loss(model, tokens, start)
        tuned += _loss(model, tokens, start)
        tick()
    model.decoder.clear()  # What it holds was computed without the adapter.
    return tuned / base - 1 if base else 0.0


def _loss(model: LocalModel, tokens: list[int], start: int) -> float:
    if len(tokens) == start:
        return 0.0
    logits = model.decoder.network(mx.array([tokens[:-1]]))[0, start - 1 :].astype(mx.float32)
    return float(nn.losses.cross_entropy(logits, mx.array(tokens[start:]), reduction="sum"))
