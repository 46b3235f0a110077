"""A person's own chat, scored. It is held in memory, and their store is only read."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import date
from pathlib import Path
from random import Random

from ..data_prep import imports
from ..data_prep.conversation import Conversation, Question
from ..data_prep.personal import is_statement, write_question
from ..evaluation.compare import Contest
from ..evaluation.predictions import sample
from ..evaluation.questions import locate, read_questions, write_questions
from ..inference.adapters import read_manifest
from ..inference.embedder import load_embedder
from ..inference.generation import LocalModel
from ..inference.loading import release_memory
from ..inference.models import AnyModel, open_model
from ..kernel import Kernel, Memory, PagefaultError
from ..kernel.memory import MESSAGE
from ..kernel.store import Store
from ..kernel.store.importing import copy_in_memory, is_store
from ..kernel.window import estimate_tokens
from .evaluate import Evaluation
from .personal_examples import reads_back
from .progress import Note, Progress, Report, counting

_EDIT_THEM = (
    "The model wrote {count} questions into {path}. They are easy ones, and some may be wrong. Edit them, "
    "add some with an empty answer that the chat never tells, and run this again."
)
_WRITTEN = 20  # Questions, unless another number is asked for.
_TRIES = 4  # Messages that are read for each question wanted.
_QUESTION_TOKENS = 32


@dataclass(frozen=True)
class OwnChat:
    path: Path  # A store, or anything that can be imported.
    scope: str
    order: imports.DateOrder | None = None

    def score(
        self, evaluation: Evaluation, questions: Path | None, drafts: Path, limit: int | None, report: Report
    ) -> Contest:
        """Without `questions` it asks those in `drafts`, which the base model writes if there are none."""
        if not questions and drafts.exists():
            report(Note(f"Asking the questions in {drafts}. Remove it to have new ones written."))
            questions = drafts
        listed = (
            read_questions(questions, self.order) if questions else []
        )  # First, because it fails soonest.
        with self._open(evaluation.embedder, report) as kernel:
            if not listed:
                adapter = evaluation.adapter
                name = read_manifest(adapter).base_model if adapter else evaluation.model
                _draft_questions(kernel, open_model(name), drafts, limit or _WRITTEN, report)
                release_memory()
                listed = read_questions(drafts, self.order or imports.DateOrder.DAY_FIRST)
                report(Note(_EDIT_THEM.format(count=len(listed), path=drafts), warning=True))
            memories = kernel.store.memories()
            chat = Conversation(self.path.name, memories, locate(listed, memories, kernel), date.today())
            return evaluation.run(sample([chat], limit), (), report, kernel)

    @contextmanager
    def _open(self, embedder: str | None, report: Report) -> Iterator[Kernel]:
        path = self.path.expanduser()
        with copy_in_memory(path, self.scope) if is_store(path) else self._imported(report) as store:
            if not (total := len(store.memories())):
                raise PagefaultError(f"{path} holds no memories of {self.scope}. Say whose, with --scope.")
            kernel, filled = Kernel(store, estimate_tokens, load_embedder(embedder) if embedder else None), 0
            while more := kernel.fill_vectors(64):
                filled += more
                report(Progress("Embedding", min(1, filled / total), f"{filled:,} of {total:,}"))
            yield kernel

    def _imported(self, report: Report) -> Store:
        surveyed, store = imports.survey(self.path, self.order), Store(":memory:", self.scope)
        done = imports.load(surveyed, store, lambda n, of: report(Progress("Reading the chat", n / of, "")))
        for why, count in done.skipped.items():
            report(Note(f"Skipped {count:,}: {why} (first at {done.examples[why]})", warning=True))
        return store


def _draft_questions(kernel: Kernel, model: AnyModel, path: Path, count: int, report: Report) -> None:
    """Have the base model ask about some of the person's statements, and write a file for them to edit."""
    statements = list(filter(is_statement, kernel.store.memories(type=MESSAGE)))
    drawn = Random(0).sample(statements, min(len(statements), _TRIES * count))
    questions: dict[str, Question] = {}
    with counting(report, "Writing questions", len(drawn)) as tick:
        for memory in drawn:
            if len(questions) < count and (question := _checked_question(model, memory, kernel)):
                questions.setdefault(question.text.casefold(), question)
            tick()
    if not questions:
        raise PagefaultError("The model wrote no question that the chat answers. Give your own: --questions.")
    write_questions(path, list(questions.values()), {each.id: each for each in drawn})


def _checked_question(model: AnyModel, memory: Memory, kernel: Kernel) -> Question | None:
    if not isinstance(model, LocalModel):
        return write_question(model, memory)
    question = write_question(replace(model, max_tokens=_QUESTION_TOKENS), memory)
    return question if question and reads_back(model, question, memory, kernel) else None
