"""`pagefault bench forming`."""

from typing import Annotated

from typer import Option

from .bench_output import Corpora, Save, show_tables
from .options import AsJson, ModelName
from .terminal import counting


def forming(
    model: ModelName = None,
    corpora: Corpora = None,
    split: Annotated[str, Option(help="development or test.")] = "test",
    save: Save = None,
    as_json: AsJson = False,
) -> None:
    """The share of formed facts that are true, and of stated facts that are kept."""
    from ..benchmarks.forming import load_cases, run
    from ..inference.generation import LocalModel

    cases = load_cases(split, corpora)  # Before the model, so that a wrong folder fails at once.
    local = LocalModel.open(model)
    with counting("Forming", len(cases)) as tick:
        table = run(local, corpora, split, tick)
    show_tables([table], save, as_json)
