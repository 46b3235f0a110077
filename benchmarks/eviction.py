"""Facts told early in a long chat, pushed out of a small window, and asked for at the end."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta
from random import Random

from ..kernel import Kernel, Limits, Memory, Model
from ..kernel.paging.models import Embedder
from ..kernel.window import CountTokens
from .tables import Table, percent

LIMITS = Limits(tokens=500)
FACTS, CORRECTIONS, DISTRACTORS = 10, 2, 130

# None of this wording is in the generated chats that the ranker is fitted on.
# A fact is how it is told, how it is corrected, and how it is asked for.
_FACTS = (
    (
        "My bike lock opens with {}.",
        "I changed the bike lock to {}.",
        "What's the combination of my bike lock?",
    ),
    ("I park in bay {} at work.", "They moved me to parking bay {}.", "Which bay do I park in?"),
    ("The hotel put us in room {}.", "Actually, our hotel room is {}.", "What room are we in at the hotel?"),
    (
        "My flight to Oslo is number {}.",
        "I switched to flight {} for Oslo.",
        "Which flight am I taking to Oslo?",
    ),
    ("We pay {} a month in rent.", "The rent is now {} a month.", "How much is our rent?"),
    ("The printer's PIN is {}.", "Correction: the printer PIN is {}.", "What PIN does the printer need?"),
    ("I'm racing with bib {}.", "I'm racing with bib {} instead.", "What is my bib number for the race?"),
    ("My desk phone is extension {}.", "My desk phone is extension {} now.", "What's my phone extension?"),
    (
        "The plumber quoted {} for the boiler.",
        "Update: the boiler quote is {}.",
        "What did the plumber quote?",
    ),
    ("My essay has to be {} words.", "The essay limit changed to {} words.", "How long must my essay be?"),
    (
        "I filed support ticket {} about the laptop.",
        "My laptop ticket is now {}.",
        "What's my laptop ticket?",
    ),
    (
        "My choir membership is {}.",
        "My choir membership is {}.",
        "What is my membership number at the choir?",
    ),
)
# Distractors name the same things as the facts, and hold numbers too.
_THINGS = (
    "bike", "hotel", "flight", "rent", "printer", "race", "phone", "boiler", "essay", "laptop", "choir",
    "garden", "parking", "kitchen", "train", "podcast", "camera", "sofa", "budget", "holiday",
)  # fmt: skip
_CHATTER = (
    ("I spent {n} minutes thinking about the {x} today.", "That is a fair while to give to the {x}."),
    ("My friend keeps going on about her {x}.", "It sounds as if the {x} matters a lot to her."),
    ("Any tips on choosing a {x}?", "Compare at least {n} reviews before you settle on a {x}."),
    ("I read {n} pages on the history of the {x}.", "The {x} has a longer story than most people expect."),
    ("The {x} came up at dinner, and so did the {y}.", "The {x} and the {y} make for a lively meal."),
    ("Actually, I would rather talk about the {x}.", "Of course. What about the {x} is on your mind?"),
    ("I moved the {x} down my list, below the {y}.", "Putting the {y} first seems sensible."),
)


@dataclass(frozen=True)
class Planted:
    question: str
    value: str
    old_value: str | None


def run(
    embedder: Embedder | None, count_tokens: CountTokens, *, seeds: int = 20, model: Model | None = None
) -> list[Table]:
    shares: dict[str, list[float]] = defaultdict(list)
    for seed in range(seeds):
        turns, facts = script(Random(seed))
        with Kernel.open(":memory:", embedder=embedder, count_tokens=count_tokens) as kernel:
            kernel.add(turns)
            for measure, holds in _ask_all(kernel, turns, facts, model):
                shares[measure].append(holds)
    rows: dict[str, list[float | None]] = {name: [percent(each), len(each)] for name, each in shares.items()}
    return [Table(f"Eviction from a window of {LIMITS.tokens} tokens, {seeds} seeds", ["%", "of"], rows)]


def script(rng: Random) -> tuple[list[Memory], list[Planted]]:
    """Facts come in the first third and corrections in the second, so all have left the recent turns."""
    values = iter(map(str, rng.sample(range(1000, 10_000), FACTS + CORRECTIONS)))
    timed: list[tuple[float, tuple[str, ...]]] = []
    facts = []
    for number, (told, corrected, question) in enumerate(rng.sample(_FACTS, FACTS)):
        value, old_value = next(values), None
        timed.append((rng.uniform(0, 1), (told.format(value), "Noted.")))
        if number < CORRECTIONS:
            value, old_value = next(values), value
            timed.append((rng.uniform(1, 2), (corrected.format(value), "Noted.")))
        facts.append(Planted(question, value, old_value))
    for number in range(DISTRACTORS // 2):
        x, y = rng.sample(_THINGS, 2)
        exchange = tuple(text.format(x=x, y=y, n=rng.randint(2, 90)) for text in rng.choice(_CHATTER))
        timed.append((6 * number / DISTRACTORS, exchange))
    start = datetime(2025, 3, 3, 9)
    turns = [
        Memory(text, source_role=role, session_id="chat", source_timestamp=start + timedelta(hours=time))
        for time, exchange in sorted(timed)
        for text, role in zip(exchange, ("user", "assistant"), strict=True)
    ]
    return turns, facts


def _ask_all(
    kernel: Kernel, turns: list[Memory], facts: list[Planted], model: Model | None
) -> Iterator[tuple[str, bool]]:
    today = turns[-1].when.date()
    for fact in facts:
        window = kernel.page(fact.question, LIMITS.memories, LIMITS.tokens, recent=turns, today=today)
        shown = [window.text, *(turn.content for turn in window.recent)]
        yield "facts paged back", _states(window.text, fact.value)
        yield "windows within the budget", sum(map(kernel.count_tokens, shown)) <= LIMITS.tokens
        for other in facts:  # An old value can also come in beside a question on something else.
            if other.old_value and _states(window.text, other.old_value):
                yield "old values loaded without the newer", not _states(window.text, other.value)
        if model:
            reply = kernel.ask(fact.question, model, limits=LIMITS, recent=turns, today=today)
            stale = fact.old_value is not None and _states(reply.text, fact.old_value)
            yield "answers right", _states(reply.text, fact.value) and not stale
            yield "answers refused", reply.refused


def _states(text: str, value: str) -> bool:
    return value in re.findall(r"\d+", re.sub(r"^\[.*\]$|\(.*?\)|,", "", text, flags=re.MULTILINE))
