"""`pagefault bench forming`."""

from typing import Annotated

from typer import Option

from .bench_output import Save, show_tables
from .options import AsJson, ModelName
from .terminal import counting


def forming(
    model: ModelName = None,
    split: Annotated[str, Option(help="development or test.")] = "test",
    corrections: Annotated[
        bool, Option("--corrections", help="Try each way to correct a fact instead.")
    ] = False,
    save: Save = None,
    as_json: AsJson = False,
) -> None:
    """The share of formed facts that are true, and of stated facts that are kept. Any model may try."""
    from ..benchmarks import corrections as trial
    from ..benchmarks.forming import load_chats, run
    from ..inference.models import open_model

    chats = load_chats(split)  # Before the model, so that a wrong name fails at once.
    opened = open_model(model)
    with counting("Forming", len(trial.ROUTES) if corrections else sum(map(len, chats))) as tick:
        tables = [trial.run(opened, tick)] if corrections else run(opened, chats, tick)
    show_tables(tables, save, as_json)
