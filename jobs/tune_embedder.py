"""Teaching the embedder how people talk: a LoRA that draws a message near its question and its subject.

Untuned, an encoder finds nothing in common between "she doubled it to 10" and a question about a dose.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import date
from itertools import groupby
from pathlib import Path
from random import Random

from ..evaluation.trials import LOCOMO, MESSY, SQUAD, Sources, Trial, open_trials
from ..inference.embedder import UNTUNED, Lora, SentenceEncoder
from ..kernel.paging.query import read_question
from ..kernel.paging.vectors import passage
from .fit_network import one_cycle

import mlx.core as mx  # isort: skip
import mlx.nn as nn  # isort: skip
from mlx.utils import tree_flatten  # isort: skip

_RANK, _RATE = 32, 1.5e-3
_STEPS = {MESSY: 4, LOCOMO: 12, SQUAD: 2}  # On one chat. Without the last two, it gets worse at such text.
_SHARPNESS = 50  # One over the softmax's temperature.
_LINKS = 0.5  # What they count for, beside the questions.
_QUESTIONS, _OTHER_MESSAGES = 24, 40  # In one step, which bounds its memory.


@dataclass(frozen=True)
class _Lesson:
    """From one chat, so that the wrong messages are as like the right ones as they will be in use."""

    messages: list[str]
    questions: list[str]
    evidence: mx.array  # (questions, messages)
    links: mx.array  # (pairs, 2): an earlier message, and one that changes it or leans on it.


def tune_embedder(conversations: Sources, out: Path) -> None:
    encoder = SentenceEncoder(UNTUNED)
    rng, untuned = Random(0), encoder.bert.parameters()
    with open_trials(conversations, None, len) as trials:
        chats = [list(each) for _, each in groupby(trials, lambda trial: id(trial.conversation))]
        lessons = [_lesson(chat, rng) for chat in chats for _ in range(_STEPS.get(chat[0].source, 1))]
    lora = dict(_no_change(encoder))

    def loss(lora: Lora, lesson: _Lesson) -> mx.array:
        encoder.bert.update(untuned)
        encoder.merge(lora)
        messages = encoder.vectors(lesson.messages)
        found = nn.log_softmax(_SHARPNESS * encoder.vectors(lesson.questions, query=True) @ messages.T)
        total: mx.array = -((found * lesson.evidence).sum(axis=1) / lesson.evidence.sum(axis=1)).mean()
        if not lesson.links.size:
            return total
        earlier, later = lesson.links.T
        alike = _SHARPNESS * messages[later] @ messages.T
        before = mx.where(mx.arange(len(messages)) < later[:, None], alike, -1e9)
        return total + _LINKS * mx.mean(nn.losses.cross_entropy(before, earlier))

    optimizer = one_cycle(_RATE, len(lessons))
    for lesson in rng.sample(lessons, len(lessons)):
        lora = optimizer.apply_gradients(mx.grad(loss)(lora, lesson), lora)
        mx.eval(lora, optimizer.state)
    with out.open("wb") as file:
        mx.save_safetensors(file, {name: each.astype(mx.float16) for name, each in lora.items()})


def _no_change(encoder: SentenceEncoder) -> Iterator[tuple[str, mx.array]]:
    mx.random.seed(0)
    for name, weight in dict(tree_flatten(encoder.bert.parameters())).items():
        if name.startswith("encoder.") and weight.ndim == 2:
            outputs, inputs = weight.shape
            yield f"{name}.a", mx.random.normal((_RANK, inputs), scale=(3 * inputs) ** -0.5)
            yield f"{name}.b", mx.zeros((outputs, _RANK))


def _lesson(trials: Sequence[Trial], rng: Random) -> _Lesson:
    chat, asked = trials[0].conversation, rng.sample(trials, min(len(trials), _QUESTIONS))
    links = sorted({*chat.all_changes, *chat.leans})
    others = rng.sample(chat.memories, min(len(chat.memories), _OTHER_MESSAGES))
    kept = {each.id for each in others}.union(*links, *(each.question.evidence for each in asked))
    said = {each.id: passage(each) for each in chat.memories if each.id in kept}
    ids = list(said)
    return _Lesson(
        list(said.values()),
        list(map(_as_embedded, asked)),
        mx.array([[id in each.question.evidence for id in ids] for each in asked]),
        mx.array([[ids.index(id) for id in pair] for pair in links]),
    )


def _as_embedded(trial: Trial) -> str:
    asked, speakers = trial.request, trial.kernel.pager.catalog.view(()).speakers
    return read_question(asked.question, asked.recent, asked.today or date.today(), speakers)[-1].text
