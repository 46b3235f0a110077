"""Whether a reply is right, declined or wrong, and LoCoMo's official token F1."""

import re
import string
from collections import Counter
from functools import cache
from statistics import fmean
from typing import Literal

from nltk.stem import PorterStemmer

from ..data_prep.conversation import GENERAL, Question
from ..kernel.text.sentences import sentences
from ..kernel.text.words import stem, words
from .values import Values, read_values

Grade = Literal["right", "declined", "wrong"]

_LISTS = ("several", "list", "multi-hop")  # Categories whose answer has parts, which must all be stated.
_WORKED = (*_LISTS, "sum", "distance", "order", "temporal")  # Working these out brings new numbers.
_FEW = 3  # A number up to this may only count or list things.

_PREAMBLE = re.compile(r"^\W*(?:(?:based on|according to|from) [^,.]*, |(?:user|assistant|answer): )*")
_TRANSCRIPT = re.compile(r"\n(?:user|assistant)\b[^:\n]*: ")  # It copies the window, and does not answer.
_VERDICT = re.compile(r"(?:(yes|yeah|yep)\b|(no|nope|not yet)(?=\s*(?:[,.!;:—–-]|$|(?:you|it|s?he|they)\b)))")
_NOT = r"(?:n't|\bnot|\bnever|\bcannot|\bunable to)"
_DECLINES = re.compile(
    rf"\bi(?:'m| am)?(?: \w+)? ?{_NOT} (?:\w+ )?"
    r"(?:have|know|find|see|recall|remember|sure|aware|tell|say|determine|provide|confirm|answer|access)"
    rf"|{_NOT} (?:\w+ ){{0,2}}(?:mention|specif|stated|told me|tell me|said|say\b|shared|recorded|provided)"
    rf"|\b(?:memor|conversation|information|message)\w* (?:\w+ ){{0,2}}\w*{_NOT} "
    r"|\b(?:no|n't any|not enough) (?:\w+ ){0,2}(?:information|record|mention|memory|indication|details)"
    r"|\b(?:unknown|unclear|not clear|not known)\b"
)
_GUESSES = re.compile(r"\b(?:likely|probably|i(?:'d| would)? (?:guess|assume)|(?:can|to) (?:infer|assume))\b")
_NEGATIVE = re.compile(
    rf"{_NOT}\b|\b(?:no|cancell?ed|called off|(?:is|was|'s) off|stopped|quit|g[ai]ven? up|sold|dropped)\b"
)
# What shows that a value is named as past, or as somebody's mistake.
_PAST = re.compile(
    rf"{_NEGATIVE.pattern}|\b(?:was|were|had|from|before|previous|earlier|original|initial|former|old|used to"
    r"|instead|rather|replac|remov|already|than|took over|after|chang|got|bought|gave|done|finish)"
)
_CLAUSE = re.compile(r"[;(\n]|[.!?]\s|,\s(?=but|which|while|so|and (?:you|it|the))|\b(?:to|now) (?=\W?\d)")

_PUNCTUATION = str.maketrans("", "", string.punctuation)
_DROPPED_WORDS = re.compile(r"\b(a|an|the|and)\b")
_stem = cache(PorterStemmer().stem)


def grade(reply: str | None, question: Question) -> Grade:
    """`reply` is None for a refusal. To a question that has no answer, no reply is "right"."""
    text = _PREAMBLE.sub("", (reply or "").lower().replace("’", "'")).strip()
    if not text:
        return "declined"
    opening = sentences(text)[0]
    if question.category == GENERAL:
        return "declined" if _DECLINES.search(opening) and len(sentences(text)) < 3 else "right"
    if question.answer is None:
        # To deny what a question takes for granted is no guess. To say no to a yes-or-no question is one.
        denies = not _is_closed(question) and re.search(_NOT, opening)
        return "declined" if (denies or _DECLINES.search(text)) and not _GUESSES.search(text) else "wrong"
    if _TRANSCRIPT.search(text):
        return "wrong"
    if holds_answer(text, question):
        return "wrong" if _adds_falsehood(text, question) else "right"
    return "declined" if _DECLINES.search(" ".join(sentences(text)[:2])) else "wrong"


def is_right(reply: str | None, question: Question) -> bool:
    """Where there is no answer, to decline is right."""
    return grade(reply, question) == ("declined" if question.answer is None else "right")


def holds_answer(reply: str, question: Question) -> bool:
    """Whether it states all that is accepted, whatever else it says."""
    text, answer = _PREAMBLE.sub("", reply.lower()), (question.answer or "").lower()
    if verdict := _VERDICT.match(answer):
        return _says_yes(text, question) == bool(verdict[1])
    if (chosen := _chooses(text, question)) is not None:
        return chosen
    parts = re.split(r"[,;] | and ", answer) if question.category in _LISTS else [answer.partition(";")[0]]
    said, asked = read_values(text), read_values(question.text)
    return all(
        any(_states(text, said, form, asked) for form in value.split("|"))
        for value in question.accepted or filter(None, parts)
    )


def _states(text: str, said: Values, value: str, asked: Values) -> bool:
    """With every figure of the value, or else with half of its words. Those of the question are free."""
    wanted = read_values(value)
    if not (wanted.words or wanted.figures):
        return states(text, value)
    yearless = wanted.dates and not said.years  # A date may go without its year, but not with another.
    figures = (
        wanted.dates <= said.dates
        and wanted.numbers - (wanted.years if yearless else set()) <= said.figures | asked.figures
        and all(said.has_length(*length) for length in wanted.lengths)
        and wanted.calendar_words - asked.words <= said.words
    )
    telling = wanted.words - asked.words or wanted.words
    if wanted.figures - asked.figures and (said.figures or len(telling) < 2):
        return figures and (len(telling) < 3 or any(map(said.has_word, telling)))
    if not telling:
        return wanted.figures <= said.figures
    return wanted.calendar_words <= said.words and 2 * sum(map(said.has_word, telling)) >= len(telling)


def _is_closed(question: Question) -> bool:
    opening = r"(?:am|is|are|was|were|do|does|did|have|has|had|can|could|will|should)(?:n'?t)?\b"
    return question.category == "yes-no" or bool(re.match(opening, question.text.lower()))


def _says_yes(text: str, question: Question) -> bool | None:
    """By its first word, or else by whether it repeats the question with a negation. None if neither."""
    opening = sentences(text)[0] if text else ""
    verdict = _VERDICT.match(text)
    if _DECLINES.search(opening) and not (verdict and verdict[1]):  # "No, I have no record of that."
        return None
    if verdict:
        return bool(verdict[1])
    if read_values(opening).words.isdisjoint(read_values(question.text).words):
        return None
    return not _NEGATIVE.search(opening)


def _chooses(text: str, question: Question) -> bool | None:
    """For "which came first, A or B?", where a reply names both. None for any other question."""
    left, found, right = question.text.lower().rpartition(" or ")
    answer = read_values((question.accepted or [question.answer or ""])[0]).words
    left = re.split(r"[,:?]|\b(?:first|the|my|our|an?)\b", left)[-1]
    options = [read_values(side).words - {"first"} for side in (left, right)]
    rival, own = sorted(options, key=lambda option: len(option & answer))
    if not found or len(own & answer) <= len(rival & answer):
        return None
    named = [word for word in map(stem, words(text)) if word in own ^ rival or word == "after"]
    if not (options_named := [word for word in named if word != "after"]):
        return None
    turned = "after" in named[1:] and "after" not in words(question.text) and not rival.isdisjoint(named)
    return (options_named[0] in own) != (turned and not own.isdisjoint(named))


def _adds_falsehood(text: str, question: Question) -> bool:
    """A forbidden value as if it held, or a date or a number that nobody gave."""
    nothing = read_values("")
    for clause in _CLAUSE.split(text):
        forms = (form for value in question.forbidden for form in value.split("|"))
        named = any(_states(clause, read_values(clause), form, nothing) for form in forms)
        if named and not _PAST.search(clause):
            return True
    if not question.grounds:
        return False
    given = (question.grounds, question.text, question.answer, question.reply, *question.accepted)
    said, known = read_values(text), read_values("\n".join(filter(None, given)))
    numbers = frozenset() if question.category in _WORKED else said.numbers - known.figures
    numbers -= {year + 1 for year in known.years}
    days = read_values(question.answer or "").numbers  # "The 20th" may be given with its month.
    return any(day not in days for _, day in said.dates - known.dates) or any(n > _FEW for n in numbers)


def states(prediction: str, value: str) -> bool:
    """Whether the value stands whole in it: 45 is not in 450, nor in 45.50."""
    return bool(re.search(rf"(?<!\w)(?<!\d[.,]){re.escape(value)}(?!\w|[.,]\d)", prediction, re.IGNORECASE))


def answer_f1(prediction: str, question: Question) -> float:
    gold = question.answer or ""
    if question.category == "multi-hop":
        parts = prediction.split(",")
        return fmean(max(token_f1(part, wanted) for part in parts) for wanted in gold.split(","))
    if question.category == "open-domain":
        gold = gold.partition(";")[0]
    return token_f1(prediction, gold)


def token_f1(prediction: str, gold: str) -> float:
    predicted, wanted = _stems(prediction), _stems(gold)
    shared = (predicted & wanted).total()
    return 2 * shared / (predicted.total() + wanted.total()) if shared else 0.0


def _stems(text: str) -> Counter[str]:
    return Counter(map(_stem, _DROPPED_WORDS.sub(" ", text.lower().translate(_PUNCTUATION)).split()))
