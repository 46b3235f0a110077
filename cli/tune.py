"""`pagefault tune` and `pagefault demo`: prepare, train, calibrate and evaluate, as one resumable job."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

from typer import Option

from ..kernel import Kernel, PagefaultError
from ..kernel.session import Session
from .chat import take_turn
from .job_output import announce_preset, reporting, show_results
from .options import (
    DEFAULT_EMBEDDER,
    DEFAULT_SCOPE,
    Adapter,
    AsJson,
    Db,
    Embedder,
    Errata,
    Limit,
    Locomo,
    Method,
    ModelName,
    PresetName,
    Scope,
    given,
    unless_none,
)
from .personal import tune_mine
from .terminal import note

Out = Annotated[
    Path | None, Option(help="The adapter's folder. Default: the first unfinished one in adapters/.")
]
Steps = Annotated[int | None, Option(help="Train for exactly this many steps.")]


def tune(
    hours: Annotated[float | None, Option(min=0.001, help="For the whole job, evaluation included.")] = None,
    steps: Steps = None,
    locomo: Locomo = None,
    out: Out = None,
    model: ModelName = None,
    preset: PresetName = None,
    embedder: Embedder = DEFAULT_EMBEDDER,
    method: Method = None,
    errata: Errata = None,
    limit: Limit = None,
    as_json: AsJson = False,
    mine: Annotated[
        bool, Option("--mine", help="Experimental: go on from the adapter, on your own chat.")
    ] = False,
    adapter: Adapter = None,
    db: Db = None,
    scope: Scope = DEFAULT_SCOPE,
) -> None:
    """The whole job: prepare LoCoMo, train, calibrate, and evaluate on the held-out conversation."""
    from ..jobs.tune import Tuning, next_folder

    if mine and (out or model or preset or method):
        raise PagefaultError(
            "--mine goes on from an adapter, so it takes no --out, --model, --preset or --method."
        )
    if mine:
        options = given({"hours": hours, "steps": steps, "limit": limit})
        tune_mine(db, scope, adapter, as_json, embedder=unless_none(embedder), **options)
        return
    if adapter or db or scope != DEFAULT_SCOPE:
        raise PagefaultError("--adapter, --db and --scope are for --mine.")
    chosen = announce_preset(preset, model)
    if method:
        chosen = replace(chosen, train=chosen.train | {"method": method})
    tuning = Tuning.on_locomo(
        chosen,
        locomo=locomo,
        errata=errata,
        embedder=unless_none(embedder),
        steps=steps,
        hours=hours,
        limit=limit,
    )
    folder = out or next_folder(chosen.name)
    with reporting() as report:
        results = tuning.run(folder, report)
    show_results(results, folder / "eval", as_json)


def demo(steps: Steps = None, out: Out = None, model: ModelName = None, limit: Limit = None) -> None:
    """The whole job in minutes, on generated chats with a small model, and then a short chat."""
    from ..inference.generation import LocalModel
    from ..jobs.demo import REFERENCE, SESSIONS, ends_well
    from ..jobs.tune import Tuning, next_folder

    tuning = Tuning.on_generated_chats(announce_preset("demo", model), steps=steps, limit=limit)
    folder = out or next_folder("demo")
    with reporting() as report:
        results = tuning.run(folder, report)
    show_results(results, folder / "eval")

    local = LocalModel.open(adapter=folder)
    if not model and not ends_well(local):
        note("These few minutes were too few to follow a change and to decline.", "yellow")
        note(f"So this chat is with the reference adapter, in {REFERENCE}.", "yellow")
        local = LocalModel.open(adapter=REFERENCE)
    with Kernel.open(":memory:", embedder=None) as kernel:
        for lines in SESSIONS:
            note("A new session:")
            session = Session(kernel)
            for line in lines:
                print(f"> {line}", flush=True)
                take_turn(session, local, line)
