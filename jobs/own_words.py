"""Replacing written answers by the base model's own, where those are right.

Taught short written answers, a capable model stops working things out. Taught its own words, it learns
only what it lacked: when to fault, and which memory holds.
"""

import json
import random
import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from ..data_prep.conversation import Question
from ..evaluation.models import CachedModel
from ..evaluation.replies import Recalling, SavedReplies, together
from ..evaluation.scoring import grade
from ..inference.chat_format import ChatFormat
from ..kernel.files import read_text, write_text
from ..kernel.profile import NEVER_FAULT
from ..kernel.prompt import Message
from ..kernel.protocol import screen
from ..training.examples import OPEN
from .progress import Note, Progress, Report, silent

Example = dict[str, Any]  # A row of a prepared file.

_TOKENS = 64
_SPARE_TOKENS = 16  # Over the written answer's.
_FIRST_PERSON = re.compile(r"\b(?:I|[Mm]y|[Ww]e|[Oo]ur)\b")
_WINDOWS_AT_ONCE = 6  # One window has too few questions to fill a batch.
# Said only while sampling. Untuned, a model pads an answer, talks of "the memories provided", and takes the
# instructions to forbid all that it knows.
_ANSWERING = "(Reply in one short sentence, after any working. Do not mention the memories.)"
_ASSISTING = "(Reply to that as any helpful assistant would, from your own knowledge.)"
_CHATTING = "(Reply in a sentence or two.)"
_NO_MEMORY = Message(role="system", content="You are a helpful, friendly assistant.")


@dataclass
class _Sampler:
    model: SavedReplies
    count_tokens: Callable[[str], int]
    seconds: float = 0.0  # That the replies first took, so that a resumed job stops at the same window.
    targets: Counter[str] = field(default_factory=Counter)

    def rewrite(self, rows: Sequence[Example]) -> list[Example]:
        sampled = together([partial(self._sample, row) for row in rows])
        self.seconds += sum(seconds for _, _, seconds in sampled)
        self.targets.update(origin for _, origin, _ in sampled if origin)
        return [row for row, _, _ in sampled if row["messages"][-1]["content"]]

    def _sample(self, row: Example) -> tuple[Example, str | None, float]:
        """The row with its target, where that came from, and how long it took."""
        model, prompt = Recalling(self.model), row["messages"]

        def say(messages: Sequence[Message], manner: str) -> str:
            *earlier, last = messages
            asked = Message(role=last["role"], content=f"{last['content']}\n\n{manner}")
            return "".join(screen(model.reply([*earlier, asked]).pieces))

        def ending_in(reply: str) -> Example:
            return row | {"messages": [*prompt, Message(role="assistant", content=reply)]}

        if prompt[-1]["role"] == "user":
            reply = say(prompt, _ASSISTING)
            if _talks_of_memories(reply):  # As it does when it is told news.
                said = prompt[-1]["content"].rpartition("\n\n")[2]
                reply = say([_NO_MEMORY, Message(role="user", content=said)], _CHATTING)
            marks = {"kind": "open", "cut": self.count_tokens(reply) >= _TOKENS - 2}
            return ending_in("" if _talks_of_memories(reply) else reply) | marks, "open", model.seconds
        if "question" not in row:
            return row, None, 0.0
        (*prompt, written), question = prompt, Question.from_dict(row["question"])
        for origin, messages in (("own", prompt), ("helped", row["evidence"])):
            reply = say(messages, _ANSWERING)
            if self._is_plain(reply, written["content"]) and grade(reply, question) == "right":
                return ending_in(reply), origin, model.seconds
        return row, "written", model.seconds

    def _is_plain(self, reply: str, written: str) -> bool:
        """What a model adds past its working is mostly made up. It may also answer as if it were the user."""
        spare = _SPARE_TOKENS * (2 if "=" in reply else 1)
        return (
            self.count_tokens(reply) <= self.count_tokens(written) + spare
            and not _talks_of_memories(reply)
            and bool(_FIRST_PERSON.search(written) or not _FIRST_PERSON.search(reply))
        )


def _talks_of_memories(reply: str) -> bool:
    """Or recites them, as the prompt has them."""
    return any(sign in reply.lower() for sign in ("memor", "user:"))


def use_own_words(
    data: Path, base: CachedModel, seconds: float, valid_windows: int | None = None, report: Report = silent
) -> float:
    """Rewrite the prepared files, with the windows that `seconds` suffice for. Return the time taken."""
    sampler = _Sampler(base.at(NEVER_FAULT, _TOKENS), ChatFormat(base.model).count_tokens)
    unanswered = _windows(data / OPEN)
    for name, most in (("valid", valid_windows), ("train", None)):
        windows, rows = _windows(path := data / f"{name}.jsonl"), []
        order = random.Random(0).sample(list(windows), len(windows))[:most]
        for start in range(0, len(order), _WINDOWS_AT_ONCE):
            batch = order[start : (done := min(len(order), start + _WINDOWS_AT_ONCE))]
            rows += sampler.rewrite([row for key in batch for row in windows[key] + unanswered.get(key, [])])
            fraction = max(sampler.seconds / seconds, done / len(order) if name == "train" else 0)
            report(Progress("Sampling", min(1, fraction), f"{done} windows of {name}"))
            if sampler.seconds >= seconds:
                break
        write_text(path, "".join(json.dumps(row) + "\n" for row in rows))
    (data / OPEN).unlink()
    counts = sampler.targets
    report(
        Note(
            f"There was time for {done:,} of {len(order):,} windows. The base model answered "
            f"{counts['own']:,} questions rightly, and {counts['helped']:,} with the evidence alone in view. "
            f"{counts['written']:,} keep their written answer, and {counts['open']:,} need no memory."
        )
    )
    return sampler.seconds


def _windows(path: Path) -> dict[str, list[Example]]:
    windows: dict[str, list[Example]] = {}
    for line in filter(None, read_text(path).split("\n")):
        row = json.loads(line)
        windows.setdefault(row["window"], []).append(row)
    return windows
