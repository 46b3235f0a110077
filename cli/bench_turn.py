"""`pagefault bench turn`, `chat` and `peers`."""

import random
import time
from dataclasses import replace
from typing import Annotated

from typer import Option

from .bench_output import CpuTime, Save, show_tables
from .options import DEFAULT_EMBEDDER, Adapter, AsJson, Embedder, Limit, ModelName, unless_none
from .terminal import counting, print_json


def turn(
    model: ModelName = None,
    adapter: Adapter = None,
    window: Annotated[str | None, Option(help="Use this preset's window: small, 3b or 8b.")] = None,
    embedder: Embedder = DEFAULT_EMBEDDER,
    turns: Annotated[int, Option(min=1, help="How many questions to time.")] = 5,
    reply_tokens: Annotated[int, Option(min=1, help="The longest reply. Tuned answers are a few words.")] = 8,
    cpu_time: CpuTime = False,
    as_json: AsJson = False,
) -> None:
    """Time to the first token: cold, with a restored cache, and after a fault."""
    from ..benchmarks.turn import run
    from ..inference.generation import LocalModel
    from ..inference.preset import choose_preset
    from ..runtime.models import choose

    choice = choose(model, adapter)
    local = replace(LocalModel.open(choice.model, choice.adapter), max_tokens=reply_tokens)
    if window:
        local = replace(local, limits=choose_preset(window).window)
    clock = time.process_time if cpu_time else time.perf_counter
    with counting("Timing turns", turns) as tick:
        results = run(local, unless_none(embedder), turns, clock, tick)
    print_json(results | {"clock": "CPU" if cpu_time else "wall"})


def chat(
    model: ModelName = None,
    adapter: Adapter = None,
    embedder: Embedder = DEFAULT_EMBEDDER,
    people: Annotated[int, Option(min=1, help="How many chats, each with a validation person.")] = 1,
    turns: Annotated[int, Option(min=1, help="How long a chat is.")] = 20,
    cpu_time: CpuTime = False,
    save: Save = None,
    as_json: AsJson = False,
) -> None:
    """Time to the first token over a chat, with a resident window and without."""
    from ..benchmarks.resident import run
    from ..evaluation.models import ANSWER_TOKENS
    from ..inference.generation import LocalModel
    from ..runtime.models import choose

    choice = choose(model, adapter)
    local = replace(LocalModel.open(choice.model, choice.adapter), max_tokens=ANSWER_TOKENS)
    clock = time.process_time if cpu_time else time.perf_counter
    with counting("Chatting", 2 * people * turns) as tick:
        tables = run(local, unless_none(embedder), people, turns, clock, tick)
    show_tables(tables, save, as_json)


def peers(
    model: ModelName = None,
    adapter: Adapter = None,
    embedder: Embedder = DEFAULT_EMBEDDER,
    people: Annotated[int, Option(min=1, help="How many held-out people, drawn by a fixed seed.")] = 3,
    limit: Limit = None,
    save: Save = None,
    as_json: AsJson = False,
) -> None:
    """Accuracy and the cost of ingesting, beside plain RAG, the whole chat and mem0."""
    from ..benchmarks.peers import run
    from ..evaluation.everyday import everyday_suite
    from ..evaluation.predictions import EvalSet, sample
    from ..inference.embedder import load_embedder
    from ..inference.registry import pick_adapter
    from ..jobs.evaluate import Evaluation

    suite = everyday_suite()
    chats = sample(random.Random(0).sample(suite, len(suite))[:people], limit)
    cached, profile = Evaluation(model, pick_adapter(adapter, model)).contestant(chats)
    encoder = load_embedder(embedder) if unless_none(embedder) else None  # Not cached, since it is timed.
    show_tables(run(EvalSet(chats, profile, encoder), cached, counting), save, as_json)
