"""`pagefault tune` and `pagefault demo`: prepare, train, calibrate and evaluate, as one resumable job."""

import time
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from ..kernel import Kernel, PagefaultError
from ..kernel.files import read_json, write_json
from ..kernel.session import Session
from .calibrate import run_calibration
from .chat import take_turn
from .evaluate import Evaluation, pick_conversation, show_results
from .options import DEFAULT_EMBEDDER, AsJson, Embedder, Errata, Limit, Locomo, Method, ModelName, PresetName
from .prepare import announce_preset, load_locomo, make_recipe, write_examples
from .terminal import duration, note
from .train import make_settings, offer, run_training

if TYPE_CHECKING:
    from ..data_prep.conversation import Conversation
    from ..inference.preset import Preset
    from ..training.run import Job

Out = Annotated[
    Path | None, Option(help="The adapter's folder. Default: the first unfinished one in adapters/.")
]
Steps = Annotated[int | None, Option(help="Train for exactly this many steps.")]

_DEMO_QUESTIONS = 30
_DEMO_SEED = -2  # Training and calibration draw their chats from other seeds.
_DEMO_CHAT = (
    ("My gym locker is 4417.", "My sister Ingrid lives in Tromsø."),
    ("Hello!", "What is my gym locker number?", "Where does my sister live?", "What is my passport number?"),
)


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
) -> None:
    """The whole job: prepare LoCoMo, train, calibrate, and evaluate on the held-out conversation."""
    from ..evaluation.predictions import sample

    chosen = announce_preset(preset, model)
    chosen = replace(chosen, hours=hours or (None if steps else chosen.hours))
    if method:
        chosen = replace(chosen, train=chosen.train | {"method": method})
    if limit:
        chosen = replace(chosen, calibration_questions=limit)
    # The errata clean the training labels only, so that the scores stay comparable with published ones.
    held_out = sample([pick_conversation(load_locomo(locomo), make_recipe(chosen).held_out)], limit)
    tuning = Tuning(chosen, load_locomo(locomo, errata), held_out, embedder, steps)
    tuning.run(out or _next_folder(chosen.name), as_json)


def demo(steps: Steps = None, out: Out = None, model: ModelName = None, limit: Limit = None) -> None:
    """The whole job in minutes, on generated chats with a small model, and then a short chat."""
    from ..data_prep.synthetic import generate_chats
    from ..evaluation.predictions import sample
    from ..inference.generation import LocalModel

    held_out = sample(generate_chats(8, _DEMO_SEED), limit or _DEMO_QUESTIONS)
    folder = out or _next_folder("demo")
    Tuning(announce_preset("demo", model), [], held_out, "none", steps).run(folder)

    local = LocalModel.open(adapter=folder)
    with Kernel.open(":memory:", embedder=None, count_tokens=local.format.count_tokens) as kernel:
        for lines in _DEMO_CHAT:
            note("A new session:")
            session = Session(kernel)
            for line in lines:
                print(f"> {line}", flush=True)
                take_turn(session, local, line)


@dataclass(frozen=True)
class Tuning:
    preset: "Preset"
    conversations: Sequence["Conversation"]
    held_out: Sequence["Conversation"]
    embedder: str
    steps: int | None

    def run(self, folder: Path, as_json: bool = False) -> None:
        """Each stage keeps its work in `folder`, so the same call goes on where the last one stopped."""
        from ..evaluation.report import write_report
        from ..inference.adapters import is_finished, read_manifest
        from ..training.run import Job
        from ..training.supervisor import announce_training, exclusive, keep_awake

        job = Job(folder / "data", folder, make_settings(self.preset, steps=self.steps))
        keep_awake()
        with exclusive(folder), announce_training():
            job = self._prepare(job)
            if not is_finished(folder):
                run_training(job)
            if "threshold" not in read_manifest(folder).validation:
                run_calibration(folder, self.conversations, self.preset.calibration_questions, self.embedder)
            offer(folder)
            comparison = Evaluation(None, folder, self.embedder).run(self.held_out, self.conversations)
            show_results(write_report(folder / "eval", comparison), folder / "eval", as_json)

    def _prepare(self, job: "Job") -> "Job":
        """Write the examples and rehearse, unless training has begun. Settle the hours of training."""
        from ..evaluation.replies import digest
        from ..training.checkpoints import Checkpoints, check_identity

        recipe, record = make_recipe(self.preset), job.out / "job.json"
        asked = job.settings.identity() | {
            "job_hours": self.preset.hours,
            "recipe": asdict(recipe),
            "window": asdict(self.preset.window),
            "embedder": self.embedder,
            "conversations": digest([_contents(conversation) for conversation in self.conversations]),
        }
        if Checkpoints(job.out / "checkpoints").latest() or any(job.out.glob("adapter*")):
            if not record.exists():
                raise PagefaultError(f"{job.out} holds another kind of run. Use a new folder.")
            saved = read_json(record)
            check_identity(saved["asked"], asked, job.out)
            hours = saved["training_hours"]
        else:
            started = time.monotonic()
            write_examples(self.conversations, job.data, recipe, self.preset, self.embedder)
            hours = self._rehearse(job, started) if self.conversations else job.settings.hours
            write_json(record, {"asked": asked, "training_hours": hours})
        return replace(job, settings=replace(job.settings, hours=hours))

    def _rehearse(self, job: "Job", started: float) -> float | None:
        """Return the hours that are left for training."""
        from ..training.rehearsal import power_warning, rehearse

        note("Rehearsing a step on the longest window, a save, a load and an answer.")
        rehearsal = rehearse(job)
        answers = 2 * sum(len(c.questions) for c in self.held_out) + self.preset.calibration_questions
        scoring = answers * rehearsal.answer_seconds
        note(
            f"That worked: {duration(rehearsal.step_seconds)} and {rehearsal.peak_memory / 2**30:.1f} GB "
            f"for the step. Calibration and evaluation will take up to {duration(scoring)}."
        )
        if warning := power_warning():
            note(warning, "yellow")
        if self.preset.hours is None:
            return job.settings.hours
        left = self.preset.hours - (time.monotonic() - started + scoring) / 3600
        if left < self.preset.hours / 3:
            note(
                "That leaves too little time, so the job will run over. --limit scores fewer questions.",
                "yellow",
            )
        return max(left, self.preset.hours / 3)


def _contents(conversation: "Conversation") -> list[object]:
    questions = [(question.text, question.answer, question.evidence) for question in conversation.questions]
    return [conversation.id, questions, [memory.content for memory in conversation.memories]]


def _next_folder(name: str) -> Path:
    from ..evaluation.report import RESULTS

    folders = (Path("adapters") / f"{name}-{number}" for number in count(1))
    return next(folder for folder in folders if not (folder / "eval" / RESULTS).exists())
