"""Setting an adapter's fault threshold on its validation conversations."""

from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from ..data_prep.conversation import Conversation
from ..data_prep.people.scene_files import PEOPLE
from ..evaluation import calibration
from ..evaluation.everyday import validation_people
from ..evaluation.models import CachedModel
from ..evaluation.predictions import EvalSet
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
    """Store the best setting in the adapter's profile, and return what it scored on `limit` questions."""
    manifest = read_manifest(adapter)
    check_weights(adapter, manifest)
    chosen = calibration.validation_questions(conversations, manifest, limit)
    real = EvalSet(chosen, adapter_profile(adapter), cached_embedder(embedder))
    # An adapter that was taught people's chats is judged on such chats, and any other on drills.
    knows_people = PEOPLE in manifest.sources
    chats = replace(
        real, conversations=validation_people(limit) if knows_people else calibration.validation_drills(limit)
    )
    at = CachedModel(manifest.base_model, manifest.bits, adapter).at
    with counting(report, "Calibrating", len(real.questions) + len(chats.questions)) as tick:
        traces, others = calibration.trace(real, at, tick), calibration.trace(chats, at, tick)
    drills, everyday = ([], others) if knows_people else (others, [])
    point = calibration.best(traces, drills, everyday)
    asked = digest([question.text for question in real.questions + chats.questions])
    validation = asdict(point) | {"score": point.score, "questions": asked}
    profile = replace(real.profile, threshold=point.threshold)
    write_manifest(adapter, replace(manifest.with_profile(profile), validation=validation))
    report(
        Note(
            f"Fault threshold {point.threshold:.3f}. "
            f"On validation: F1 {point.f1:.1%}, with "
            f"{point.refused_unanswerable:.0%} of unanswerable questions refused, "
            f"and {point.wrongly_refused:.0%} of answerable ones. "
            + (
                f"Everyday questions: {point.everyday_right:.0%} right."
                if knows_people
                else f"Near misses and their twins: {point.drills_right:.0%} right."
            )
        )
    )
    return validation
