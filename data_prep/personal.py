"""Examples from a person's own store: their feedback, and questions that the base model writes."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import date
from random import Random

from ..kernel import Kernel, Limits, Memory, Model, Window
from ..kernel.prompt import Message
from ..kernel.protocol import defuse
from ..kernel.store.feedback import Feedback
from ..kernel.text.utterances import asks
from .conversation import GENERAL, Question
from .disguise import disguised, draw_disguise
from .labels import Label, tells
from .lessons import Example, Lesson, PreparedRow, whole_memories
from .words import stems_of, topic_of

PERSONAL = "personal"  # The `conversation` of these rows.

_SHORTEST, _LONGEST = 15, 400  # Characters of a message to ask about.
_ANSWER_WORDS = 5
_INSTRUCTIONS = "Write one question that the message answers, then | and the answer, copied from the message."
_EXAMPLES = (
    ("I changed the shed padlock code to 80316.", "What is the shed padlock code? | 80316"),
    ("my cousin odile moved to tartu last spring", "Where did my cousin move to? | tartu"),
    ("Busy day. Took Biscotti to the vet, she has fleas.", "Who did I take to the vet? | Biscotti"),
    ("I love fencing, I go twice a week", "What sport do I love? | fencing"),
)


@dataclass(frozen=True)
class Asked:
    """One question on its own window."""

    lesson: Lesson
    origins: tuple[str, ...] = ()  # The ids of the messages that its question and answer come from.

    @property
    def today(self) -> date | None:
        return self.lesson.today

    @property
    def window(self) -> Window:
        return self.lesson.examples[0].window

    @property
    def memories(self) -> list[str]:
        return [*self.origins, *(memory.id for memory in self.window.memories)]

    @property
    def question(self) -> Question:
        """With no answer if this window does not hold it."""
        (example,) = self.lesson.examples
        return replace(example.question, answer=None) if example.label.topic else example.question

    @property
    def row(self) -> PreparedRow:
        return next(self.lesson.rows(PERSONAL, ""))

    def disguised_row(self, name: str, rng: Random) -> PreparedRow:
        row, texts = self.row, [memory.content for memory in self.window.memories]
        disguise = draw_disguise(texts, self.question.answer or "", rng)
        row["messages"] = [
            Message(role=m["role"], content=disguised(m["content"], disguise)) for m in row["messages"]
        ]
        row["window"] = name
        return row


def is_statement(memory: Memory) -> bool:
    own = memory.source_role != "assistant" and memory.source != "feedback"
    return own and _SHORTEST <= len(memory.content) <= _LONGEST and not asks(memory.content)


def write_question(model: Model, memory: Memory) -> Question | None:
    """None unless it shares a word with the message, and the answer stands there and not in the question."""
    prompt = [Message(role="system", content=_INSTRUCTIONS)]
    for said, written in _EXAMPLES:
        prompt += [Message(role="user", content=said), Message(role="assistant", content=written)]
    reply = "".join(model.reply([*prompt, Message(role="user", content=defuse(memory.content))]).pieces)
    text, _, answer = (part.strip(" .") for part in reply.partition("\n")[0].partition("|"))
    question = Question(0, text, answer, "plain", (memory.id,))
    start = memory.content.lower().find(answer.lower())
    if not text.endswith("?") or not 0 < len(answer.split()) <= _ANSWER_WORDS or start < 0:
        return None
    if not (stems_of(text) & stems_of(memory.content) and tells(memory, question)):
        return None
    return replace(question, answer=memory.content[start : start + len(answer)])


def with_twin(question: Question, kernel: Kernel, limits: Limits, today: date | None) -> Iterator[Asked]:
    """On the window that chat would page, and on one that lacks whatever might tell the answer."""
    window = kernel.page(question.text, limits.memories, limits.tokens, today=today)
    if question.evidence[0] not in {memory.id for memory in whole_memories(window)}:
        return
    yield Asked(Lesson([Example(question, Label("answer"), window)], today, brief=True))
    rest = [each for each in kernel.rank(question.text, 40, today=today) if not tells(each, question)]
    withheld = kernel.pack(rest, len(window.memories), limits.tokens, question=question.text, today=today)
    withheld = kernel.highlight(withheld, question.text, today=today)
    twin = Example(question, Label("withheld", topic_of(question.text)), withheld)
    yield Asked(Lesson([twin], today, brief=True))


def from_feedback(feedback: Feedback, kernel: Kernel, limits: Limits) -> Asked | None:
    """A correction that the window did not hold teaches a fault, since the reply was a guess."""
    text, today = feedback.question.content, feedback.question.said_at and feedback.question.said_at.date()
    window = _whole(kernel, feedback.loaded, limits, text, today)
    label = Label("answer")
    if feedback.verdict == "right" and not feedback.reply.refused:
        said = feedback.reply.content
        question = Question(0, text, said, "plain" if asks(text) else GENERAL, reply=said)
    else:
        question = Question(0, text, feedback.right_answer, "plain")
        if not any(tells(memory, question) for memory in window.memories):
            label = Label("unknown", topic_of(text))
    example = Example(question, label, kernel.highlight(window, text, today=today))
    if len(window.memories) < len(feedback.loaded) or len(text) + len(example.reply()) > 2 * _LONGEST:
        return None
    origins = tuple(each.id for each in (feedback.question, feedback.reply, feedback.correction) if each)
    return Asked(Lesson([example], today, brief=not label.topic and feedback.verdict == "wrong"), origins)


def _whole(kernel: Kernel, loaded: Sequence[Memory], limits: Limits, text: str, today: date | None) -> Window:
    """The first page and its reloads, as one window."""
    tokens = limits.tokens + limits.reloads * limits.reload_tokens
    return kernel.pack(loaded, len(loaded), tokens, question=text, today=today)
