"""Where a turn's time goes, and what the KV cache saves."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any

from ..data_prep.people import read_people
from ..evaluation.calibration import ALWAYS_FAULT
from ..inference.generation import LocalModel
from ..inference.hardware import this_machine
from ..inference.saved_cache import SavedCache
from ..kernel import Fault, Kernel, PagefaultError, Profile, Reply
from ..kernel.loop import Event
from ..kernel.paging.models import Embedder
from ..kernel.profile import NEVER_FAULT
from ..kernel.prompt import Message
from ..kernel.session import Session
from ..runtime.monitoring import MonitoredModel

MAX_AFTER_FAULT, MAX_KERNEL_SHARE = 0.5, 0.05  # Of a cold turn.

Clock = Callable[[], float]


@dataclass(frozen=True)
class Timing:
    """Seconds, and tokens through the network. With a fault, they count from the end of its line."""

    first_token: float
    total: float
    kernel: float
    tokens: int


@dataclass
class _FaultingOnce:
    model: LocalModel
    threshold: float = ALWAYS_FAULT
    keeps_cache: bool = True

    @property
    def profile(self) -> Profile:
        return self.model.profile

    def reply(self, messages: Sequence[Message]) -> Reply:
        if self.threshold == NEVER_FAULT and not self.keeps_cache:
            self.model.decoder.clear()
        model, self.threshold = replace(self.model, threshold=self.threshold), NEVER_FAULT
        return model.reply(messages)


def run(
    model: LocalModel,
    embedder: Embedder | str | None,
    turns: int,
    clock: Clock,
    tick: Callable[[], None] = lambda: None,
) -> dict[str, Any]:
    chat = max(read_people("validation"), key=lambda chat: len(chat.memories))
    questions = [question.text for question in chat.questions if question.answer and question.evidence]
    if turns >= len(questions):
        raise PagefaultError(f"The made-up chat has questions for at most {len(questions) - 1} turns.")
    rows: list[dict[str, Timing]] = []
    with (
        TemporaryDirectory() as folder,
        Kernel.open(Path(folder, "memory.db"), embedder=embedder) as kernel,
    ):
        kernel.add(chat.memories)
        cache = SavedCache(model.decoder, kernel.store, "benchmark")
        _time(kernel, model, questions[turns], clock, store=True)  # The first call of anything is slow.
        for question in questions[:turns]:
            cache.save()
            model.decoder.clear()
            cache.restore()
            row = {"warm": _time(kernel, model, question, clock)}
            row["after_fault"] = _time(kernel, model, question, clock, fault=True)
            row["after_fault_uncached"] = _time(kernel, model, question, clock, fault=True, keeps_cache=False)
            model.decoder.clear()
            rows.append(row | {"cold": _time(kernel, model, question, clock, store=True)})
            tick()

    after_fault = median(row["after_fault"].total / row["cold"].total for row in rows)
    kernel_share = median(row["cold"].kernel / row["cold"].total for row in rows)
    medians = {
        kind: {name: median(getattr(row[kind], name) for row in rows) for name in vars(timing)}
        for kind, timing in rows[0].items()
    }
    return {
        "machine": this_machine().chip,
        "model": model.name,
        "memories": len(chat.memories),
        "window": asdict(model.limits),
        "turns": turns,
        "reply_tokens": model.max_tokens,
        **medians,
        "after_fault_share": after_fault,
        "first_token_to_full_prefill": median(
            row["after_fault"].first_token / row["after_fault_uncached"].first_token for row in rows
        ),
        "kernel_share": kernel_share,
        "ok": after_fault <= MAX_AFTER_FAULT and kernel_share < MAX_KERNEL_SHARE,
    }


def _time(
    kernel: Kernel,
    model: LocalModel,
    question: str,
    clock: Clock,
    *,
    fault: bool = False,
    store: bool = False,
    keeps_cache: bool = True,
) -> Timing:
    """An untuned model never faults by itself, so the fault is forced."""
    forced = _FaultingOnce(model, ALWAYS_FAULT if fault else NEVER_FAULT, keeps_cache)
    monitored = MonitoredModel(forced, clock=clock)
    start, spent, computed, shown = clock(), 0.0, model.decoder.computed, []

    def on_event(event: Event) -> None:
        nonlocal start, spent, computed
        if not isinstance(event, Fault):
            shown.append(clock())
        elif event.reload.memories:
            start, spent, computed = monitored.stopped_at, monitored.seconds, model.decoder.computed

    turn = Session(kernel, may_store=lambda: store).turn(question, monitored, on_event=on_event)
    total = clock() - start
    if fault and not turn.answer.faults[0].reload.memories:
        raise PagefaultError("The fault reloaded nothing, so there is no answer to time. Use an embedder.")
    return Timing(
        shown[0] - start, total, total - (monitored.seconds - spent), model.decoder.computed - computed
    )
