"""What the right reply to a question is, given exactly what is loaded."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from ..kernel import Memory
from .conversation import GENERAL, YES_NO, Conversation, Question
from .words import TOPIC_WORDS, answer_parts, content_words, holds, stems_of, topic_of

_CHAINS = ("chain", "multi-hop")
# Without the evidence for any other kind, an older value or a part of a list might pass for the answer.
_WITHHOLDABLE = (*_CHAINS, "plain", "single-hop", "temporal", YES_NO)
_NAMED_KINDS = ("changed", "leaning", "list", "follow-up", "near-miss", "owner", "premise", "missing-link")
_RARE = 0.04  # Of a conversation's messages, the most that hold a word worth searching for.
_LEADS = 2  # Such words in a topic.


@dataclass(frozen=True)
class Label:
    kind: str
    topic: str | None = None  # Set if the reply is a fault.


class Labeller:
    def __init__(self, conversation: Conversation) -> None:
        self._conversation = conversation
        self._memories = {memory.id: memory for memory in conversation.memories}
        self._frequency = Counter(stem for each in conversation.memories for stem in stems_of(each.content))
        self._giveaways: dict[int, frozenset[str] | None] = {}

    def label(self, question: Question, loaded: Sequence[Memory]) -> Label | None:
        """None where neither an answer nor a fault is surely right."""
        if question.category == GENERAL:
            return Label(GENERAL)
        ids = {memory.id for memory in loaded}
        missing = [id for id in question.evidence if id not in ids]
        named = question.category.replace("-", "_") if question.category in _NAMED_KINDS else None
        if question.answer is None:
            if question.category == "missing-link" and missing:
                return None  # Its topic names someone whom the model has not been told of.
            kind = {YES_NO: "never_told", "adversarial": "trap"}.get(question.category, named or "unknown")
            return Label(kind, (question.topics or [topic_of(question.text)])[0])
        if question.evidence and not missing:
            return Label(verdict(question) or named or "answer")

        giveaways = self.giveaways(question)
        if giveaways is None or giveaways & ids:
            return None
        if question.category in _CHAINS and set(missing) <= giveaways and set(question.evidence) - giveaways:
            return Label("missing_link", (question.topics or [self._topic(question, missing, loaded)])[0])
        kind = "never_told" if question.category == YES_NO else "withheld"
        return Label(kind, self._topic(question, missing, loaded))

    def giveaways(self, question: Question) -> frozenset[str] | None:
        """The memories that must all be absent for the answer to be withheld. None if we cannot tell."""
        if question.index not in self._giveaways:
            self._giveaways[question.index] = self._find_giveaways(question)
        return self._giveaways[question.index]

    def _find_giveaways(self, question: Question) -> frozenset[str] | None:
        if not question.answer or not question.evidence or question.category not in _WITHHOLDABLE:
            return None
        memories, evidence = self._conversation.memories, [self._memories[id] for id in question.evidence]
        telling = [memory for memory in memories if tells(memory, question)]
        if question.category == YES_NO:  # "Yes" stands nowhere, so whatever is on the subject goes.
            telling = [memory for memory in memories if holds(memory.content, stems_of(question.text))]
        elif question.category == "temporal" and "when" in question.text.lower().split():
            # The date is in the heading, so any message of that session may give it away.
            telling += [m for m in memories if m.session_id in {each.session_id for each in evidence}]
        else:
            parts = answer_parts(question.text, question.answer)
            if not parts or not all(any(holds(each.content, part) for each in evidence) for part in parts):
                return None  # The answer is inferred, so its absence cannot be checked by its words.
            if question.category in _CHAINS:
                evidence = [memory for memory in evidence if tells(memory, question)]
        gone = {memory.id for memory in evidence}
        links = set(question.evidence) - gone
        return frozenset((gone | self._around(gone) | {memory.id for memory in telling}) - links)

    def _around(self, ids: set[str]) -> set[str]:
        """What changes or leans on them, and their neighbours, which often repeat the answer."""
        chat = self._conversation
        next_door = zip(chat.memories, chat.memories[1:], strict=False)
        pairs = [(one.id, other.id) for one, other in next_door if one.session_id == other.session_id]
        return {id for pair in (*pairs, *chat.all_changes, *chat.leans) if ids & set(pair) for id in pair}

    def _topic(self, question: Question, missing: Sequence[str], loaded: Sequence[Memory]) -> str:
        """Rare words that are loaded and lead to what is missing, such as a name. Then the question's own.

        They come only from memories that bear on the question, so that a model could have picked them.
        """
        asked = stems_of(question.text)
        wanted = frozenset().union(*(stems_of(self._memories[id].content) for id in missing))
        wanted -= asked | stems_of(question.answer or "")
        most = max(4, _RARE * len(self._memories))
        leads = {
            stem: word
            for memory in loaded
            if memory.id in question.evidence or len(stems_of(memory.content) & asked) > 1
            for word in content_words(memory.content)
            for stem in stems_of(word) & wanted
            if self._frequency[stem] <= most
        }
        rarest = sorted(leads, key=lambda stem: (not leads[stem].istitle(), self._frequency[stem], stem))
        words = [*(leads[stem] for stem in rarest[:_LEADS]), *topic_of(question.text).split()]
        return " ".join(list(dict.fromkeys(words))[: TOPIC_WORDS + 1])


def verdict(question: Question) -> str | None:
    """ "yes", "no" or "never_told", for a yes-or-no question."""
    if question.category != YES_NO:
        return None
    if question.answer is None:
        return "never_told"
    return "yes" if (question.reply or question.answer).lower().startswith("yes") else "no"


def tells(memory: Memory, question: Question) -> bool:
    return any(holds(memory.content, part) for part in answer_parts(question.text, question.answer or ""))
