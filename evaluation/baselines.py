"""What people would use without pagefault: top-k retrieval, or the whole chat in the prompt."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Literal

import numpy as np

from ..data_prep.conversation import Conversation
from ..kernel import Answer, Kernel, Limits, Memory, Model, Window
from ..kernel.prompt import Message
from ..kernel.store.derived import FORMED
from ..kernel.text.dates import write_day
from ..kernel.text.reasoning import after_unopened_reasoning
from ..kernel.window import CountTokens, lay_out, line

Baseline = Literal["rag", "whole"]

_DEPTH = 100
_FUSION = 60  # The customary constant of reciprocal rank fusion.
_INSTRUCTIONS = (
    "You are a helpful assistant. Answer questions about people and the past from these earlier messages. "
    "If they do not hold the answer, say that you do not know."
)


def rankings(kernel: Kernel, question: str) -> dict[str, list[Memory]]:
    """By BM25, nearest vectors and the two fused, on the kernel's own index, so only the ranking differs."""
    ranked = {"BM25": kernel.store.index.search(question, _DEPTH)}
    if vectors := kernel.pager.vectors:
        seqs = kernel.pager.catalog.view(()).seqs
        vector, matrix = vectors.embed_question(" ".join(question.split()), seqs), vectors.matrix(seqs)
        assert vector is not None and matrix is not None
        ranked["dense"] = seqs[np.argsort(-matrix.similarity(vector))[:_DEPTH]].tolist()
        fused: dict[int, float] = defaultdict(float)
        for found in ranked.values():
            for rank, seq in enumerate(found, 1):
                fused[seq] += 1 / (_FUSION + rank)
        ranked["hybrid"] = sorted(fused, key=lambda seq: -fused[seq])[:_DEPTH]
    memories = kernel.store.fetch({seq for found in ranked.values() for seq in found})
    return {name: [memories[seq] for seq in found if seq in memories] for name, found in ranked.items()}


def top_k(kernel: Kernel, question: str, limits: Limits) -> Window:
    """The best of the fused ranking, or of BM25 with no embedder, within the limits that the pager has."""
    *_, ranked = rankings(kernel, question).values()
    chosen: list[Memory] = []
    room = limits.tokens
    for memory in filter(_was_said, ranked):
        if len(chosen) < limits.memories and (tokens := kernel.count_tokens(_written([memory]))) <= room:
            chosen.append(memory)
            room -= tokens
    seqs = kernel.store.seqs(each.id for each in chosen)
    return whole_chat(sorted(chosen, key=lambda each: seqs[each.id]), kernel.count_tokens)


def whole_chat(memories: Iterable[Memory], count_tokens: CountTokens) -> Window:
    said = sorted(filter(_was_said, memories), key=lambda each: each.when)
    return Window(said, text := _written(said), count_tokens(text))


def plain_answer(
    model: Model, window: Window, question: str, earlier: Sequence[Memory], conversation: Conversation
) -> Answer:
    """One reply, with no fault, no highlight and no date worked out."""
    today, brief = conversation.today, conversation.brief
    asked = [f"Today is {write_day(today)}." if today else "", "Answer in a few words." * brief, question]
    messages = [
        Message(role="system", content=f"{_INSTRUCTIONS}\n\n{window.text}"),
        *(Message(role=turn.source_role or "user", content=turn.content) for turn in earlier),
        Message(role="user", content="\n\n".join(filter(None, asked))),
    ]
    text = after_unopened_reasoning("".join(model.reply(messages).pieces)).strip()
    return Answer(text, not text, [], window, None)


def _was_said(memory: Memory) -> bool:
    return memory.source != FORMED and memory.status != "superseded" and not memory.refused


def _written(memories: Sequence[Memory]) -> str:
    return lay_out((memory, line(memory, lambda text, day: text)) for memory in memories)
