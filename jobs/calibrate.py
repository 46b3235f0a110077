"""Setting an adapter's fault threshold on validation, and checking that the tune did no harm."""

from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path
from statistics import fmean
from typing import Any

from ..data_prep.conversation import Conversation
from ..evaluation import calibration
from ..evaluation.everyday import validation_people
from ..evaluation.models import CachedModel
from ..evaluation.predictions import EvalSet, predict
from ..evaluation.replies import digest
from ..inference.adapters import check_weights, read_manifest, write_manifest
from ..inference.profiles import adapter_profile
from .prepare import cached_embedder
from .progress import Note, Report, counting, silent


def calibrate(
    adapter: Path,
    conversations: Sequence[Conversation],
    limit: int,
    embedder: str | None = "default",
    report: Report = silent,
) -> dict[str, Any]:
    """Store the best threshold in the adapter's profile, and return what it scored on `limit` questions."""
    manifest = read_manifest(adapter)
    check_weights(adapter, manifest)
    chosen = calibration.validation_questions(conversations, manifest, limit)
    real = EvalSet(chosen, adapter_profile(adapter), cached_embedder(embedder))
    chats = replace(real, conversations=validation_people(limit))
    model = CachedModel(manifest.base_model, manifest.bits, adapter)
    answerable = replace(chats, conversations=list(map(_answerable, chats.conversations)))
    total = len(real.questions) + len(chats.questions) + len(answerable.questions)
    with counting(report, "Calibrating", total) as tick:
        point = calibration.best(*(calibration.trace(each, model.at, tick) for each in (real, chats)))
        tuned = predict(answerable, model.at(point.threshold))
        model = replace(model, adapter=None)  # The tuned one is freed before this loads.
        base = predict(answerable, model.at(None), tick)
    right, base_right = (fmean([outcome.right for outcome in run] or [0]) for run in (tuned, base))
    asked = [question.text for question in real.questions + chats.questions]
    validation = asdict(point) | {
        "score": point.score,
        "questions": digest(asked),
        "count": len(asked),
        "answerable_right": right,
        "base_answerable_right": base_right,
    }
    profile = replace(real.profile, threshold=point.threshold)
    write_manifest(adapter, replace(manifest.with_profile(profile), validation=validation))
    report(
        Note(
            f"Fault threshold {point.threshold:.3f}. On validation: F1 {point.f1:.1%}, with "
            f"{point.refused_unanswerable:.0%} of unanswerable questions refused, and "
            f"{point.wrongly_refused:.0%} of answerable ones. "
            f"Everyday questions: {point.everyday_right:.0%} right."
        )
    )
    verdict = "is worse than" if right < base_right else "is no worse than"
    report(
        Note(
            f"On {len(base)} everyday questions that have an answer, it {verdict} the untuned model: "
            f"{right:.0%} right against {base_right:.0%}.",
            warning=right < base_right,
        )
    )
    return validation


def _answerable(chat: Conversation) -> Conversation:
    return replace(chat, questions=[question for question in chat.questions if question.answer is not None])
