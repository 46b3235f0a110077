"""What the user says of a reply. It is kept with the reply, so that erasure needs to know nothing of it."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from ..errors import PagefaultError
from ..memory import Memory
from ..text.words import stems
from .derived import sources
from .rows import CURRENT
from .store import Store
from .traits import FEEDBACK, is_formed

Verdict = Literal["right", "wrong", "unknowable"]

_ANSWER = " The right answer is: "
_QUOTED = 300  # Characters of the question that a correction repeats.


@dataclass(frozen=True)
class Feedback:
    question: Memory
    reply: Memory
    loaded: list[Memory]  # The first page and any reload.
    verdict: Verdict
    correction: Memory | None

    @property
    def right_answer(self) -> str | None:
        return self.correction.content.rpartition(_ANSWER)[2] if self.correction else None


def give_feedback(store: Store, reply_id: str, verdict: Verdict, correction: str = "") -> Memory | None:
    """Return the memory that a correction became. It repeats the question, so that the pager finds it."""
    if (verdict == "wrong") != bool(correction := correction.strip()):
        raise PagefaultError(
            "Say what the right answer is." if not correction else "Only a wrong reply is corrected."
        )
    with store.transaction():
        reply = store.require(reply_id)
        if not (question := _question_of(store, reply)):
            raise PagefaultError("That is not a model's reply, or its question has been erased.")
        store.annotate(reply.id, feedback=verdict)
        if not correction:
            return None
        return store.put(
            Memory(
                f"{' '.join(question.content.split())[-_QUOTED:]}{_ANSWER}{correction}",
                id=_correction_id(reply),
                source=FEEDBACK,
                source_role="user",
                session_id=reply.session_id,
                source_timestamp=datetime.now().astimezone(),
                metadata={
                    "sources": [question.id],
                    "corrects": _taken_from(store, reply, question, correction),
                },
            )
        )


def read_feedback(store: Store) -> Iterator[Feedback]:
    """Oldest first. One that has lost any of its memories is left out, since its verdict may rest on it."""
    for reply in store.select(f"{CURRENT} AND json_extract(metadata, '$.feedback') NOT NULL"):
        if not (question := _question_of(store, reply)):
            continue
        trace, verdict = reply.metadata["trace"], reply.metadata["feedback"]
        ids = reply.metadata["loaded"][: trace["paged"] + sum(trace["reloaded"])]
        loaded = [memory for memory in map(store.get, ids) if memory]
        correction = store.get(_correction_id(reply)) if verdict == "wrong" else None
        if len(loaded) == len(ids) and (correction or verdict != "wrong"):
            yield Feedback(question, reply, loaded, verdict, correction)


def _question_of(store: Store, reply: Memory) -> Memory | None:
    """Metadata can be anyone's, so it is checked."""
    match reply.metadata:
        case {"loaded": [*_, str(id)], "trace": {"paged": int(), "reloaded": list()}}:
            return store.get(id)
    return None


def _taken_from(store: Store, reply: Memory, question: Memory, right: str) -> list[str]:
    """The ids of what gave the reply its wrong answer. The pager never loads them without the correction."""
    asked, ids = stems(question.content), reply.metadata["loaded"][:-1]
    wrong = stems(reply.content) - asked - stems(right)
    told = [each for each in map(store.get, ids) if each and each.source_role != "assistant"]
    cited = {id for place, id in enumerate(ids) if place in (reply.metadata["trace"].get("sources") or ())}
    held = {each.id: stems(each.content) for each in told}
    # A wordy reply cites nothing, and then the memory that is most like the exchange stands in.
    alike = [each for each in told if held[each.id] & wrong and (each.id in cited or held[each.id] & asked)]
    best = sorted(alike, key=lambda each: len(held[each.id] & (wrong | asked)))[-1:]
    found = [each for each in alike if each.id in cited] or best
    return [id for each in found for id in (sources(each) if is_formed(each) else [each.id])]


def _correction_id(reply: Memory) -> str:
    return f"{reply.id}-correction"
