"""The memories that might answer a question, and turning them into hits."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from itertools import islice

import numpy as np

from ..drivers import Hit
from ..memory import Memory
from ..store import Store
from .catalog import Floats, Places, View
from .matching import Meaning
from .query import Query
from .ranker import KEYWORDS, Ranker

# Of a value that keeps changing, only so many corrections come with it.
_NEAREST, _NEWEST = 6, 2


@dataclass(frozen=True)
class Context:
    query: Query
    view: View
    places: Places  # Of the candidates.
    meaning: Meaning | None


@dataclass(frozen=True)
class Candidates:
    """Newest first, with their signals."""

    seqs: list[int] = field(default_factory=list)
    names: list[str] = field(default_factory=list)
    values: Floats = field(default_factory=lambda: np.zeros((0, 0), np.float32))  # (signals, candidates)
    ranker: str = KEYWORDS  # The set of weights that suits these signals.
    corrections: Mapping[int, list[int]] = field(default_factory=dict)
    hidden: Collection[int] = ()
    context: Context | None = None


def fetch_hits(
    store: Store,
    found: Candidates,
    order: Iterable[int],
    scores: Floats,
    batch: int,
    explainer: Ranker | None,
) -> Iterator[Hit]:
    """The candidates at these columns, read from the store `batch` at a time."""
    parts = explainer.contributions(found.names, found.values) if explainer else None
    order = iter(order)
    while columns := list(islice(order, max(batch, 8))):
        memories = store.fetch(found.seqs[column] for column in columns)
        for column in columns:
            if (seq := found.seqs[column]) in memories:  # Unless another process has just erased it.
                why = {} if parts is None else dict(zip(found.names, parts[:, column].tolist(), strict=True))
                yield Hit(seq, memories[seq], "ranked", float(scores[column]), why)


def with_newer(store: Store, hit: Hit, found: Candidates, outdated: bool) -> Hit | None:
    """The hit with its current version and the corrections that were linked to it when they were stored.

    A superseded version stands for the current one, and is itself a hit only if `outdated`.
    """
    superseded = hit.memory.status == "superseded"
    if not superseded and hit.seq not in found.corrections:
        return hit
    versions = _current(store, [hit.seq], found) if superseded else {}
    if superseded and not versions:
        return None
    later = _followed(found.corrections, next(iter(versions), hit.seq))
    corrections = _current(store, sorted({*later[:_NEAREST], *sorted(later)[-_NEWEST:]}), found)
    newer = [Hit(seq, memory, f"replaces {hit.memory.id}") for seq, memory in versions.items()]
    newer += [Hit(seq, memory, f"may correct {hit.memory.id}") for seq, memory in corrections.items()]
    if superseded and not outdated:
        return replace(hit, seq=newer[0].seq, memory=newer[0].memory, newer=newer[1:])
    return replace(hit, newer=newer)


def _current(store: Store, seqs: list[int], found: Candidates) -> dict[int, Memory]:
    """The current version of each, where there is one in view."""
    chains = store.versions(seqs)
    latest = (max(chains[seq]) if seq in chains else seq for seq in seqs)
    memories = store.fetch(seq for seq in latest if seq not in found.hidden)
    return {seq: memory for seq, memory in memories.items() if memory.status != "superseded"}


def _followed(links: Mapping[int, list[int]], start: int) -> list[int]:
    """All that `start` leads to, nearest first."""
    reached: dict[int, None] = {}
    step = [start]
    while step := sorted({other for seq in step for other in links.get(seq, ()) if other not in reached}):
        reached |= dict.fromkeys(step)
    return list(reached)
