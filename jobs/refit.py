"""Fitting the pager's embedder, ranker and linker, and writing them where the pager reads them."""

import json
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np

from ..data_prep.conversation import Conversation
from ..evaluation.trials import (
    BURSTS,
    CROWDED,
    LIVES,
    LOCOMO,
    LONGMEMEVAL,
    MESSY,
    MOLWENI,
    NOTES,
    PEOPLE,
    SQUAD,
    Sources,
    Trial,
    divide,
    open_trials,
    sources,
    without,
)
from ..inference.embedder import UNTUNED, SentenceEncoder, lora_beside
from ..inference.vector_cache import CachedEmbedder
from ..kernel import PagefaultError
from ..kernel.files import drafting, write_text
from ..kernel.paging.catalog import Floats
from ..kernel.paging.links import Link, Linker, shipped_linkers, tabulate
from ..kernel.paging.models import Embedder
from ..kernel.paging.ranker import EMBEDDINGS, KEYWORDS, Network, Ranker, shipped_rankers
from ..kernel.paging.signals import around
from ..kernel.paging.vectors import passage
from .fit_network import Descent, fit_network, logistic_loss, softmax_loss
from .prepare import cached_embedder
from .tune_embedder import tune_embedder

# What one question counts for. LongMemEval has few, and generated ones are many and alike.
RANKING = {LOCOMO: 1.0, BURSTS: 0.6, LONGMEMEVAL: 3.0, SQUAD: 0.3}
RANKING |= {PEOPLE: 0.3, MESSY: 1.0, LIVES: 0.1, CROWDED: 0.35, NOTES: 0.1}
# Next to nothing changes in LoCoMo, so it shows what mere likeness looks like.
LINKING = {PEOPLE: 1.0, MESSY: 2.0, LIVES: 0.7, CROWDED: 0.7, NOTES: 0.7, LOCOMO: 0.5, BURSTS: 0.5}
RANKER = Descent()
LINKER = Descent(members=2, units=32, epochs=8, batch=512, rate=0.01, decay=0.3, least_spread=0.4)
FIXED = {"speaker_rarity": 1.0}  # Bayes' rule gives it, and the data has too few speakers to teach it.

_HARD, _SAMPLED = 28, 20  # Past a question's best candidates, a sample stands for the rest.
_PHRASES = 500  # The commonest.
_COMPONENTS = 64
_LINKED_QUESTIONS = 60  # Of one conversation.
_UNRELATED = 6  # One in so many of the plainly unrelated pairs stands for the rest.
_UNASKED = 3  # For one question in so many, links are also sought as if there were none.

# With whether it belongs, whether it replaces, and its weight.
LinkExample = tuple[Link, tuple[float, float], float]


def refit(
    conversations: Sources,
    embedder: str | None,
    out: Path,
    on_step: Callable[[str], None] = lambda step: None,
) -> None:
    """With the default embedder, all that ships is made anew. Another's weights are added to it."""
    rankers, linkers = (
        ({}, {}) if embedder == "default" else (dict(shipped_rankers()), dict(shipped_linkers()))
    )
    fitted = {source: group for source, group in conversations.items() if source != MOLWENI}

    def fit(name: str, encoder: Embedder | None, chats: Sources = fitted) -> None:
        on_step(f"Fitting with {name}")
        with open_trials(chats, encoder, len) as trials:
            rankers[name] = fit_ranker(trials)
            if name != EMBEDDINGS:  # A linker reads the vectors themselves, so none suits every embedder.
                start = unfitted_linker([*chats[PEOPLE], *chats[LIVES]], encoder)
                linkers[name] = fit_linker(link_examples(trials, rankers, start), start)

    fit(KEYWORDS, None)
    with ExitStack() as drafts:  # So that a stopped refit leaves no LoRA without its networks.
        if embedder == "default":
            fit(EMBEDDINGS, cached_embedder("untuned"))
            on_step("Tuning the embedder")
            tuning, rest = divide(fitted)
            tune_embedder(tuning, lora := drafts.enter_context(drafting(lora_beside(out))))
            tuned = CachedEmbedder(SentenceEncoder(UNTUNED, lora))
            fit(tuned.name, tuned, rest)
        elif encoder := cached_embedder(embedder):
            fit(encoder.name, encoder)
        write_weights(rankers, linkers, out)


def write_weights(rankers: Mapping[str, Ranker], linkers: Mapping[str, Linker], out: Path) -> None:
    weights = {
        part: {name: asdict(each) for name, each in networks.items()}
        for part, networks in (("rankers", rankers), ("linkers", linkers))
    }
    text = json.dumps(
        weights, separators=(",", ":"), default=lambda each: each.astype(float).round(3).tolist()
    )
    write_text(out, text + "\n")


def networks_without(
    locomo: Sequence[Conversation], held_out_id: str, embedder: Embedder | None
) -> dict[str, Ranker]:
    """For evaluating on a conversation that the shipped weights were fitted on."""
    kept, rankers = without(divide(sources(locomo, []))[1], {held_out_id}), {}
    for mode, encoder in modes(embedder).items():
        with open_trials(kept, encoder, len) as trials:
            rankers[mode] = fit_ranker(trials)
    return rankers


def modes(embedder: Embedder | None) -> dict[str, Embedder | None]:
    return {KEYWORDS: None} if embedder is None else {KEYWORDS: None, EMBEDDINGS: embedder}


def fit_ranker(trials: Sequence[Trial], descent: Descent = RANKER) -> Ranker:
    """A softmax over each question's candidates should fall on its evidence."""
    if not (useful := [trial for trial in trials if trial.relevant.any()]):
        raise PagefaultError("There are no questions with evidence to fit the ranker on.")
    rough = _fit_lists(useful[::3], None, replace(descent, members=1, units=8, epochs=3))
    return _fit_lists(useful, rough, descent)


def _fit_lists(trials: Sequence[Trial], rough: Ranker | None, descent: Descent) -> Ranker:
    rng, names = np.random.default_rng(0), trials[0].readings[0].names
    fixed = np.array([FIXED.get(name, 0) for name in names], np.float32)
    values = np.zeros((len(trials), _HARD + _SAMPLED, len(names)), np.float32)
    targets, offsets = np.zeros(values.shape[:2], np.float32), np.full(values.shape[:2], -1e4, np.float32)
    for number, trial in enumerate(trials):
        found = trial.readings[0]
        scores = rough.score(found) if rough else found.values[:, names.index("keywords")]
        hard, rest = np.split(np.lexsort((-scores, ~trial.relevant)), [_HARD])
        rows = np.concatenate([hard, rng.permutation(rest)[:_SAMPLED]])
        values[number, : len(rows)] = found.values[rows] * (fixed == 0)
        targets[number, : len(rows)] = (
            trial.relevant[rows] * RANKING[trial.source] / len(trial.question.evidence)
        )
        offsets[number, : len(rows)] = found.values[rows] @ fixed
        offsets[number, _HARD:] += np.log(max(len(rest) / _SAMPLED, 1))

    network = fit_network(names, values, (targets, offsets), softmax_loss, 1, descent)
    network.hidden[fixed != 0], network.direct[fixed != 0, 0] = 0, fixed[fixed != 0]
    return Ranker(**vars(network))


def unfitted_linker(people: Sequence[Conversation], embedder: Embedder | None) -> Linker:
    """Only the centre and the axes of the embedder's vectors."""
    nothing = np.zeros(0, np.float32)
    linker = Linker(Network([], *[nothing] * 5), nothing, nothing)
    if not embedder:
        return linker
    vectors = embedder.embed(
        [passage(m) for each in people for m in each.memories if m.source_role == "user"]
    )
    centred = around(centre := vectors.mean(axis=0), vectors)
    return replace(linker, centre=centre, axes=3 * np.linalg.eigh(centred.T @ centred)[1][:, -_COMPONENTS:])


def link_examples(
    trials: Sequence[Trial], rankers: Mapping[str, Ranker], start: Linker
) -> Iterator[LinkExample]:
    """The very pairs that paging puts to the linker, for questions whose changes are known."""
    for number, trial in enumerate(trials):
        if trial.source not in LINKING or trial.question.index >= _LINKED_QUESTIONS or not trial.readings:
            continue
        pager, chat = trial.kernel.pager, trial.conversation
        pager.rankers, pager.linkers = rankers, {KEYWORDS: start}
        beliefs = pager.beliefs(trial.readings)
        for place in beliefs.anchors():
            for link in beliefs.search.shortlist(place, beliefs.relevance):
                needed = set(link.ids) <= set(trial.question.evidence)
                replaces = link.ids in chat.all_changes
                yield link, (needed or replaces or link.ids in chat.leans, replaces), LINKING[trial.source]
            for link in beliefs.search.shortlist(place) if number % _UNASKED == 0 else ():
                replaces = link.ids in chat.all_changes
                yield link, (replaces or link.ids in chat.leans, replaces), LINKING[trial.source]


def fit_linker(examples: Iterable[LinkExample], start: Linker, descent: Descent = LINKER) -> Linker:
    links, truths, weights = zip(*_thinned(examples), strict=True)
    counts = Counter(name for link in links for name in link.signals)
    phrases = [name for name, _ in counts.most_common() if " " in name][:_PHRASES]
    names = [*sorted(name for name in counts if " " not in name), *phrases]
    values: Floats = tabulate({name: column for column, name in enumerate(names)}, links)

    labels = np.array(truths, np.float32), np.array(weights, np.float32)
    return replace(start, network=fit_network(names, values, labels, logistic_loss, 2, descent))


def _thinned(examples: Iterable[LinkExample]) -> Iterator[LinkExample]:
    for number, (link, truth, weight) in enumerate(examples):
        if truth[0] or link.signals["shares_a_word"] or link.signals["adjacent"]:
            yield link, truth, weight
        elif number % _UNRELATED == 0:
            yield link, truth, weight * _UNRELATED
