"""How well every memory matches a question, by its words and by its vector, and the few worth ranking."""

from dataclasses import dataclass
from string import ascii_lowercase
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..store.index import SearchIndex
from ..text.dates import Period
from ..text.passages import MAX_PASSAGES
from ..text.words import stem
from .catalog import Floats, Places, View
from .query import Query
from .vectors import Matrix

CANDIDATES = 300

_MAX_TERMS = 64  # One bit each.
_MISSPELT_WEIGHT = 0.6
_MAX_MISSPELT = 3  # Words in one question. Each costs a few hundred look-ups.
_PASSAGE_BREVITY = 0.7  # BM25's weight for a word in a text of a passage's length.

Bits = NDArray[np.uint64]  # One for each of the question's terms that a text holds.


@dataclass(frozen=True)
class Keywords:
    scores: Floats  # BM25 by place, where the best is 1.
    sessions: Floats  # BM25 of each session as one text, likewise.
    held: Bits  # By place.
    shares: Floats  # Each term's share of the question, by its rarity.
    first: Floats  # By place, the share of the question that nothing earlier in its session holds.
    echoes: Places  # Earlier askings of the same question. They count as no match.
    best: float  # The best score before scaling, where holding the whole question gives about 1.


@dataclass(frozen=True)
class Meaning:
    scores: Floats  # Standard scores by place, so that the weights suit any embedder's range of similarities.
    matrix: Matrix
    question: Floats  # Its vector.


@dataclass(frozen=True)
class Candidates:
    """Those of one reading of a question, newest first, with their signals."""

    query: Query
    view: View
    places: Places
    names: list[str]
    values: Floats  # (candidates, signals)
    matrix: Matrix | None  # None where it was matched by keywords alone.

    @property
    def seqs(self) -> list[int]:
        return list(self.view["seq"][self.places].tolist())


@dataclass(frozen=True)
class _Term:
    spellings: list[str]
    weight: float
    holders: Places
    sessions: Places  # Whose summaries hold it.


def match_keywords(query: Query, index: SearchIndex, view: View) -> Keywords:
    terms, held = _terms(query, index, view), np.zeros(len(view), np.uint64)
    for bit, term in enumerate(terms):
        held[term.holders] |= np.uint64(1 << bit)
    asked = view.bare_questions
    echoes = asked[
        np.bitwise_count(held[asked]) > 0.7 * np.maximum(view["distinct"][asked], len(query.terms))
    ]
    held[echoes] = 0

    scores, first = np.zeros((2, len(view)), np.float32)
    sizes, shares = view.session_sizes, np.zeros(len(terms), np.float32)
    sessions, damping = np.zeros(len(sizes), np.float32), 0.6 + 0.6 * sizes / sizes.mean()
    for bit, term in enumerate(terms):
        places = term.holders[held[term.holders] > 0]
        shares[bit] = term.weight * _rarity(len(places), len(view))
        scores[places] += shares[bit]
        opens = np.diff(view.session[places], prepend=-1) > 0
        first[places[opens]] += shares[bit]
        counts = np.bincount(np.concatenate([view.session[places], term.sessions]), minlength=len(sizes))
        sessions += (
            term.weight * _rarity(int(np.count_nonzero(counts)), len(sizes)) * counts / (counts + damping)
        )
    total = max(float(shares.sum()), 1e-9)
    scores, shares = scores * view.brevity / total, shares / total

    if held[view.long].any():  # Words that lie pages apart do not add up.
        places, held_together = _best_passages(terms, shares, index, view)
        scores[places], held[places] = _PASSAGE_BREVITY * coverage(held_together, shares), held_together
    return Keywords(
        _scaled(scores), _scaled(sessions), held, shares, first / total, echoes, float(scores.max())
    )


def match_meaning(vector: Floats, matrix: Matrix, view: View, keywords: Keywords) -> Meaning:
    by_row = np.zeros(len(view.seqs), np.float32)
    by_row[: matrix.size] = matrix.similarity(vector)
    similarity, (lenders, borrowers) = by_row[view.rows], view.leads
    known = similarity != 0
    known[keywords.echoes] = False
    scores = 4 * keywords.scores - 1  # The guess for a memory that has no vector.
    if len(values := similarity[known]):
        np.maximum.at(similarity, borrowers, np.where(by_row[lenders] != 0, by_row[lenders], -1))
        scores[known] = (similarity[known] - values.mean()) / max(values.std(), 1e-6)
    return Meaning(scores, matrix, vector)


def gather(query: Query, view: View, keywords: Keywords, meaning: Meaning | None, count: int) -> Places:
    """By a rough score, which is cheap enough for every memory. What nothing points to is left out."""
    own = keywords.scores + np.maximum(meaning.scores / 4 + 0.5, 0.01) if meaning else keywords.scores
    rough = own + 0.5 * keywords.sessions[view.session]
    rough[1:] += 0.4 * own[:-1] * view.continues
    rough[:-1] += 0.2 * own[1:] * view.continues
    for speaker in query.speakers:
        rough[view["speaker"] == speaker] += 0.5
    if period := query.period:
        said_near = overlaps(period, view["day"] - 7, view["day"])
        rough += said_near | overlaps(period, view["first_day"], view["last_day"])
    # For a count or the past, the same words on another day are evidence of their own.
    rough[
        view.repeated_within_a_day if period or query.asks_several or query.looks_back else view.repeated
    ] = 0
    if len(places := np.flatnonzero(rough)) > count:
        places = places[np.argpartition(rough[places], -count)[-count:]]
    return places[np.argsort(-view.rows[places])]


def coverage(held: Bits, shares: Floats) -> Floats:
    """The share of the question that these bits stand for."""
    bits = np.unpackbits(held[..., None].view(np.uint8), axis=-1, count=len(shares), bitorder="little")
    return np.asarray(bits @ shares)


def overlaps(period: Period, first: NDArray[Any], last: NDArray[Any]) -> NDArray[np.bool_]:
    return (first <= period.last.toordinal()) & (last >= period.first.toordinal())


def _terms(query: Query, index: SearchIndex, view: View) -> list[_Term]:
    found: dict[str, _Term] = {}  # By stem, so that "run" and "runs" count once.
    tries = 0
    for word, weight in sorted(query.terms.items(), key=lambda term: term[1])[-_MAX_TERMS:]:
        spellings = [word]
        holders, sessions = view.led_to(seqs := _numbers(index.postings(word))), view.summarised(seqs)
        if not len(holders) and not len(sessions):
            # One letter turns a shorter word into too many others.
            may_be_misspelt = weight == 1 and 5 <= len(word) <= 14 and word.isascii() and word.isalpha()
            if not may_be_misspelt or (tries := tries + 1) > _MAX_MISSPELT:
                continue
            spellings, weight = _near_spellings(word), _MISSPELT_WEIGHT
            holders = view.led_to(_numbers(index.postings(*spellings)))
        if len(holders) or len(sessions):
            found[stem(word)] = _Term(spellings, weight, holders, sessions)
    return list(found.values())


def _near_spellings(word: str) -> list[str]:
    """With one letter added, dropped, changed or swapped. People seldom miss the first."""
    found = set()
    for cut in range(1, len(word) + 1):
        start, rest = word[:cut], word[cut:]
        found |= {start + rest[1:], start + rest[1:2] + rest[:1] + rest[2:]}
        found |= {start + letter + rest for letter in ascii_lowercase if rest}
        found |= {start + vowel + rest[1:] for vowel in "aeiouy" if rest[:1] in "aeiouy"}
    return sorted(found - {word})


def _best_passages(terms: list[_Term], shares: Floats, index: SearchIndex, view: View) -> tuple[Places, Bits]:
    """The long messages that match, and what the best passage of each holds."""
    postings = [_numbers(index.postings(*term.spellings, passages=True)) for term in terms]
    keys, passage = np.unique(np.concatenate(postings), return_inverse=True)
    bits = np.repeat(np.arange(len(terms), dtype=np.uint64), [len(each) for each in postings])
    held = np.zeros(len(keys), np.uint64)
    np.bitwise_or.at(held, passage, np.uint64(1) << bits)
    places, order = view.locate(keys // MAX_PASSAGES), np.argsort(coverage(held, shares), kind="stable")
    order = order[places[order] >= 0][::-1]
    places, first = np.unique(places[order], return_index=True)
    return places, held[order[first]]


def _numbers(postings: str) -> NDArray[np.int64]:
    return np.fromstring(postings, np.int64, sep=" ")


def _rarity(count: int, total: int) -> float:
    return float(np.log1p((total - count + 0.5) / (count + 0.5)))


def _scaled(scores: Floats) -> Floats:
    return scores / max(float(scores.max()), 1e-9)
