"""How well every memory in view matches a question, by its words and by its vector."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from .catalog import Floats, Places, View
from .query import Query
from .vectors import Matrix

MAX_TERMS = 64  # One bit each.


@dataclass(frozen=True)
class Keywords:
    scores: Floats  # BM25 by place, where the best is 1.
    sessions: Floats  # BM25 of each session as one text, likewise.
    held: NDArray[np.uint64]  # By place, a bit for each term that the memory holds.
    shares: Floats  # Each term's share of the question, by its rarity.
    first: Floats  # By place, the share of the question that nothing earlier in its session holds.
    echoes: Places  # Earlier askings of the same question. They count as no match.
    best: float = 0.0  # The best score before scaling, where holding the whole question gives about 1.

    def coverage(self, held: NDArray[np.uint64]) -> Floats:
        """The share of the question that these bits stand for."""
        bits = np.unpackbits(
            held[..., None].view(np.uint8), axis=-1, count=len(self.shares), bitorder="little"
        )
        return np.asarray(bits @ self.shares)


@dataclass(frozen=True)
class Meaning:
    scores: Floats  # Standard scores by place, so that the weights suit any embedder's range of similarities.
    matrix: Matrix
    question: Floats | None = None  # Its vector.


Term = tuple[Places, float]  # The memories that hold a word, and its weight in the question.


def numbers(postings: str) -> NDArray[np.int64]:
    return np.fromstring(postings, np.int64, sep=" ")


def score_terms(query: Query, view: View, terms: list[Term]) -> Keywords:
    held = np.zeros(len(view), np.uint64)
    for bit, (places, _) in enumerate(terms):
        held[places] |= np.uint64(1 << bit)
    echoes = _echoes(query, view, held)
    held[echoes] = 0

    scores, first = np.zeros((2, len(view)), np.float32)
    sizes = view.session_sizes
    sessions, damping = np.zeros(len(sizes), np.float32), 0.6 + 0.6 * sizes / (len(view) / len(sizes))
    shares = np.zeros(len(terms), np.float32)
    for bit, (places, weight) in enumerate(terms):
        places = np.sort(places[held[places] > 0])
        shares[bit] = weight * _rarity(len(places), len(view))
        scores[places] += shares[bit]
        session = view.session[places]
        opens = np.ones(len(places), bool)
        opens[1:] = session[1:] != session[:-1]
        first[places[opens]] += shares[bit]
        counts = np.bincount(session, minlength=len(sizes))
        sessions += weight * _rarity(int(opens.sum()), len(sizes)) * counts / (counts + damping)
    total = max(float(shares.sum()), 1e-9)
    scores *= view.brevity
    best = float(scores.max()) / total
    return Keywords(scaled(scores), scaled(sessions), held, shares / total, first / total, echoes, best)


def standard_scores(similarity: Floats, view: View, keywords: Keywords) -> Floats:
    known = view.rows < len(similarity)
    known[keywords.echoes] = False
    scores = 3 * keywords.scores  # The guess for a memory that has no vector yet.
    if len(values := similarity[view.rows[known]]):
        scores[known] = (values - values.mean()) / max(values.std(), 1e-6)
    return scores


def _echoes(query: Query, view: View, held: NDArray[np.uint64]) -> Places:
    places = view.bare_questions
    shared = np.bitwise_count(held[places])
    return np.asarray(places[shared > 0.7 * np.maximum(view["distinct"][places], len(query.terms))])


def _rarity(count: int, total: int) -> float:
    return float(np.log1p((total - count + 0.5) / (count + 0.5)))


def scaled(scores: Floats) -> Floats:
    return scores / max(float(scores.max()), 1e-9)
