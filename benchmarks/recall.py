"""Evidence recall: the share of a question's evidence that its window holds, averaged over questions."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence

import numpy as np

from ..data_prep.conversation import Conversation
from ..data_prep.words import topic_of
from ..evaluation.trials import (
    CHATS,
    CROWDED,
    LIVES,
    LOCOMO,
    LONGMEMEVAL,
    MOLWENI,
    NOTES,
    PEOPLE,
    SQUAD,
    Trial,
    open_trials,
)
from ..jobs.fit_network import fit_network_folds
from ..jobs.fitting import modes
from ..kernel import Limits, Window
from ..kernel.paging.models import Embedder
from ..kernel.paging.ranker import EMBEDDINGS, KEYWORDS, Ranker, shipped_rankers
from ..kernel.window import CountTokens
from .baselines import baselines
from .tables import Table, percent

# For each column: the source, the category if only one, and the window's size in memories.
COLUMNS = {
    "LoCoMo in 10": (LOCOMO, None, 10),
    "LoCoMo in 30": (LOCOMO, None, 30),
    "multi-hop in 30": (LOCOMO, "multi-hop", 30),
    "LongMemEval": (LONGMEMEVAL, None, 30),
    "chats in 4": (CHATS, None, 4),
    "notes in 2": (NOTES, None, 2),
    "people in 6": (PEOPLE, None, 6),
    "in long histories": (CROWDED, None, 6),
    "changing lives in 6": (LIVES, None, 6),
    "SQuAD in 3": (SQUAD, None, 3),
    "Molweni in 10": (MOLWENI, None, 10),
}
LOADED = "LoCoMo loaded of 30"  # The mean number of memories.
_ABLATED = ("LoCoMo in 10", "LoCoMo in 30", "people in 6")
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
    """Every figure comes from weights fitted without the question's conversation, or any of Molweni."""
    rows: dict[str, Row] = {}
    ablations = []
    for mode, encoder in modes(embedder).items():
        on_step(f"Ranking with {mode}")
        with open_trials(conversations, encoder, count_tokens) as trials:
            rankers = fit_network_folds([trial for trial in trials if trial.source != MOLWENI])
            rows |= _compare(trials, _LABELS[mode], rankers, with_baselines=encoder is embedder)
            if encoder is embedder:
                counts, reloads = _counts(trials), _reloads(trials, rankers)
            if ablate:
                ablations.append(_ablation(trials, _LABELS[mode], rankers))
    title = f"Evidence recall (%), cross-validated, within {Limits.tokens:,} tokens"
    return [Table(title, [*COLUMNS, LOADED], _baselines_first(rows) | counts), reloads, *ablations]


def run_shipped(
    conversations: Mapping[str, Sequence[Conversation]], embedder: Embedder | None, count_tokens: CountTokens
) -> list[Table]:
    """With the shipped weights, for conversations that they were not fitted on."""
    rows: dict[str, Row] = {}
    for mode, encoder in modes(embedder).items():
        with open_trials(conversations, encoder, count_tokens) as trials:
            ranker = shipped_rankers()[mode]
            rankers = {trial.fold: ranker for trial in trials}
            rows |= _compare(trials, _LABELS[mode], rankers, with_baselines=encoder is embedder)
            counts = _counts(trials)
    return [
        Table(
            "Evidence recall (%) of the shipped weights", [*COLUMNS, LOADED], _baselines_first(rows) | counts
        )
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
                if column == "LoCoMo in 30":
                    recalls[name][LOADED].append(len(window.memories) / 100)
    return {
        name: [percent(found[column]) for column in (*COLUMNS, LOADED)] for name, found in recalls.items()
    }


def _columns_of(trial: Trial) -> Iterator[tuple[str, int]]:
    for column, (source, category, limit) in COLUMNS.items():
        if trial.source == source and category in (None, trial.question.category):
            yield column, limit


def _counts(trials: Sequence[Trial]) -> dict[str, Row]:
    columns = [column for trial in trials for column, _ in _columns_of(trial)]
    return {"questions": [columns.count(column) or None for column in (*COLUMNS, LOADED)]}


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


def _ablation(trials: Sequence[Trial], label: str, rankers: Mapping[int, Ranker]) -> Table:
    """Each signal, and each family of signals, made the same for all of a question's candidates."""
    trials = [trial for trial in trials if trial.candidates.seqs and trial.source in (LOCOMO, PEOPLE)]
    names = trials[0].candidates.names if trials else []
    families = {
        f"all {family}*": family for family in ("keywords", "coverage", "meaning", "like", "speaker", "date")
    }
    cases = {"nothing": [False] * len(names)}
    cases |= {case: [name.startswith(family) for name in names] for case, family in families.items()}
    cases |= {case: [name == case for name in names] for case in names}
    rows = {}
    for case, masked in cases.items():
        recalls = defaultdict(list)
        for trial in trials:
            values = trial.candidates.values.copy()
            values[masked] = values[masked].mean(axis=1, keepdims=True)
            found = trial.relevant[np.argsort(-rankers[trial.fold].score(names, values), kind="stable")]
            for column, limit in _columns_of(trial):
                recalls[column].append(found[:limit].sum() / len(trial.question.evidence))
        rows[case] = [percent(recalls[column]) for column in _ABLATED]
    return Table(f"Recall (%) of the {label} by rank alone, blind to a signal", list(_ABLATED), rows)
