"""The signals that version 2 adds. Some describe the question or the store, so that one ranker suits all."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..store.traits import Flag
from .catalog import Floats, Places, View
from .matching import Keywords, Meaning
from .query import Query
from .signals import Signals, measure

_FEEDBACK = 5  # The best matches, whose likes are also likely.


def measure_more(
    query: Query, view: View, keywords: Keywords, meaning: Meaning | None, places: Places
) -> Signals:
    signals = measure(query, view, keywords, meaning, places)
    records = view.records.take(view.rows[places])
    signals |= _of_the_act(query, view, places, records)
    signals |= _of_the_age(query, records, signals["date_referred_to"] > 0)
    signals |= {
        "keywords_absolute": signals["keywords"] * keywords.best,
        "keywords_rank": _rank(signals["keywords"]),
        "speaker_rarity": _speaker_rarity(query, view, records),
    }
    if meaning:
        signals |= _of_meaning(meaning, meaning.matrix.take(view.rows[places]), signals)
    whole = {
        "question_length": math.log(1 + len(query.terms)),
        "question_dated": query.period is not None,
        "question_of_a_day": query.period is not None and (query.period.last - query.period.first).days < 2,
        "question_names_speaker": bool(query.speakers),
        "question_of_several": query.asks_several,
        "question_matched": keywords.best,
    }
    return signals | {name: np.full(len(places), value, np.float32) for name, value in whole.items()}


def _of_the_act(query: Query, view: View, places: Places, records: NDArray[Any]) -> Signals:
    flags, before = records["flags"], view["flags"][places - 1]
    replies = (flags & Flag.ASSISTANT > 0) & (before & (Flag.REQUEST | Flag.INQUIRY) > 0)
    return {
        "inquiry": flags & Flag.INQUIRY > 0,
        "request": flags & Flag.REQUEST > 0,
        "change": flags & Flag.CHANGE > 0,
        "rebuttal": view.among(places, view.rebuttals),
        "supplied": replies,
        "supplied_when_asked": replies & query.asks_assistant,
        "has_speaker": records["speaker"] != 0,
        "session_size": np.log(np.minimum(view.session_sizes[view.session[places]], 30)),
    }


def _of_the_age(query: Query, records: NDArray[Any], referred_to: NDArray[np.bool_]) -> Signals:
    day, period = records["day"], query.period
    late = day - period.last.toordinal() if period else np.zeros(len(day))
    newness = np.exp(-(day.max() - day) / 30) * (period is None)  # A named period says when by itself.
    return {
        "newness": newness * (not query.looks_back),
        "newness_looking_back": newness * query.looks_back,
        "date_days_after": (late > 0) * (late <= 6) * (records["first_day"] == 0),
        "date_other_referred_to": (records["first_day"] > 0) & ~referred_to & (period is not None),
    }


def _speaker_rarity(query: Query, view: View, records: NDArray[Any]) -> Floats:
    """The log-odds against a message being a named speaker's by chance. In a group, a name says far more."""
    rarity = np.zeros(len(records), np.float32)
    for speaker in query.speakers:
        share = min(view.speaker_shares.get(speaker, 1), 0.5)
        rarity[records["speaker"] == speaker] = math.log((1 - share) / share)
    return rarity


def _of_meaning(meaning: Meaning, vectors: Floats, signals: Signals) -> Signals:
    scores, centred = signals["meaning"], around_their_mean(vectors)
    rough = scores + 2 * signals["keywords"]
    best = np.argsort(-rough, kind="stable")[:_FEEDBACK]
    alike = centred @ centred[best].T
    alike[best, np.arange(len(best))] = 0
    weights = np.exp(rough[best] - rough[best[0]])
    assert meaning.question is not None
    return {
        "meaning_rank": _rank(scores),
        "meaning_behind_best": scores.max() - scores,
        "meaning_centred": _standard(centred @ meaning.question),
        "like_the_best": alike[:, 0],
        "like_the_best_few": alike @ (weights / weights.sum()),
        "like_one_of_the_best": alike.max(axis=1),
    }


def around_their_mean(vectors: Floats) -> Floats:
    """Unit vectors again, less what all of them share. One that is missing stays zero."""
    known = np.asarray(vectors.any(axis=1))
    centred = vectors - known[:, None] * (vectors.sum(axis=0) / max(known.sum(), 1)).astype(np.float32)
    return np.asarray(centred / np.maximum(np.sqrt(np.einsum("ij,ij->i", centred, centred)), 1e-6)[:, None])


def _rank(scores: Floats) -> Floats:
    """The log of how many score as well."""
    return np.log(len(scores) - np.sort(scores).searchsorted(scores)).astype(np.float32)


def _standard(scores: Floats) -> Floats:
    return np.asarray((scores - scores.mean()) / max(scores.std(), 1e-6))
