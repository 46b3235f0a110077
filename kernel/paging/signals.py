"""Gathering the candidates for a question, and measuring each by the ranker's named signals."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..store.traits import Flag
from ..text.dates import Period
from .catalog import Floats, Places, View
from .matching import Keywords, Meaning
from .query import Query

CANDIDATES = 300
_OFFSETS = np.array([0, -1, -2, 1, 2])[:, None]  # A memory, the two before it and the two after.
_BITS = np.array(list(Flag), np.uint16)[:, None]

Signals = dict[str, NDArray[Any]]


@dataclass(frozen=True)
class _Surroundings:
    """Where the candidates lie in their conversations."""

    view: View
    places: Places
    session: Places
    around: Places  # (offsets, candidates)
    exists: NDArray[np.bool_]  # Whether that neighbour is in the same session.
    answers: NDArray[np.bool_]  # Whether the turn before asks something.
    records: NDArray[Any]
    flags: dict[Flag, NDArray[np.bool_]]

    def spread(self, name: str, scores: Floats) -> Signals:
        """A score of each candidate, of its neighbours, and of the best in its session."""
        # A memory outside any conversation stands in for its own neighbours, or it could never compete.
        missing = 0.5 * scores[self.places] * self.flags[Flag.ALONE]
        own, before, two_before, after, _ = np.where(self.exists, scores[self.around], missing)
        return {
            name: own,
            f"{name}_before": before,
            f"{name}_two_before": two_before,
            f"{name}_after": after,
            f"{name}_of_question_before": before * self.answers,
            f"{name}_best_in_session": np.maximum.reduceat(scores, self.view.session_starts)[self.session],
        }


def gather(query: Query, view: View, keywords: Keywords, meaning: Meaning | None, count: int) -> Places:
    """By a rough score, which is cheap enough for every memory. What nothing points to is left out."""
    own = keywords.scores + np.maximum(meaning.scores / 4 + 0.5, 0.01) if meaning else keywords.scores
    rough = own + 0.5 * keywords.sessions[view.session]
    rough[1:] += 0.4 * own[:-1] * view.continues
    rough[:-1] += 0.2 * own[1:] * view.continues
    for speaker in query.speakers:
        rough[view["speaker"] == speaker] += 0.5
    if period := query.period:
        said_near = _overlaps(period, view["day"] - 7, view["day"])
        rough += said_near | _overlaps(period, view["first_day"], view["last_day"])
    if query.keeps_copies:
        rough[view.repeated_within_a_day] = 0
    elif not period:
        rough[view.repeated] = 0
    if len(places := np.flatnonzero(rough)) > count:
        places = places[np.argpartition(rough[places], -count)[-count:]]
    return places


def measure(query: Query, view: View, keywords: Keywords, meaning: Meaning | None, places: Places) -> Signals:
    where = _surroundings(view, places)
    signals = _of_keywords(keywords, where) | _of_the_text(query, where) | _of_the_turn(query, where)
    signals |= _of_the_date(query.period, where.records)
    return signals | _of_meaning(meaning, signals["keywords"], where) if meaning else signals


def _surroundings(view: View, places: Places) -> _Surroundings:
    session, records = view.session[places], view.records.take(view.rows[places])
    around = (places + _OFFSETS) % len(view)
    exists = (around == places + _OFFSETS) & (view.session[around] == session)
    answers = exists[1] & (view["flags"][around[1]] & int(Flag.ASKS) > 0)
    flags = dict(zip(Flag, records["flags"] & _BITS > 0, strict=True))
    return _Surroundings(view, places, session, around, exists, answers, records, flags)


def _of_keywords(keywords: Keywords, where: _Surroundings) -> Signals:
    held, of_session = keywords.held[where.around] * where.exists, keywords.sessions[where.session]
    own, pair, passage = keywords.coverage(np.array([held[0], held[0] | held[1], np.bitwise_or.reduce(held)]))
    return where.spread("keywords", keywords.scores) | {
        "keywords_of_session": of_session,
        "keywords_with_session": keywords.scores[where.places] * of_session,
        "coverage": own,
        "coverage_with_before": pair,
        "coverage_of_passage": passage,
        "first_mention": keywords.first[where.places],
    }


def _of_meaning(meaning: Meaning, keywords: Floats, where: _Surroundings) -> Signals:
    view, signals = where.view, where.spread("meaning", meaning.scores)
    totals = np.add.reduceat(meaning.scores, view.session_starts)
    return signals | {
        "meaning_of_session": (totals / view.session_sizes)[where.session],
        # Its weight is negative, so without a cap it would sink the best matches of a large store.
        "meaning_with_keywords": np.minimum(signals["meaning"], 4) * keywords,
        "typical": _typicality(meaning.matrix.take(view.rows[where.places])),
    }


def _typicality(vectors: Floats) -> Floats:
    """Pleasantries lie near the middle of the candidates, where they resemble every question."""
    closeness = vectors @ (np.ones(len(vectors), np.float32) @ vectors)
    if len(known := closeness[closeness != 0]):
        closeness[closeness != 0] = (known - known.mean()) / max(known.std(), 1e-3)
    return closeness


def _of_the_text(query: Query, where: _Surroundings) -> Signals:
    records, flags = where.records, where.flags
    length, first, second, past, names = np.log1p(
        np.array(
            [records[n] for n in ("length", "first_person", "second_person", "past", "names")], np.float32
        )
    )
    usual = np.minimum(length, np.float32(4.1))  # About 60 words.
    return {
        "length": usual,
        "excess_length": length - usual,
        "first_person": first,
        "second_person": second,
        "past_tense": past,
        "names": names,
        "names_when_asked": names * query.asks_name,
        "asks": flags[Flag.ASKS],
        "only_asks": flags[Flag.ONLY_ASKS],
        "attachment": flags[Flag.ATTACHMENT],
        "quotation": flags[Flag.QUOTE],
        "time_phrase": flags[Flag.TIME],
        "time_phrase_when_asked": flags[Flag.TIME] & query.asks_when,
        "number": flags[Flag.NUMBER],
        "number_when_asked": flags[Flag.NUMBER] & query.asks_amount,
    }


def _of_the_turn(query: Query, where: _Surroundings) -> Signals:
    turn = where.places - where.view.session_starts[where.session]
    named = where.records["speaker"] == np.array(query.speakers, np.int64)[:, None]
    return {
        "answers_a_question": where.answers,
        "place_in_session": turn / where.view.session_sizes[where.session],
        "opens_session": 1 / (1 + turn),
        "speaker_named": named.any(axis=0),
        "speaker_named_first": named[:1].any(axis=0),
        "assistant": where.flags[Flag.ASSISTANT] & (not query.asks_assistant),
        "assistant_when_asked": where.flags[Flag.ASSISTANT] & query.asks_assistant,
    }


def _of_the_date(period: Period | None, records: NDArray[Any]) -> Signals:
    day, names = records["day"], ("date_said_within", "date_said_soon_after", "date_referred_to")
    if period is None:
        return dict.fromkeys(names, np.zeros(len(day), np.float32))
    late = day - period.last.toordinal()
    values = (
        _overlaps(period, day, day),
        (late > 0) / (1 + np.abs(late) / 5),
        _overlaps(period, records["first_day"], records["last_day"]),
    )
    return dict(zip(names, values, strict=True))


def _overlaps(period: Period, first: NDArray[Any], last: NDArray[Any]) -> NDArray[np.bool_]:
    return (first <= period.last.toordinal()) & (last >= period.first.toordinal())
