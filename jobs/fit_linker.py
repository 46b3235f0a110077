"""Fitting the linker, on the very choices that paging puts to it for questions whose changes are known."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..data_prep.conversation import Conversation
from ..evaluation.trials import CROWDED, LIVES, LOCOMO, PEOPLE, Trial, open_trials
from ..kernel.paging.linker import NO_LINK, Linker, Pair, choices, columns_of
from ..kernel.paging.models import Embedder
from ..kernel.paging.ranker import KEYWORDS, Network, Ranker
from ..kernel.paging.updates import Option
from ..kernel.paging.vectors import passage
from .fit_network import Shape, fit_network
from .fitting import Lists, modes

# What one choice counts for. Next to nothing changes in LoCoMo, so it shows what mere likeness looks like.
IMPORTANCE = {PEOPLE: 1.5, LIVES: 1.0, CROWDED: 1.0, LOCOMO: 0.5}
SHAPE = Shape(members=3, units=24, epochs=10, rate=0.01, decay=0.7, least_spread=0.4)
_LOCOMO_CONVERSATIONS = 3
_PHRASES = 500  # The commonest.
_UNASKED = 6  # One question in so many is left out of its own choices, as in `Kernel.pack`.


@dataclass(frozen=True)
class Choice:
    pairs: list[Pair]
    right: int  # Counted from 1, and 0 for no link.
    source: str
    fold: int


def choices_in(trials: Sequence[Trial], start: Linker) -> Iterator[Choice]:
    """`start` gives only the centre of the vectors."""
    for number, trial in enumerate(trials):
        pager = trial.kernel.pager
        pager.linkers = {KEYWORDS: start}
        if selection := pager.selection(trial.candidates):
            updates = selection.updates if number % _UNASKED else replace(selection.updates, relevance=None)
            for column in selection.anchors:
                for options in updates.options(int(selection.context.places[column])):
                    if choice := _labelled(options, trial):
                        yield choice


def _labelled(options: list[Option], trial: Trial) -> Choice | None:
    changes = trial.conversation.all_changes
    right = [each for each in options if each.ids in changes]
    # Where the user puts the assistant right, the labels may not say which statement that replaces.
    changed = {later for _, later in changes}
    wrong = [
        each
        for each in options
        if each.ids not in changes and (each.later.id in changed or not each.pair.signals["answers_back"])
    ]
    pairs = [each.pair for each in (*right[:1], *wrong)]
    return Choice(pairs, int(bool(right)), trial.source, trial.fold) if pairs else None


def fit_linker(made: Sequence[Choice], start: Linker, shape: Shape = SHAPE) -> Linker:
    counts = Counter(name for choice in made for pair in choice.pairs for name in pair.signals)
    phrases = [name for name, _ in counts.most_common() if " " in name][:_PHRASES]
    names = [NO_LINK, *sorted(name for name in counts if " " not in name), *phrases]
    columns = columns_of(names)
    targets = [IMPORTANCE[each.source] * (np.arange(len(each.pairs) + 1) == each.right) for each in made]
    lists = Lists(
        names
        + [f"{which} {number}" for which in ("earlier", "later") for number in range(len(start.centre))],
        np.concatenate([choices(columns, choice.pairs) for choice in made]),
        np.concatenate(targets, dtype=np.float32),
        np.array([len(each) for each in targets]),
    )
    return replace(start, network=fit_network(lists, shape))


def unfitted(conversations: Sequence[Conversation], embedder: Embedder | None) -> Linker:
    said = [passage(turn) for each in conversations for turn in each.memories if turn.source_role == "user"]
    centre = embedder.embed(said).mean(axis=0).tolist() if embedder else []
    return Linker(Network({}, {}, [], []), [round(each, 4) for each in centre])


def labelled(conversations: Mapping[str, Sequence[Conversation]]) -> dict[str, Sequence[Conversation]]:
    found = {source: conversations[source] for source in IMPORTANCE}
    return found | {LOCOMO: found[LOCOMO][:_LOCOMO_CONVERSATIONS]}


def fit_linkers(
    conversations: Mapping[str, Sequence[Conversation]],
    embedder: Embedder | None,
    rankers: Mapping[str, Ranker],
) -> dict[str, Linker]:
    """One for keywords alone and, given an embedder, one under its name."""
    linkers = {}
    for encoder in modes(embedder).values():
        start = unfitted(conversations[LIVES], encoder)
        with open_trials(labelled(conversations), encoder, len) as trials:
            for trial in trials:
                trial.kernel.pager.rankers = rankers
            linkers[encoder.name if encoder else KEYWORDS] = fit_linker(
                list(choices_in(trials, start)), start
            )
    return linkers
