"""Measuring each candidate by the ranker's named signals.

Some describe the question or the store, so that one ranker suits every kind of chat.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..store.traits import Flag
from .candidates import Candidates, Keywords, Meaning, coverage, overlaps
from .catalog import Floats, Places, View
from .query import Query

_REACH = 4  # Neighbours on each side.
_OFFSETS = np.arange(-_REACH, _REACH + 1)[:, None]
_FEEDBACK = 5  # The best matches, whose likes are also likely.

Signals = dict[str, NDArray[Any]]


class _Surroundings:
    """Where the candidates lie in their conversations. Arrays of neighbours are (offsets, candidates)."""

    def __init__(self, view: View, places: Places) -> None:
        self.view, self.places, self.session = view, places, view.session[places]
        self.records = view.records.take(view.rows[places])
        self.around = (places + _OFFSETS) % len(view)
        self.exists = (self.around == places + _OFFSETS) & (view.session[self.around] == self.session)
        bursts = view.burst[self.around] - view.burst[places]
        self.in_burst, self.in_turn_before, self.in_turn_after = (
            self.exists & (bursts == step) for step in (0, -1, 1)
        )
        self.flags_before = np.bitwise_or.reduce(view["flags"][self.around] * self.in_turn_before)

    def has(self, flag: Flag) -> NDArray[np.bool_]:
        return np.asarray(self.records["flags"] & flag > 0)

    def spread(self, name: str, scores: Floats) -> Signals:
        """A score of each candidate, of its neighbours, and of the best in its session."""
        # A memory outside any conversation stands in for its own neighbours, or it could never compete.
        near = np.where(self.exists, scores[self.around], 0.5 * scores[self.places] * self.has(Flag.ALONE))
        own_burst, turn_before = near * self.in_burst, (near * self.in_turn_before).max(axis=0)
        return {
            name: near[_REACH],
            f"{name}_before": near[_REACH - 1],
            f"{name}_two_before": near[_REACH - 2],
            f"{name}_after": near[_REACH + 1],
            f"{name}_two_after": near[_REACH + 2],
            f"{name}_earlier_in_burst": own_burst[:_REACH].max(axis=0),
            f"{name}_later_in_burst": own_burst[_REACH + 1 :].max(axis=0),
            f"{name}_of_turn_before": turn_before,
            f"{name}_of_turn_after": (near * self.in_turn_after).max(axis=0),
            f"{name}_of_question_before": turn_before * (self.flags_before & Flag.ASKS > 0),
            f"{name}_best_in_session": np.maximum.reduceat(scores, self.view.session_starts)[self.session],
        }


def measure(
    query: Query, view: View, keywords: Keywords, meaning: Meaning | None, places: Places
) -> Candidates:
    where = _Surroundings(view, places)
    signals = _of_keywords(keywords, where) | _of_the_text(query, where) | _of_the_turn(query, where)
    signals |= _of_the_date(query, where.records)
    if meaning:
        signals |= _of_meaning(meaning, signals["keywords"], where)
    whole = {
        "question_length": math.log1p(len(query.terms)),
        "question_dated": query.period is not None,
        "question_of_a_day": query.period is not None and query.period.days <= 2,
        "question_names_speaker": bool(query.speakers),
        "question_of_several": query.asks_several,
        "question_matched": keywords.best,
    }
    signals |= {name: np.full(len(places), value) for name, value in whole.items()}
    values = np.array(list(signals.values()), np.float32).T
    return Candidates(query, view, places, list(signals), values, meaning.matrix if meaning else None)


def _of_keywords(keywords: Keywords, where: _Surroundings) -> Signals:
    held, of_session = keywords.held[where.around] * where.exists, keywords.sessions[where.session]
    stretches = {
        "coverage": _OFFSETS == 0,
        "coverage_with_before": (_OFFSETS == 0) | (_OFFSETS == -1),
        "coverage_of_passage": np.abs(_OFFSETS) <= 2,
        "coverage_of_burst": where.in_burst,
        "coverage_of_exchange": where.in_burst | where.in_turn_before,
    }
    together = np.array([np.bitwise_or.reduce(held * within) for within in stretches.values()])
    own = keywords.scores[where.places]
    return {
        **where.spread("keywords", keywords.scores),
        **dict(zip(stretches, coverage(together, keywords.shares), strict=True)),
        "keywords_of_session": of_session,
        "keywords_with_session": own * of_session,
        "keywords_absolute": own * keywords.best,
        "keywords_rank": rank(own),
        "first_mention": keywords.first[where.places],
    }


def _of_meaning(meaning: Meaning, keywords: Floats, where: _Surroundings) -> Signals:
    view, scores = where.view, meaning.scores[where.places]
    vectors = meaning.matrix.take(view.rows[where.places])
    known, mean = vectors.any(axis=1), vectors.sum(axis=0) / max(vectors.any(axis=1).sum(), 1)
    centred = around(mean.astype(np.float32), vectors)
    rough = scores + 2 * keywords
    best = np.argsort(-rough, kind="stable")[:_FEEDBACK]
    alike, weights = centred @ centred[best].T, np.exp(rough[best] - rough[best[0]])
    alike[best, np.arange(len(best))] = 0
    typical = np.zeros(len(scores))  # Pleasantries lie near the middle, where they resemble every question.
    typical[known] = _standard(vectors[known] @ mean)
    of_sessions = np.add.reduceat(meaning.scores, view.session_starts) / view.session_sizes
    return where.spread("meaning", meaning.scores) | {
        "meaning_of_session": of_sessions[where.session],
        # Its weight is negative, so without a cap it would sink the best matches of a large store.
        "meaning_with_keywords": np.minimum(scores, 4) * keywords,
        "meaning_rank": rank(scores),
        "meaning_behind_best": scores.max() - scores,
        "meaning_centred": np.where(known, _standard(centred @ meaning.question), scores),
        "typical": typical,
        "like_the_best": alike[:, 0],
        "like_the_best_few": alike @ (weights / weights.sum()),
        "like_one_of_the_best": alike.max(axis=1),
    }


def _of_the_text(query: Query, where: _Surroundings) -> Signals:
    counted = ("length", "first_person", "second_person", "past", "names")
    signals: Signals = {name: np.log1p(where.records[name].astype(np.float32)) for name in counted}
    usual = np.minimum(signals["length"], 4.1)  # About 60 words.
    shown = "ASKS ONLY_ASKS ATTACHMENT QUOTE TIME NUMBER INQUIRY REQUEST CHANGE"
    return {
        **signals,
        **{name.lower(): where.has(Flag[name]) for name in shown.split()},
        "length": usual,
        "excess_length": signals["length"] - usual,
        "names_when_asked": signals["names"] * query.asks_name,
        "time_when_asked": where.has(Flag.TIME) & query.asks_when,
        "number_when_asked": where.has(Flag.NUMBER) & query.asks_amount,
    }


def _of_the_turn(query: Query, where: _Surroundings) -> Signals:
    view, speakers, replies = where.view, where.records["speaker"], where.has(Flag.ASSISTANT)
    turn, size = where.places - view.session_starts[where.session], view.session_sizes[where.session]
    named = speakers == np.array(query.speakers, np.int64)[:, None]
    supplied = replies & (where.flags_before & (Flag.REQUEST | Flag.INQUIRY) > 0)
    # The log-odds against a message being a named speaker's by chance. In a group, a name says far more.
    shares = np.array([min(view.speaker_shares.get(each, 1), 0.5) for each in query.speakers])
    return {
        "answers_a_question": where.flags_before & Flag.ASKS > 0,
        "rebuttal": view.among(where.places, view.rebuttals),
        "place_in_session": turn / size,
        "opens_session": 1 / (1 + turn),
        "session_size": np.log(np.minimum(size, 30)),
        "place_in_burst": where.in_burst[:_REACH].sum(axis=0),
        "left_in_burst": where.in_burst[_REACH + 1 :].sum(axis=0),
        "has_speaker": speakers != 0,
        "speaker_named": named.any(axis=0),
        "speaker_named_first": named[:1].any(axis=0),
        "speaker_rarity": np.log((1 - shares) / shares) @ named,
        "assistant": replies & (not query.asks_assistant),
        "assistant_when_asked": replies & query.asks_assistant,
        "supplied": supplied,
        "supplied_when_asked": supplied & query.asks_assistant,
    }


def _of_the_date(query: Query, records: NDArray[Any]) -> Signals:
    day, period, tells_of_one = records["day"], query.period, records["first_day"] > 0
    within = referred_to = np.zeros(len(day), bool)
    late, newness = np.zeros(len(day)), np.exp(-(day.max() - day) / 30)
    if period:
        within, referred_to = (
            overlaps(period, day, day),
            overlaps(period, records["first_day"], records["last_day"]),
        )
        late, newness = day - period.last.toordinal(), 0 * newness  # A named period says when by itself.
    return {
        "date_said_within": within,
        "date_said_soon_after": (late > 0) / (1 + np.abs(late) / 5),
        "date_days_after": (late > 0) & (late <= 6) & ~tells_of_one,
        "date_referred_to": referred_to,
        "date_other_referred_to": tells_of_one & ~referred_to & (period is not None),
        "newness": newness * (not query.looks_back),
        "newness_looking_back": newness * query.looks_back,
    }


def around(centre: Floats, vectors: Floats) -> Floats:
    """Unit vectors again, less what all of them share. One that is missing stays zero."""
    moved = vectors - centre
    lengths = np.maximum(np.sqrt(np.einsum("ij,ij->i", moved, moved)), 1e-6)
    return np.asarray(moved * (vectors.any(axis=1) / lengths)[:, None], np.float32)


def rank(scores: NDArray[Any]) -> Floats:
    """The log of how many score as well."""
    return np.log(len(scores) - np.sort(scores).searchsorted(scores)).astype(np.float32)


def _standard(scores: Floats) -> Floats:
    return np.asarray((scores - scores.mean()) / max(scores.std(), 1e-6)) if len(scores) else scores
