"""`pagefault bench turn`."""

import time
from dataclasses import replace
from typing import Annotated

from typer import Option

from .bench_output import CpuTime
from .options import DEFAULT_EMBEDDER, Adapter, AsJson, Embedder, ModelName, unless_none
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
