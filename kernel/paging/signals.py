"""Gathering the candidates for a question, and measuring each by the ranker's named signals."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .catalog import Floats, Places, View
from .matching import Keywords
from .query import Query
from .traits import Flag
from .vectors import Matrix

CANDIDATES = 300
_OFFSETS = np.array([0, -1, -2, 1, 2])[:, None]  # A memory, the two before it and the two after.
_AROUND = ("", "_before", "_two_before", "_after", "_two_after")

Signals = dict[str, NDArray[Any]]


@dataclass(frozen=True)
class Meaning:
    scores: Floats  # By place.
    matrix: Matrix


def gather(query: Query, view: View, keywords: Keywords, meaning: Meaning | None, count: int) -> Places:
    """By a rough score, which is cheap enough for every memory. What nothing points to is left out."""
    own = keywords.scores if meaning is None else keywords.scores + np.maximum(meaning.scores / 4 + 0.5, 0.01)
    rough = own + 0.5 * keywords.sessions[view.session]
    beside = 0.4 * (view.session[1:] == view.session[:-1])
    rough[1:] += beside * own[:-1]
    rough[:-1] += 0.5 * beside * own[1:]
    for speaker in query.speakers:
        rough += 0.5 * (view["speaker"] == speaker)
    if query.period:
        rough += _overlaps(query, view["day"] - 7, view["day"]) | _overlaps(
            query, view["first_day"], view["last_day"]
        )
    else:
        rough[view.repeated] = 0
    if len(places := np.flatnonzero(rough)) > count:
        places = np.sort(places[np.argpartition(rough[places], -count)[-count:]])
    return places


def measure(query: Query, view: View, keywords: Keywords, meaning: Meaning | None, places: Places) -> Signals:
    records = view.records.take(view.rows[places])
    flags = {flag: records["flags"] & int(flag) > 0 for flag in Flag}
    session = view.session[places]
    around = places + _OFFSETS  # (5, candidates)
    exists = (around >= 0) & (around < len(view))
    around = np.where(exists, around, places)
    exists &= view.session[around] == session
    answers = exists[1] & (view["flags"][around[1]] & int(Flag.ASKS) > 0)

    def spread(name: str, scores: Floats) -> Signals:
        # A memory outside any conversation stands in for its own neighbours, or it could never compete.
        near = np.where(exists, scores[around], 0.5 * scores[places] * flags[Flag.ALONE])
        best = np.maximum.reduceat(scores, view.session_starts)[session]
        return {name + suffix: row for suffix, row in zip(_AROUND, near, strict=True)} | {
            f"{name}_of_question_before": near[1] * answers,
            f"{name}_best_in_session": best,
        }

    held = keywords.held[around] * exists
    own, pair, passage = keywords.coverage(np.stack([held[0], held[0] | held[1], np.bitwise_or.reduce(held)]))
    turn = places - view.session_starts[session]
    signals = spread("keywords", keywords.scores) | {
        "coverage": own,
        "coverage_with_before": pair,
        "coverage_of_passage": passage,
        "first_mention": keywords.first[places],
        "keywords_of_session": keywords.sessions[session],
        "echo": np.isin(places, keywords.echoes) if len(keywords.echoes) else np.zeros(len(places)),
        "answers_a_question": answers,
        "place_in_session": turn / view.session_sizes[session],
        "opens_session": 1 / (1 + turn),
        "recency": view.recency[places],
    }
    signals |= _of_the_text(query, records, flags) | _of_the_speaker(query, records, flags)
    signals |= _of_the_date(query, records)
    if meaning:
        signals |= spread("meaning", meaning.scores)
        signals["meaning_of_session"] = (
            np.add.reduceat(meaning.scores, view.session_starts) / view.session_sizes
        )[session]
    return signals


def _of_the_text(query: Query, records: NDArray[Any], flags: dict[Flag, NDArray[np.bool_]]) -> Signals:
    names = np.log1p(records["names"], dtype=np.float32)
    return {
        "length": np.log1p(np.minimum(records["length"], 60)),
        "excess_length": np.log(np.maximum(records["length"], 60) / 60),
        "first_person": np.log1p(records["first_person"], dtype=np.float32),
        "second_person": np.log1p(records["second_person"], dtype=np.float32),
        "past_tense": np.log1p(records["past"], dtype=np.float32),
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


def _of_the_speaker(query: Query, records: NDArray[Any], flags: dict[Flag, NDArray[np.bool_]]) -> Signals:
    named = records["speaker"] == np.array(query.speakers, np.int64)[:, None]
    return {
        "speaker_named": named.any(axis=0),
        "speaker_named_first": named[:1].any(axis=0),
        "assistant": flags[Flag.ASSISTANT] & (not query.asks_assistant),
        "assistant_when_asked": flags[Flag.ASSISTANT] & query.asks_assistant,
    }


def _of_the_date(query: Query, records: NDArray[Any]) -> Signals:
    day, names = records["day"], ("said_in_period", "said_soon_after", "said_soon_before", "refers_to_period")
    if query.period is None:
        return dict.fromkeys(names, np.zeros(len(day)))
    late, early = day - query.period.last.toordinal(), query.period.first.toordinal() - day
    values = (
        _overlaps(query, day, day),
        (late > 0) / (1 + np.abs(late) / 5),
        (early > 0) / (1 + np.abs(early) / 5),
        _overlaps(query, records["first_day"], records["last_day"]),
    )
    return dict(zip(names, values, strict=True))


def _overlaps(query: Query, first: NDArray[Any], last: NDArray[Any]) -> NDArray[np.bool_]:
    assert query.period
    return (first <= query.period.last.toordinal()) & (last >= query.period.first.toordinal())
