"""Scoring an adapter beside its base model, or an untuned model alone, on held-out questions."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path

from ..data_prep.conversation import Conversation, Question
from ..evaluation.compare import Contest, check_held_out, compare_models
from ..evaluation.drift import MESSAGES, drift
from ..evaluation.judge import open_judge
from ..evaluation.models import CachedModel
from ..evaluation.predictions import EvalSet
from ..evaluation.trials import embedder_chats
from ..inference.adapters import check_weights, read_manifest, write_manifest
from ..inference.generation import LocalModel
from ..inference.preset import choose_preset
from ..inference.profiles import adapter_profile, preset_profile, with_caution
from ..kernel import Handler, Kernel, PagefaultError, Profile
from ..kernel.paging.ranker import Ranker
from .prepare import cached_embedder
from .progress import Note, Report, counting, silent
from .refit import networks_without


@dataclass(frozen=True)
class Evaluation:
    model: str | None
    adapter: Path | None
    embedder: str | None = "default"
    caution: float = 0.0
    full: bool = False  # Add the controls, and the curve over thresholds.
    judge: str | None = None
    handlers: Sequence[Handler] = ()
    base: bool = True  # Also score the adapter's base model.
    baselines: bool = False  # And that model with plain RAG, and with the whole chat.

    def run(
        self,
        conversations: Sequence[Conversation],
        locomo: Sequence[Conversation] = (),
        report: Report = silent,
        own: Kernel | None = None,
    ) -> Contest:
        """`locomo` is the whole file, to refit the pager without a conversation that it was fitted on.

        `own` holds someone's own chat, of which no reply or vector is cached.
        """
        model, profile = self.contestant(conversations, report)
        model.private = own is not None
        judge = open_judge(self.judge, model.model, private=model.private) if self.judge else None
        embedder = None if own else cached_embedder(self.embedder_for(conversations, locomo, report))

        @cache
        def refitted(name: str) -> Mapping[str, Ranker] | None:
            if name not in [conversation.id for conversation in locomo[1:]]:
                return None
            report(Note(f"Refitting the pager without {name}."))
            return networks_without(locomo, name, embedder)

        questions = EvalSet(
            conversations,
            profile,
            embedder,
            lambda each: refitted(each.id),
            handlers=self.handlers,
            kernel=own,
        )
        bars = partial(counting, report)
        done = compare_models(
            questions, model, bars, base=self.base, baselines=self.baselines, full=self.full, judge=judge
        )
        for note in done.notes:
            report(Note(note))
        if self.full and self.adapter:
            del model  # Two may not fit.
            with bars("The model's voice", len(MESSAGES)) as tick:
                done.drift = drift(LocalModel.open(adapter=self.adapter), tick=tick)
        return done

    def embedder_for(
        self, conversations: Sequence[Conversation], locomo: Sequence[Conversation], report: Report = silent
    ) -> str | None:
        tuned_on = {each.id for each in embedder_chats(locomo[1:])}
        if self.embedder != "default" or not (seen := tuned_on.intersection(c.id for c in conversations)):
            return self.embedder
        report(Note(f"The embedder was tuned on {min(seen)}, so the untuned one is used."))
        return "untuned"

    def contestant(
        self, conversations: Sequence[Conversation], report: Report = silent
    ) -> tuple[CachedModel, Profile]:
        return self._tuned(self.adapter, conversations) if self.adapter else self._untuned(report)

    def _tuned(self, adapter: Path, conversations: Sequence[Conversation]) -> tuple[CachedModel, Profile]:
        manifest = read_manifest(adapter)
        manifest.check_base(self.model or manifest.base_model)
        check_held_out(conversations, manifest)
        check_weights(adapter, manifest)
        profile = with_caution(adapter_profile(adapter), self.caution)
        return CachedModel(manifest.base_model, manifest.bits, adapter), profile

    def _untuned(self, report: Report) -> tuple[CachedModel, Profile]:
        report(Note("There is no adapter, so only the base model is scored."))
        preset = choose_preset(model=self.model)
        profile = replace(with_caution(preset_profile(preset), self.caution), threshold=None)
        return CachedModel(preset.model, preset.bits), profile


def pick_conversation(conversations: Sequence[Conversation], place: int | str) -> Conversation:
    if str(place) not in map(str, range(len(conversations))):
        raise PagefaultError(f"There is no conversation {place}: the file has 0 to {len(conversations) - 1}.")
    return conversations[int(place)]


def near_misses(people: Sequence[Conversation]) -> list[Conversation]:
    """Their unanswerable questions, and the answerable ones about the messages that tempt a guess."""

    def tricky(person: Conversation) -> list[Question]:
        unanswerable = [question for question in person.questions if question.answer is None]
        baits = {id for question in unanswerable for id in question.evidence}
        return unanswerable + [q for q in person.questions if q.answer and not baits.isdisjoint(q.evidence)]

    return [replace(person, questions=tricky(person)) for person in people]


def record_leak_rate(adapter: Path, leak_rate: float) -> None:
    """The share of held-out people's unanswerable questions that it answered."""
    manifest = read_manifest(adapter)
    write_manifest(adapter, replace(manifest, validation=manifest.validation | {"leak_rate": leak_rate}))
