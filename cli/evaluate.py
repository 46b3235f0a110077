"""`pagefault eval` and `pagefault calibrate`."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from ..kernel import Limits, Model, PagefaultError
from .adapters import pick_adapter
from .options import DEFAULT_EMBEDDER, Adapter, AsJson, Caution, Embedder, Limit, Locomo, ModelName
from .prepare import benchmark_embedder, load_locomo
from .terminal import counting, note, out, print_json

if TYPE_CHECKING:
    from ..data_prep.conversation import Conversation
    from ..evaluation.predictions import Exam


def evaluate(
    locomo: Locomo = None,
    conversation: Annotated[int, Option(min=0, help="Its place in the file.")] = 0,
    out: Annotated[Path, Option(help="The folder for predictions and results.")] = Path("results"),
    model: ModelName = None,
    adapter: Adapter = None,
    limit: Limit = None,
    caution: Caution = 0.0,
    embedder: Embedder = DEFAULT_EMBEDDER,
    as_json: AsJson = False,
) -> None:
    """Score the base model against the tuned one on a held-out conversation."""
    from ..evaluation.predictions import sample

    questions = sample([pick_conversation(load_locomo(locomo), conversation)], limit)
    results = run_evaluation(questions, out, model, pick_adapter(adapter, model), embedder, caution)
    print_json(results) if as_json else print_results(results)


def calibrate(
    adapter: Path,
    locomo: Locomo = None,
    limit: Limit = None,
    embedder: Embedder = DEFAULT_EMBEDDER,
    as_json: AsJson = False,
) -> None:
    """Set an adapter's fault threshold on its validation conversations."""
    from ..inference.adapters import read_manifest
    from ..inference.preset import choose_preset

    manifest = read_manifest(adapter)
    conversations = load_locomo(locomo) if manifest.saw_real_data else []
    limit = limit or choose_preset(model=manifest.base_model).calibration_questions
    validation = run_calibration(adapter, conversations, limit, embedder)
    if as_json:
        print_json(validation)


def pick_conversation(conversations: Sequence["Conversation"], index: int) -> "Conversation":
    if index >= len(conversations):
        raise PagefaultError(f"There is no conversation {index}: the file has {len(conversations)}.")
    return conversations[index]


def run_evaluation(
    conversations: Sequence["Conversation"],
    folder: Path,
    model: str | None,
    adapter: Path | None,
    embedder: str,
    caution: float = 0.0,
) -> dict[str, Any]:
    from ..evaluation.compare import check_held_out, compare
    from ..evaluation.contestants import Contestant
    from ..inference.adapters import check_weights, read_manifest
    from ..inference.generation import move_threshold
    from ..inference.preset import choose_preset

    models: dict[str, Callable[[], Model]] = {"base": lambda: Contestant(name, bits).at(None)}
    if adapter:
        manifest = read_manifest(adapter)
        manifest.check_base(model or manifest.base_model)
        check_held_out(conversations, manifest)
        check_weights(adapter, manifest)
        name, bits, limits = manifest.base_model, manifest.bits, manifest.limits
        threshold = move_threshold(manifest.fault_threshold, caution)
        models["tuned"] = lambda: Contestant(name, bits, adapter).at(threshold)
    else:
        preset = choose_preset(model=model)
        name, bits, limits = preset.model, preset.bits, preset.window
        note("There is no adapter, so only the base model is scored.")

    exam = _exam(conversations, name, limits, embedder)
    with counting("Evaluating", len(exam.questions) * len(models)) as tick:
        results = compare(exam, models, folder, tick)
    note(f"Predictions and results are in {folder}.")
    return results


def run_calibration(
    adapter: Path, conversations: Sequence["Conversation"], limit: int, embedder: str
) -> dict[str, Any]:
    from ..evaluation import calibration
    from ..evaluation.contestants import Contestant
    from ..evaluation.replies import digest
    from ..inference.adapters import read_manifest, write_manifest

    manifest = read_manifest(adapter)
    chosen = calibration.validation_questions(conversations, manifest, limit)
    exam = _exam(chosen, manifest.base_model, manifest.limits, embedder)
    with counting("Calibrating", len(exam.questions)) as tick:
        traces = calibration.trace(exam, Contestant(manifest.base_model, manifest.bits, adapter).at, tick)
    point = calibration.best(calibration.curve(traces))
    validation = asdict(point) | {"score": point.score, "questions": digest(exam.questions)}
    write_manifest(adapter, replace(manifest, fault_threshold=point.threshold, validation=validation))
    note(
        f"Fault threshold {point.threshold:.3f}. On validation: F1 {point.f1:.1%}, "
        f"{point.refused_unanswerable:.0%} of unanswerable and {point.wrongly_refused:.0%} of answerable refused."
    )
    return validation


def _exam(conversations: Sequence["Conversation"], model: str, limits: Limits, embedder: str) -> "Exam":
    from ..evaluation.predictions import Exam
    from ..inference.chat_format import ChatFormat

    return Exam(conversations, limits, benchmark_embedder(embedder), ChatFormat(model).count_tokens)


def print_results(results: dict[str, Any]) -> None:
    from rich.table import Table

    from ..evaluation.measures import label

    names = [name for name in ("base", "tuned") if name in results]
    table = Table("%, with 95% interval", *names, title=f"{results['questions']} held-out questions")
    for key in results["base"]:
        if any(results[name][key] for name in names):
            table.add_row(label(key), *(_cell(results[name][key]) for name in names))
    if "f1_gain" in results:
        table.add_row("F1 gain, paired", "", _cell(results["f1_gain"]))
    out.print(table)


def _cell(estimate: dict[str, float] | None) -> str:
    if not estimate:
        return "none"
    value, low, high = (100 * estimate[key] for key in ("value", "low", "high"))
    return f"{value:.1f} ({low:.0f} to {high:.0f})"
