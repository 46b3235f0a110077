"""Evidence recall: the share of a question's evidence that its window holds, averaged over questions."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from ..data_prep.words import topic_of
from ..evaluation.baselines import rankings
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
    open_trials,
)
from ..jobs.refit import fit_ranker, modes
from ..kernel import Limits, Window
from ..kernel.paging.models import Embedder
from ..kernel.paging.ranker import EMBEDDINGS, KEYWORDS
from ..kernel.window import CountTokens
from .tables import Table, percent

# For each column: the source, the category if only one, and the window's size in memories.
COLUMNS = {
    "LoCoMo in 10": (LOCOMO, None, 10),
    "LoCoMo in 30": (LOCOMO, None, 30),
    "multi-hop in 30": (LOCOMO, "multi-hop", 30),
    "LongMemEval": (LONGMEMEVAL, None, 30),
    "in bursts, in 30": (BURSTS, None, 30),
    "notes in 2": (NOTES, None, 2),
    "people in 6": (PEOPLE, None, 6),
    "messy people in 8": (MESSY, None, 8),
    "in long histories": (CROWDED, None, 6),
    "changing lives in 6": (LIVES, None, 6),
    "SQuAD in 3": (SQUAD, None, 3),
    "Molweni in 10": (MOLWENI, None, 10),
}
LOADED = "LoCoMo loaded of 30"  # The mean number of memories.
_ABLATED = ("LoCoMo in 10", "LoCoMo in 30", "people in 6")
_FIRST_PAGES = {LOCOMO: 12, MESSY: 4}  # Small, so that there are misses to rescue.
_LABELS = {KEYWORDS: "pager, keywords only", EMBEDDINGS: "pager"}

Row = list[float | None]


def run(
    conversations: Sources,
    embedder: Embedder | None,
    count_tokens: CountTokens,
    *,
    shipped: bool = False,
    ablate: bool = False,
    on_step: Callable[[str], None] = lambda step: None,
) -> list[Table]:
    """With the `shipped` ranker, or one fitted without the question's conversation and without Molweni."""
    rows: dict[str, Row] = {}
    ablations = []
    for mode, encoder in modes(embedder).items():
        on_step(f"Ranking with {mode}")
        with open_trials(conversations, encoder, count_tokens) as trials:
            if not shipped:
                cross_validate(trials, mode)
            rows |= compare(trials, _LABELS[mode], with_baselines=encoder is embedder)
            if encoder is embedder:
                counts, reloads = _counts(trials), _reloads(trials)
            if ablate:
                ablations.append(_ablation(trials, mode))
    weights = "of the shipped weights" if shipped else "cross-validated"
    title = f"Evidence recall (%), {weights}, within {Limits.tokens:,} tokens"
    return [Table(title, [*COLUMNS, LOADED], _baselines_first(rows) | counts), reloads, *ablations]


def cross_validate(trials: Sequence[Trial], mode: str) -> None:
    """Give each trial's kernel a ranker that has seen nothing of its fold."""
    for fold in {trial.fold for trial in trials}:
        ranker = fit_ranker([each for each in trials if each.fold != fold and each.source != MOLWENI])
        for trial in trials:
            if trial.fold == fold:
                trial.kernel.pager.rankers = {KEYWORDS: trial.kernel.pager.rankers[KEYWORDS], mode: ranker}


def compare(trials: Sequence[Trial], label: str, *, with_baselines: bool) -> dict[str, Row]:
    recalls: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    for trial in trials:
        ranked = rankings(trial.kernel, trial.question.text) if with_baselines else {}
        for column, limit in _columns_of(trial):
            windows = {name: found[:limit] for name, found in ranked.items()}
            for name, loaded in (windows | {label: trial.page(limit).memories}).items():
                recalls[name][column].append(trial.recall(loaded))
                if column == "LoCoMo in 30":
                    recalls[name][LOADED].append(len(loaded) / 100)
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


def _reloads(trials: Sequence[Trial]) -> Table:
    """The topic is the one written for the question, or else its own words."""
    outcomes: dict[str, list[tuple[bool, bool]]] = defaultdict(list)
    for trial in trials:
        if trial.source not in _FIRST_PAGES:
            continue
        question, window = trial.question, trial.page(_FIRST_PAGES[trial.source])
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


def _ablation(trials: Sequence[Trial], mode: str) -> Table:
    """Each signal, and each family of signals, made the same for all of a question's candidates."""
    trials = [trial for trial in trials if trial.readings and trial.source in (LOCOMO, PEOPLE)]
    names = trials[0].readings[0].names if trials else []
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
            values = trial.readings[0].values
            blind = replace(trial.readings[0], values=np.where(masked, values.mean(axis=0), values))
            scores = trial.kernel.pager.ranker_for(blind).score(blind)
            found = trial.relevant[np.argsort(-scores, kind="stable")]
            for column, limit in _columns_of(trial):
                recalls[column].append(found[:limit].sum() / len(trial.question.evidence))
        rows[case] = [percent(recalls[column]) for column in _ABLATED]
    return Table(f"Recall (%) of the {_LABELS[mode]} by rank alone, blind to a signal", list(_ABLATED), rows)
