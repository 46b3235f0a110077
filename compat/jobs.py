"""The jobs as `cli/` had them: they print their progress, and take "none" and unset flags."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from ..cli.job_output import reporting, show_results
from ..cli.options import given, unless_none
from ..cli.terminal import note
from ..data_prep.conversation import Conversation
from ..data_prep.recipe import Recipe
from ..evaluation.compare import Comparison
from ..inference import registry
from ..inference.preset import Preset
from ..jobs import calibrate, evaluate, prepare, train, tune
from ..kernel.paging.models import Embedder
from ..training.run import Event, Job
from ..training.settings import Settings


class Evaluation(evaluate.Evaluation):
    def run(  # type: ignore[override]
        self, conversations: Sequence[Conversation], locomo: Sequence[Conversation]
    ) -> Comparison:
        job = replace(self, embedder=self.embedder and unless_none(self.embedder))
        with reporting() as report:
            return evaluate.Evaluation.run(job, conversations, locomo, report)


class Tuning(tune.Tuning):
    def run(self, folder: Path, as_json: bool = False) -> None:  # type: ignore[override]
        job = replace(self, embedder=self.embedder and unless_none(self.embedder))
        with reporting() as report:
            results = tune.Tuning.run(job, folder, report)
        show_results(results, folder / "eval", as_json)


def make_recipe(preset: Preset, **flags: Any) -> Recipe:
    return prepare.make_recipe(preset, **given(flags))


def make_settings(preset: Preset, **flags: Any) -> Settings:
    return train.make_settings(preset, **given(flags))


def benchmark_embedder(name: str) -> Embedder | None:
    return prepare.cached_embedder(unless_none(name))


def write_examples(
    conversations: Sequence[Conversation], folder: Path, recipe: Recipe, preset: Preset, embedder: str
) -> None:
    with reporting() as report:
        prepare.prepare(conversations, folder, recipe, preset, unless_none(embedder), report)


def run_training(job: Job, launch: Sequence[str] = ()) -> Event:
    with reporting() as report:
        return train.train(job, launch, report)


def run_calibration(
    adapter: Path, conversations: Sequence[Conversation], limit: int, embedder: str
) -> dict[str, Any]:
    with reporting() as report:
        return calibrate.calibrate(adapter, conversations, limit, unless_none(embedder), report)


def offer(adapter: Path) -> None:
    note(f"{adapter} is {registry.offer(adapter)}.")
