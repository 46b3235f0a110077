"""`pagefault prepare`: conversations in, examples out."""

from pathlib import Path
from typing import Annotated

from typer import Option

from ..kernel.files import read_json
from .job_output import announce_preset, reporting
from .options import (
    DEFAULT_EMBEDDER,
    AsJson,
    Embedder,
    Errata,
    Locomo,
    ModelName,
    PresetName,
    Seed,
    given,
    unless_none,
)
from .terminal import note, print_json

DEFAULT_DATA = Path("data/locomo")


def prepare(
    locomo: Locomo = None,
    out: Annotated[Path, Option(help="The folder for the examples.")] = DEFAULT_DATA,
    model: ModelName = None,
    preset: PresetName = None,
    embedder: Embedder = DEFAULT_EMBEDDER,
    errata: Errata = None,
    fault_share: Annotated[float | None, Option(help="The share of examples that fault.")] = None,
    held_out: Annotated[int | None, Option(help="The conversation to keep for evaluation.")] = None,
    seed: Seed = None,
    as_json: AsJson = False,
) -> None:
    """Turn LoCoMo and made-up people's chats into page-fault examples."""
    from ..jobs.prepare import load_locomo, make_recipe, prepare

    chosen = announce_preset(preset, model)
    recipe = make_recipe(chosen, **given({"fault_share": fault_share, "held_out": held_out, "seed": seed}))
    with reporting() as report:
        prepare(load_locomo(locomo, errata), out, recipe, chosen, unless_none(embedder), report)
    note(f"The examples are in {out}. `pagefault examples` shows some, and `pagefault train` learns them.")
    if as_json:
        print_json(read_json(out / "manifest.json"))
