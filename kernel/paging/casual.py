"""Matching for version 2: misspelt words, passages of long messages, and corrections with no subject."""

from dataclasses import replace
from string import ascii_lowercase

import numpy as np
from numpy.typing import NDArray

from ..store.index import SearchIndex
from ..text.passages import MAX_PASSAGES
from ..text.words import stem
from .catalog import Floats, Places, View
from .matching import MAX_TERMS, Keywords, Meaning, Term, numbers, scaled, score_terms, standard_scores
from .query import Query
from .vectors import Matrix

_MISSPELT_WEIGHT = 0.6
_MAX_MISSPELT = 3  # Words in one question. Each costs a few hundred look-ups.
_PASSAGE_BREVITY = 0.7  # BM25's weight for a word in a text of a passage's length.


def match_casual_keywords(query: Query, index: SearchIndex, view: View) -> Keywords:
    found: dict[str, tuple[list[str], Term]] = {}  # By stem, so that "run" and "runs" count once.
    tries = 0
    for word, weight in sorted(query.terms.items(), key=lambda term: term[1])[-MAX_TERMS:]:
        spellings = [word]
        if not len(places := view.places(numbers(index.postings(word)))):
            if weight < 1 or not _may_be_misspelt(word) or (tries := tries + 1) > _MAX_MISSPELT:
                continue
            spellings, weight = near_spellings(word), _MISSPELT_WEIGHT
            places = view.places(numbers(index.postings(*spellings)))
        if len(places):
            found[stem(word)] = spellings, (_with_rebuttals(places, view), weight)
    keywords = score_terms(query, view, [term for _, term in found.values()])
    if len(view.long) and keywords.held[view.long].any():
        passages = [numbers(index.postings(*spellings, passages=True)) for spellings, _ in found.values()]
        return _by_best_passage(keywords, passages, view)
    return keywords


def match_casual_meaning(vector: Floats, matrix: Matrix, view: View, keywords: Keywords) -> Meaning:
    similarity, embedded = matrix.similarity(vector), view.rebuttals
    embedded = embedded[np.maximum(view.rows[embedded], view.rows[embedded - 2]) < len(similarity)]
    rebuttals, questions = view.rows[embedded], view.rows[embedded - 2]
    similarity[rebuttals] = np.maximum(similarity[rebuttals], similarity[questions])
    return Meaning(standard_scores(similarity, view, keywords), matrix, vector)


def near_spellings(word: str) -> list[str]:
    """With one letter added, dropped, changed or swapped. People seldom miss the first."""
    found = set()
    for cut in range(1, len(word) + 1):
        start, rest = word[:cut], word[cut:]
        found |= {start + rest[1:], start + rest[1:2] + rest[:1] + rest[2:]}
        found |= {start + letter + rest for letter in ascii_lowercase if rest}
        found |= {start + vowel + rest[1:] for vowel in "aeiouy" if rest[:1] in "aeiouy"}
    return sorted(found - {word})


def _may_be_misspelt(word: str) -> bool:
    """One letter turns a shorter word into too many others."""
    return 5 <= len(word) <= 14 and word.isascii() and word.isalpha()


def _with_rebuttals(places: Places, view: View) -> Places:
    """A correction such as "no, 241" is about the question before it, and so holds its words."""
    if not len(view.rebuttals):
        return places
    return np.union1d(places, view.rebuttals[np.isin(view.rebuttals - 2, places)])


def _by_best_passage(keywords: Keywords, passages: list[NDArray[np.int64]], view: View) -> Keywords:
    """Words that lie pages apart do not add up."""
    keys, passage = np.unique(np.concatenate(passages), return_inverse=True)
    bits = np.repeat(np.arange(len(passages), dtype=np.uint64), [len(each) for each in passages])
    held = np.zeros(len(keys), np.uint64)
    np.bitwise_or.at(held, passage, np.uint64(1) << bits)
    coverage, places = keywords.coverage(held), view.locate(keys // MAX_PASSAGES)
    order = np.argsort(coverage, kind="stable")
    order = order[places[order] >= 0][::-1]
    places, first = np.unique(places[order], return_index=True)
    scores, best = keywords.scores * keywords.best, order[first]
    scores[places], keywords.held[places] = _PASSAGE_BREVITY * coverage[best], held[best]
    return replace(keywords, scores=scaled(scores), best=float(scores.max()))
