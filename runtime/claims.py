"""Keeping a model from saying that it will remember, or has forgotten, when that is not so."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from ..kernel import Model, Profile, Reply
from ..kernel.profile import profile_of
from ..kernel.prompt import Message
from ..kernel.text.reasoning import without_reasoning

NOT_ERASED = "Nothing was erased. To erase something, say “forget my …” and name it."
NOT_STORED = "This is not being stored, so it will not be remembered."
NOT_PINNED = "It is stored but not pinned. To pin something, say “remember that …”."

_I_WILL = (
    r"\bI(?:'ll| will| shall|'m going to| am going to)(?: (?:\w+ly|be sure to|make sure to|try to|always"
    r"|now))?"
)
_I_HAVE = r"\bI(?:'ve| have)?(?: (?:\w+ly|now|just|also|already))?"
_I_WONT = r"\bI(?: won't| will not|'ll never| will never|'ll no longer| will no longer| no longer)"
_IT = r"(?:it|that|this|them|those|everything|all|about|you|your|what)\b"
_ERASED = r"(?:erased|deleted|removed|wiped|cleared|purged)"
_MEMORY = r"(?:from|in|to) (?:my |your |the |long-term )*(?:memory|memories|records)\b"

_FORGETS = re.compile(
    rf"(?:{_I_WILL} forget|{_I_HAVE} forgotten) {_IT}|{_I_WONT} (?:remember|store|retain) {_IT}"
    rf"|(?:{_I_HAVE} {_ERASED}|{_I_WILL} (?:erase|delete|remove|wipe|clear)) .{{0,80}}{_MEMORY}"
    r"|\bconsider (?:it|that|them) forgotten",
    re.IGNORECASE,
)
# These are claims about memory only in a reply to a message that speaks of forgetting.
_FORGETS_IF_ASKED = re.compile(
    rf"{_I_WILL} (?:forget|erase|delete|wipe)\b|{_I_HAVE} (?:forgot(?:ten)?|erased|deleted|wiped) {_IT}"
    rf"|{_I_HAVE} (?:removed|cleared) (?:your|that|it)\b(?! from (?!my|mem))|{_I_WONT} (?:keep|save"
    r"|remember)\b"
    rf"|\b(?:it|that|this|they|your \w+(?: \w+){{0,3}}?)(?:'s| is| are| has| have)(?: now| been| all"
    rf"| \w+ly){{0,3}} "
    rf"(?:forgotten|gone|{_ERASED})(?: {_MEMORY}| for good| now)?\W*$"
    rf"|^\W*(?:(?:ok|okay|sure|done)\W+)?(?:done|forgotten|{_ERASED})\W*$",
    re.IGNORECASE,
)
_REMEMBERS = re.compile(
    rf"{_I_WILL} (?:remember\b|(?:keep|bear) .{{0,40}}in mind|make a note)|{_I_WONT} forget\b"
    rf"|{_I_HAVE} (?:(?:saved|stored|noted|memori[sz]ed|recorded) {_IT}|made a note"
    rf"|added .{{0,60}}{_MEMORY})",
    re.IGNORECASE,
)
_PINS = re.compile(rf"(?:{_I_HAVE} pinned|{_I_WILL} pin) {_IT}", re.IGNORECASE)
_SPEAKS_OF_FORGETTING = re.compile(
    r"\b(?:forg[eo]t|eras|delet|remov|wip|purg|scrub|unlearn|memor|remember|rid of)", re.IGNORECASE
)
_MAY_OPEN_A_CLAIM = re.compile(r" ?(?:\bI\b|\bConsider\b|\b(?:C|Co|Con|Cons|Consi|Consid|Conside)$)| $")
_SENTENCE = re.compile(r".*?(?:[.!?](?=\s)|\n)", re.DOTALL)
_LONGEST_CLAIM = 200  # Characters. No more than this is ever held back.


@dataclass(frozen=True)
class TruthfulModel:
    """Replaces each false claim with what is so. Text is held back only while it could become one."""

    model: Model
    question: str
    may_store: Callable[[], bool]
    pinned: bool = False  # This turn pins what it was asked to.
    has_tools: bool = False  # Then "I've deleted it" may be true of a file.

    @property
    def profile(self) -> Profile:
        return profile_of(self.model)

    def reply(self, messages: Sequence[Message]) -> Reply:
        reply = self.model.reply(messages)
        return replace(reply, pieces=self._corrected(without_reasoning(reply.pieces)))

    def _corrected(self, pieces: Iterable[str]) -> Iterator[str]:
        asked = not self.has_tools and bool(_SPEAKS_OF_FORGETTING.search(self.question[:1000]))
        corrections: set[str] = set()
        for text, suspect in _spans(pieces, whole_sentences=asked):
            if not suspect or not (correction := self._correction(text.replace("’", "'"), asked)):
                yield text
            elif correction not in corrections:
                corrections.add(correction)
                yield text.replace(text.strip(), correction)

    def _correction(self, sentence: str, asked: bool) -> str | None:
        if _REMEMBERS.search(sentence) or _PINS.search(sentence):
            if not self.may_store():
                return NOT_STORED
            if _PINS.search(sentence) and not self.pinned:
                return NOT_PINNED
        if not self.may_store() and re.search(_I_WONT, sentence) and not asked:
            return None  # It is right that it will not remember this.
        return (
            NOT_ERASED
            if _FORGETS.search(sentence) or (asked and _FORGETS_IF_ASKED.search(sentence))
            else None
        )


def _spans(pieces: Iterable[str], *, whole_sentences: bool) -> Iterator[tuple[str, bool]]:
    """The same text, cut so that whatever may be a claim is one span, marked true."""
    held = ""
    for piece in pieces:
        held += piece
        while held:
            opening = None if whole_sentences else _MAY_OPEN_A_CLAIM.search(held)
            start = 0 if whole_sentences else opening.start() if opening else len(held)
            sentence = _SENTENCE.match(held)
            if not (start or sentence or len(held) > _LONGEST_CLAIM):
                break
            end = start or (sentence.end() if sentence else len(held))
            yield held[:end], not start
            held = held[end:]
    if held:
        yield held, True
