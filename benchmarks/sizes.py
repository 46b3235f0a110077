"""Adapters beside their untuned base models, on the same everyday questions, to compare sizes of model."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from ..evaluation.everyday import validation_people
from ..evaluation.models import CachedModel
from ..evaluation.predictions import EvalSet, Outcome, predict
from ..inference.adapters import read_manifest
from ..inference.profiles import adapter_profile
from ..kernel.paging.models import Embedder
from .tables import Table, percent

_THRESHOLD = 0.5  # For all of them, so that none gains from having been calibrated on these people.


def run(
    adapters: Sequence[Path], limit: int, embedder: Embedder | None, tick: Callable[[], None] = lambda: None
) -> Table:
    rows: dict[str, list[float | None]] = {}
    for adapter in adapters:
        manifest = read_manifest(adapter)
        asked = EvalSet(validation_people(limit), adapter_profile(adapter), embedder)
        tuned = CachedModel(manifest.base_model, manifest.bits, adapter)
        name = manifest.base_model.rpartition("/")[2]
        rows[f"{name}, untuned"] = [0, *_figures(predict(asked, replace(tuned, adapter=None).at(None), tick))]
        rows[f"{name}, {adapter.name}"] = [
            manifest.steps,
            *_figures(predict(asked, tuned.at(_THRESHOLD), tick)),
        ]
    columns = ["steps", "% right", "% of answerable", "% of unanswerable"]
    return Table(f"{limit} everyday questions of the validation people", columns, rows)


def _figures(outcomes: Sequence[Outcome]) -> list[float | None]:
    answerable = [each for each in outcomes if each.question.answer is not None]
    others = [each for each in outcomes if each.question.answer is None]
    return [percent([each.right for each in group]) for group in (outcomes, answerable, others)]
