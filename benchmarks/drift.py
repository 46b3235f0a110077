"""How far a tune moves the model's voice: its loss on the base model's own replies to ordinary messages."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from random import Random

import mlx.core as mx
import mlx.nn as nn

from ..data_prep.conversation import GENERAL, Question
from ..data_prep.synthetic.gauntlet import gauntlet
from ..inference.adapters import adapter_off
from ..inference.generation import LocalModel
from ..inference.sampling import Sampling
from ..kernel import Window
from ..kernel.profile import NEVER_FAULT
from ..kernel.prompt import build_prompt
from .tables import Table

_REPLY_TOKENS = 40


def messages(limit: int) -> list[Question]:
    """The gauntlet's greetings, statements and tasks, which no training row has."""
    found = {q.text: q for chat in gauntlet() for q in chat.questions if q.category == GENERAL}
    return Random(0).sample(list(found.values()), min(limit, len(found)))


def run(model: LocalModel, asked: list[Question], tick: Callable[[], None] = lambda: None) -> Table:
    """Replies are sampled at temperature 1, so the base model's loss is its entropy and the rest is drift."""
    network, losses = model.decoder.network, defaultdict(list)
    for seed, question in enumerate(asked):
        prompt = build_prompt(Window(prompt_version=model.prompt_version), question.text)
        speaker = replace(
            model, threshold=NEVER_FAULT, max_tokens=_REPLY_TOKENS, sampling=Sampling(1.0, seed=seed)
        )
        start = len(model.format.encode_prompt(prompt))
        with adapter_off(network):
            list(speaker.reply(prompt).pieces)
            tokens = list(model.decoder.tokens)  # The prompt, and the reply as it was sampled.
            base = _loss(model, tokens, start)
        scored = len(tokens) - start, base, _loss(model, tokens, start)
        losses["greetings and statements" if question.small_talk else "tasks and questions"].append(scored)
        losses["all"].append(scored)
        tick()
    model.decoder.clear()  # What it holds was computed without the adapter.
    rows: dict[str, list[float | None]] = {}
    for group, found in sorted(losses.items()):
        count, before, after = map(sum, zip(*found, strict=True))
        rows[group] = [len(found), *(round(x, 3) for x in (before / count, after / count, after / before))]
    return Table("Loss on the base model's own replies", ["replies", "base", "tuned", "ratio"], rows)


def _loss(model: LocalModel, tokens: list[int], start: int) -> float:
    if len(tokens) == start:
        return 0.0
    logits = model.decoder.network(mx.array([tokens[:-1]]))[0, start - 1 :].astype(mx.float32)
    return float(nn.losses.cross_entropy(logits, mx.array(tokens[start:]), reduction="sum"))
