"""Whether the window suits a person's own chat: what it holds, and shows as a change."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import combinations

from ..data_prep.conversation import Conversation, open_conversation
from ..evaluation.trials import PEOPLE, Trial, open_trials
from ..kernel import Limits, Window
from ..kernel.paging.models import Embedder
from ..kernel.window import CountTokens
from .tables import Table, percent

SMALL = Limits(memories=6, tokens=380)  # The small preset's.
BEST_HIT, ALL_EVIDENCE = "the best hit is evidence", "holds all evidence"
FULL = "the window is full"
SHOWN_AS_LATER = "changed fact: the newest is loaded and shown as later"
WRONGLY_MARKED = "unrelated statements shown as a change"


def run(
    people: Sequence[Conversation],
    embedder: Embedder | None,
    count_tokens: CountTokens,
    limits: Limits = SMALL,
) -> Table:
    outcomes: dict[str, list[float]] = defaultdict(list)
    with open_trials({PEOPLE: people}, embedder, count_tokens) as trials:
        for trial in trials:
            for measure, outcome in judge(trial, limits):
                outcomes[measure].append(outcome)
    rows: dict[str, list[float | None]] = {
        measure: [percent(found), len(found)] for measure, found in sorted(outcomes.items())
    }
    title = f"Windows of {limits.memories} memories and {limits.tokens:,} tokens for {len(people)} people (%)"
    return Table(title, ["%", "cases"], rows)


def judge(trial: Trial, limits: Limits) -> Iterator[tuple[str, bool]]:
    person, question = trial.conversation, trial.question
    window, hits = trial.explain(limits.memories, limits.tokens)
    loaded = {memory.id for memory in window.memories}
    yield BEST_HIT, bool(hits) and hits[0].memory.id in question.evidence
    yield FULL, len(loaded) >= limits.memories
    for measure in (ALL_EVIDENCE, f"{ALL_EVIDENCE}: {question.category}"):
        yield measure, loaded.issuperset(question.evidence)
    newest = question.evidence[-1]
    stale = {old for old, new in person.all_changes if new == newest}
    if question.category == "changed" and stale:  # Some only put the assistant right.
        outdone = any(earlier == newest for earlier, _ in window.updates)
        yield SHOWN_AS_LATER, not outdone and any((old, newest) in window.updates for old in stale)
        yield (
            "changed fact: an old value is loaded without the newest",
            newest not in loaded and bool(stale & loaded),
        )
    yield from _false_marks(window, person)


def _false_marks(window: Window, person: Conversation) -> Iterator[tuple[str, bool]]:
    said = [memory.id for memory in window.memories if memory.source_role == "user"]
    pairs = list(combinations(said, 2))
    changing = {id for pair in pairs if pair in person.all_changes for id in pair}
    marked = {id for pair in window.updates for id in pair}
    for id in said:
        if id not in changing:
            yield WRONGLY_MARKED, id in marked
    for pair in pairs:
        if pair in person.lookalikes or pair[::-1] in person.lookalikes:
            yield "unrelated, but written to look like a change, and shown as one", pair in window.updates


def changes_of_mind(
    dialogues: Sequence[Conversation], embedder: Embedder | None, count_tokens: CountTokens
) -> Table:
    """In words that people wrote. There is no question, so each dialogue is loaded whole."""
    shown, wrongly = [], []
    for dialogue in dialogues:
        with open_conversation(dialogue, embedder=embedder, count_tokens=count_tokens) as kernel:
            window = kernel.pack(dialogue.memories, Limits.memories, Limits.tokens)
        marked = {later for _, later in window.updates}
        shown += [float(later in marked) for later in {later for _, later in dialogue.changes}]
        wrongly += [float(outcome) for _, outcome in _false_marks(window, dialogue)]
    rows: dict[str, list[float | None]] = {
        "a change is shown as later": [percent(shown), len(shown)],
        WRONGLY_MARKED: [percent(wrongly), len(wrongly)],
    }
    return Table(
        "Changes of mind in Schema-Guided Dialogue, which nothing is fitted on", ["%", "cases"], rows
    )
