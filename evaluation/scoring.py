"""LoCoMo's official token F1, and plain checks for replies that are sentences."""

import re
import string
from collections import Counter
from functools import cache
from statistics import fmean

from nltk.stem import PorterStemmer

from ..data_prep.conversation import Question
from ..kernel.text.words import STOP_WORDS

_PUNCTUATION = str.maketrans("", "", string.punctuation)
_DROPPED_WORDS = re.compile(r"\b(a|an|the|and)\b")
_VERDICT = re.compile(r"(yes|no)(?:[,.]|$)", re.IGNORECASE)
_DECLINES = re.compile(
    r"\b(?:do not|don't|cannot|can't) (?:have|know|find|see)|\bno (?:information|record|mention)",
    re.IGNORECASE,
)
_NUMBERS = "zero one two three four five six seven eight nine ten eleven twelve"
_DIGITS = {word: str(number) for number, word in enumerate(_NUMBERS.split())}
_stem = cache(PorterStemmer().stem)


def answer_f1(prediction: str, question: Question) -> float:
    gold = question.answer or ""
    if question.category == "multi-hop":
        parts = prediction.split(",")
        return fmean(max(token_f1(part, wanted) for part in parts) for wanted in gold.split(","))
    if question.category == "open-domain":
        gold = gold.partition(";")[0]
    return token_f1(prediction, gold)


def states(prediction: str, value: str) -> bool:
    """Whether the value stands whole in it: 45 is not in 450, nor in 45.50."""
    return bool(re.search(rf"(?<!\w)(?<!\d[.,]){re.escape(value)}(?!\w|[.,]\d)", prediction, re.IGNORECASE))


def holds_answer(prediction: str, question: Question) -> bool:
    """Whether a reply has every number of the answer, and more than half of its other words.

    Words that the question gives do not count. An answer that opens with yes or no needs that alone.
    """
    gold, said = _plain_stems(question.answer or ""), _plain_stems(prediction)
    if verdict := _VERDICT.match(question.answer or ""):
        return prediction.lower().startswith(verdict[1].lower())
    wanted = gold - _plain_stems(question.text) or gold
    numbers = {word for word in wanted if not word.isalpha()}
    return numbers <= said and 2 * len(wanted & said) > len(wanted)


def is_right(prediction: str | None, question: Question) -> bool:
    """`prediction` is None for a refusal. A model that declines in its own words has also declined."""
    if question.answer is None:
        return prediction is None or bool(_DECLINES.search(prediction))
    return prediction is not None and holds_answer(prediction, question)


def _plain_stems(text: str) -> set[str]:
    every = [_DIGITS.get(word, word) for word in re.findall(r"\d+(?:[.:]\d+)?|[^\W\d]+", _tidy(text))]
    return {_stem(word) for word in [word for word in every if word not in STOP_WORDS] or every}


def _tidy(text: str) -> str:
    """Without the commas in numbers, and the endings of ordinals."""
    return re.sub(r"(?<=\d)(?:,(?=\d{3})|(?:st|nd|rd|th)\b)", "", text.lower())


def token_f1(prediction: str, gold: str) -> float:
    predicted, wanted = _stems(prediction), _stems(gold)
    shared = (predicted & wanted).total()
    return 2 * shared / (predicted.total() + wanted.total()) if shared else 0.0


def _stems(text: str) -> Counter[str]:
    return Counter(map(_stem, _DROPPED_WORDS.sub(" ", text.lower().translate(_PUNCTUATION)).split()))
