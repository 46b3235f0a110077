"""Evidence recall: the share of a question's evidence that its window holds, averaged over questions."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence

import numpy as np

from ..data_prep.conversation import Conversation
from ..data_prep.words import topic_of
from ..kernel import Limits, Window
from ..kernel.paging.models import Embedder
from ..kernel.paging.ranker import EMBEDDINGS, KEYWORDS, Ranker, shipped_rankers
from ..kernel.window import CountTokens
from .baselines import baselines
from .fitting import Lists, fit, fit_folds, modes
from .tables import Table, percent
from .trials import CHATS, LOCOMO, LONGMEMEVAL, NOTES, Trial, open_trials

# For each column: the source, the category if only one, and the window's size in memories.
COLUMNS = {
    "LoCoMo in 10": (LOCOMO, None, 10),
    "LoCoMo in 30": (LOCOMO, None, 30),
    "multi-hop in 30": (LOCOMO, "multi-hop", 30),
    "LongMemEval": (LONGMEMEVAL, None, 30),
    "chats in 4": (CHATS, None, 4),
    "notes in 2": (NOTES, None, 2),
}
_ABLATED = ("LoCoMo in 10", "LoCoMo in 30", "LongMemEval")
_ABLATION_FOLDS = 3
_FIRST_PAGES = {LOCOMO: 12, CHATS: 4}  # Small, so that there are misses to rescue.
_LABELS = {KEYWORDS: "pager, keywords only", EMBEDDINGS: "pager"}

Row = list[float | None]


def run(
    conversations: Mapping[str, Sequence[Conversation]],
    embedder: Embedder | None,
    count_tokens: CountTokens,
    *,
    ablate: bool = True,
    on_step: Callable[[str], None] = lambda step: None,
) -> list[Table]:
    """Every figure comes from weights that were fitted without the question's conversation."""
    rows: dict[str, Row] = {}
    ablations = []
    for mode, encoder in modes(embedder).items():
        on_step(f"Ranking with {mode}")
        with open_trials(conversations, encoder, count_tokens) as trials:
            rankers = fit_folds(trials)
            rows |= _compare(trials, _LABELS[mode], rankers, with_baselines=encoder is embedder)
            if encoder is embedder:
                counts, reloads = _counts(trials), _reloads(trials, rankers)
            if ablate:
                on_step(f"Refitting without each signal, with {mode}")
                ablations.append(_ablation(trials, _LABELS[mode]))
    title = f"Evidence recall (%), cross-validated, within {Limits.tokens:,} tokens"
    return [Table(title, list(COLUMNS), _baselines_first(rows) | counts), reloads, *ablations]


def run_shipped(
    conversations: Mapping[str, Sequence[Conversation]], embedder: Embedder | None, count_tokens: CountTokens
) -> list[Table]:
    """With the shipped weights, for conversations that they were not fitted on."""
    rows: dict[str, Row] = {}
    for mode, encoder in modes(embedder).items():
        with open_trials(conversations, encoder, count_tokens) as trials:
            rankers = {trial.fold: shipped_rankers()[mode] for trial in trials}
            rows |= _compare(trials, _LABELS[mode], rankers, with_baselines=encoder is embedder)
            counts = _counts(trials)
    return [
        Table("Evidence recall (%) of the shipped weights", list(COLUMNS), _baselines_first(rows) | counts)
    ]


def _compare(
    trials: Sequence[Trial], label: str, rankers: Mapping[int, Ranker], *, with_baselines: bool
) -> dict[str, Row]:
    recalls: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    for trial in trials:
        ranked = baselines(trial.kernel, trial.question.text) if with_baselines else {}
        for column, limit in _columns_of(trial):
            windows = {name: trial.kernel.pack(found, limit, Limits.tokens) for name, found in ranked.items()}
            for name, window in (windows | {label: trial.page(rankers[trial.fold], limit)}).items():
                recalls[name][column].append(trial.recall(window.memories))
    return {name: [percent(found[column]) for column in COLUMNS] for name, found in recalls.items()}


def _columns_of(trial: Trial) -> Iterator[tuple[str, int]]:
    for column, (source, category, limit) in COLUMNS.items():
        if trial.source == source and category in (None, trial.question.category):
            yield column, limit


def _counts(trials: Sequence[Trial]) -> dict[str, Row]:
    columns = [column for trial in trials for column, _ in _columns_of(trial)]
    return {"questions": [columns.count(column) or None for column in COLUMNS]}


def _baselines_first(rows: dict[str, Row]) -> dict[str, Row]:
    return dict(sorted(rows.items(), key=lambda row: row[0] in _LABELS.values()))


def _reloads(trials: Sequence[Trial], rankers: Mapping[int, Ranker]) -> Table:
    """The topic is the one that data prep would teach the model to ask for."""
    outcomes: dict[str, list[tuple[bool, bool]]] = defaultdict(list)
    for trial in trials:
        if trial.source not in _FIRST_PAGES:
            continue
        question, window = trial.question, trial.page(rankers[trial.fold], _FIRST_PAGES[trial.source])
        loaded = {memory.id for memory in window.memories}
        if missing := [place for place, id in enumerate(question.evidence) if id not in loaded]:
            topics = question.topics or (topic_of(question.text),)
            rescued = (
                _rescues(trial, window, topics[missing[0] % len(topics)]),
                _rescues(trial, window, None),
            )
            outcomes[f"{trial.source}, first page of {_FIRST_PAGES[trial.source]}"].append(rescued)
    rows: dict[str, Row] = {
        name: [len(found), *(percent(list(column)) for column in zip(*found, strict=True))]
        for name, found in outcomes.items()
    }
    title = f"Reloads of {Limits.reload_memories} that bring in missing evidence (%)"
    return Table(title, ["misses", "reload on the topic", "next-ranked"], rows)


def _rescues(trial: Trial, window: Window, topic: str | None) -> bool:
    kernel, text, today = trial.kernel, trial.question.text, trial.conversation.today
    if topic is None:
        rest = [memory for memory in kernel.rank(text, 40, today=today) if memory not in window.memories]
        reload = kernel.pack(rest, Limits.reload_memories, Limits.reload_tokens)
    else:
        reload = kernel.reload(text, topic, [window], Limits(), today=today)
    return trial.recall(reload.memories) > 0


def _ablation(trials: Sequence[Trial], label: str) -> Table:
    """Each signal, and each family of signals, left out in turn and the rest refitted."""
    folds = [
        Lists.of([trial for trial in trials if trial.fold % _ABLATION_FOLDS != fold])
        for fold in range(_ABLATION_FOLDS)
    ]
    full, names = [fit(lists) for lists in folds], folds[0].names
    cases: dict[str, list[str]] = {"nothing": []}
    for family in ("keywords", "coverage", "meaning", "speaker", "date"):
        if members := [name for name in names if name.startswith(family)]:
            cases[f"all {family}*"] = members
    rows = {}
    for case, without in (cases | {name: [name] for name in names}).items():
        rankers = [fit(lists, without=without, start=start) for lists, start in zip(folds, full, strict=True)]
        recalls = defaultdict(list)
        for trial in trials:
            for column, limit in _columns_of(trial):
                if column in _ABLATED:
                    recalls[column].append(_quick_recall(trial, rankers[trial.fold % _ABLATION_FOLDS], limit))
        rows[case] = [percent(recalls[column]) for column in _ABLATED]
    return Table(
        f"Recall (%) of the {label} without a signal, in {_ABLATION_FOLDS} folds", list(_ABLATED), rows
    )


def _quick_recall(trial: Trial, ranker: Ranker, limit: int) -> float:
    """LoCoMo's short messages never fill the budget, so the order of the scores is enough there."""
    found = trial.candidates
    if trial.source != LOCOMO or not found.seqs:
        return trial.recall(trial.page(ranker, limit).memories)
    best = np.argsort(-ranker.score(found.names, found.values), kind="stable")[:limit]
    return float(trial.relevant[best].sum()) / len(trial.question.evidence)
