"""The statements that one might be linked with, and how each stands beside its rivals."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ..store.traits import Flag
from .catalog import Floats, Places, View

NOT_STATEMENTS = Flag.ASSISTANT | Flag.INQUIRY | Flag.SUMMARY

_SHORTLIST = 5
_IRRELEVANT = -8.0  # As log-odds against the best hit.


@dataclass(frozen=True)
class Pool:
    place: int  # Of the one statement, which is among `places` too.
    places: Places
    relevance: Floats | None  # None where there is no question.
    shared: NDArray[np.float64]  # How many words each shares with it, by their rarity.
    adjacent: NDArray[np.bool_]  # Said just before or after it.
    cued: Sequence[int]
    vectors: Floats | None

    def shortlist(self, only: Sequence[int] | None) -> list[int]:
        rough = self.shared + self.adjacent + 2 * View.among(self.places, np.sort(self.cued))
        if self.relevance is not None:
            rough += self.relevance / 6
        if self.vectors is not None:
            rough += 5 * (self.vectors @ self.vectors[self._index(self.place)])
        allowed = (self.places != self.place) & (only is None or View.among(self.places, np.sort(only)))
        indices = np.flatnonzero(allowed)[::-1]  # Of equals, the newest.
        return list(self.places[indices[np.argsort(-rough[indices], kind="stable")[:_SHORTLIST]]].tolist())

    def signals(self, place: int, *, is_later: bool) -> dict[str, float]:
        ours, theirs = self._index(self.place), self._index(place)
        rivals = np.ones(len(self.places), bool)
        rivals[ours] = rivals[theirs] = False
        signals = {
            "adjacent": self.adjacent[theirs],
            "cued": place in self.cued,
            "is_later": is_later,
            "shared_margin": self.shared[theirs] - self.shared[rivals].max(initial=0),
            "as_alike": np.log1p((self.shared[rivals] >= max(self.shared[theirs] - 0.05, 0.1)).sum()),
            "no_question": self.relevance is None,
        }
        if self.relevance is not None:
            own, other = self.relevance[ours] / 3, self.relevance[theirs] / 3
            signals["earlier_relevance"], signals["later_relevance"] = (
                (own, other) if is_later else (other, own)
            )
            signals["relevance_margin"] = other - self.relevance[rivals].max(initial=_IRRELEVANT) / 3
        if self.vectors is not None:
            alike = 5 * (self.vectors @ self.vectors[[ours, theirs]].T)
            signals["alike"] = alike[theirs, 0]
            margins = alike[theirs, 0] - alike[rivals].max(axis=0, initial=1)
            signals["alike_margin"], signals["alike_margin_back"] = margins
        return signals

    def vectors_of(self, places: Sequence[int]) -> Floats:
        if self.vectors is None:
            return np.zeros(0, np.float32)
        return self.vectors[self.places.searchsorted(places)].ravel()

    def _index(self, place: int) -> int:
        return int(self.places.searchsorted(place))


def pool_around(
    view: View,
    place: int,
    candidates: Places,
    relevance: Floats | None,
    holders: Sequence[Sequence[int]],
    cued: Sequence[int],
    embed: Callable[[Places], Floats | None],
) -> Pool:
    """The speaker's statements among the candidates, the holders of each word, and the turns around."""
    near = np.arange(max(place - 2, 0), min(place + 3, len(view)))
    near = near[view.session[near] == view.session[place]]
    sharing = np.array([each for found in holders for each in found], np.intp)
    places = np.unique(np.concatenate([candidates, sharing, near, np.array(cued, np.intp)]))
    places = places[
        (view["flags"][places] & NOT_STATEMENTS == 0) & (view["speaker"][places] == view["speaker"][place])
    ]

    rarity = np.array([max(len(found) - 1, 1) ** -0.5 for found in holders for _ in found])
    kept = view.among(sharing, places)
    shared = np.log1p(np.bincount(places.searchsorted(sharing[kept]), rarity[kept], len(places)))
    adjacent = view.among(places, near) & (np.abs(np.arange(len(places)) - places.searchsorted(place)) == 1)
    if relevance is not None:
        scored = np.maximum(relevance[candidates.searchsorted(places) % len(candidates)], _IRRELEVANT)
        relevance = np.where(view.among(places, candidates), scored, _IRRELEVANT)
    return Pool(place, places, relevance, shared, adjacent, cued, embed(places))
