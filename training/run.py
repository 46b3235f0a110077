"""A whole training run: examples in, a finished adapter out, resumable at any point."""

import math
import time
from collections.abc import Callable
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import mlx.core as mx

from ..inference.adapters import (
    Manifest,
    is_finished,
    load_tensors,
    lora_weights,
    save_adapter,
    set_lora_weights,
)
from ..inference.chat_format import ChatFormat
from ..kernel import PagefaultError
from .card import write_card
from .checkpoints import Checkpoints, Position, check_identity, load_checkpoint
from .data import open_data
from .metrics import MetricsLog
from .ranks import is_lead, lead_value
from .schedule import Schedule
from .settings import Hyperparameters
from .start import read_start
from .trainer import Trainer

Event = dict[str, Any]

_MAX_SKIPS = 5  # Non-finite steps in a row.


@dataclass(frozen=True)
class Job:
    data: Path
    out: Path
    settings: Hyperparameters


def train(
    job: Job, report: Callable[[Event], None] = lambda event: None, stop: Callable[[], bool] = lambda: False
) -> Event:
    """Train until the schedule ends or `stop` says so. Run again, it goes on from the last checkpoint."""
    run = _Run(job, report)
    resumed_from = run.position.step
    examples, valid = run.data.train, run.data.valid
    counts = {
        "windows": len(examples),
        "valid_windows": len(valid),
        "skipped": examples.skipped + valid.skipped,
    }
    report({"event": "start", "resumed_from": resumed_from, **counts})
    if not lead_value(is_finished(job.out)):
        run.loop(stop)
    return {
        "adapter": str(job.out),
        "finished": run.progress >= 1,
        "resumed_from": resumed_from,
        "steps": run.position.step,
        "seconds": run.position.seconds,
    }


class _Run:
    def __init__(self, job: Job, report: Callable[[Event], None]) -> None:
        self.out, self.settings, self.report = job.out, job.settings, report
        self.chat = ChatFormat(job.settings.model, needs_template=False)
        self.data = open_data(job.data, self.chat, job.settings)
        self.schedule = Schedule(job.settings, len(self.data.train))
        self.identity = job.settings.identity() | {"data": self.data.hash}
        self.checkpoints = Checkpoints(job.out / "checkpoints")
        self.metrics = MetricsLog(job.out)
        self.writes = is_lead()
        self.position = Position(**lead_value(asdict(self._saved_position()) if self.writes else None))
        if lead_value(self.identity) != self.identity:
            raise PagefaultError("The machines hold different examples. Copy the same data to each.")

    def _saved_position(self) -> Position:
        if latest := self.checkpoints.latest():
            checkpoint = load_checkpoint(latest)
            check_identity(checkpoint.identity, self.identity, self.out)
            return checkpoint.position
        if any(self.out.glob("adapter*")):
            raise PagefaultError(f"{self.out} already holds an adapter. Use a new folder.")
        return Position()

    @property
    def progress(self) -> float:
        return self.schedule.progress(self.position.step, self.position.seconds)

    def loop(self, stop: Callable[[], bool]) -> None:
        position, settings = self.position, self.settings
        self.trainer = Trainer(settings, self.chat.marker[0] if self.data.has_faults else None)
        if self.writes:
            self.metrics.rewind(position.step)
            if latest := self.checkpoints.latest():
                self.trainer.restore(load_checkpoint(latest), latest)
            elif settings.start_from:
                weights = read_start(Path(settings.start_from)).weights
                set_lora_weights(self.trainer.network, load_tensors(weights)[0], weights)
        self.trainer.follow_lead()

        skips, stopping = 0, False
        while self.progress < 1 and not stopping:
            started = time.monotonic()
            skips = 0 if self._step() else skips + 1
            if skips >= min(_MAX_SKIPS, self.schedule.steps):
                raise PagefaultError(
                    f"The loss was not finite {skips} times in a row. Lower the learning rate."
                )
            if self.progress * settings.validations >= position.validations + 1:
                self._validate()
            position.seconds, stopping = lead_value([position.seconds + time.monotonic() - started, stop()])
            if self.writes and (stopping or self.progress >= 1 or position.step % settings.save_every == 0):
                self.checkpoints.add(self.trainer.checkpoint(position, self.identity))
        if self.progress >= 1:
            self._finish()

    def _step(self) -> bool:
        position, started = self.position, time.monotonic()
        windows = [self.data.train[index] for index in self.schedule.batch(position.step)]
        learning_rate = self.schedule.learning_rate(position.step, position.seconds)
        loss = self.trainer.step(windows, learning_rate)
        position.step += 1
        seconds = time.monotonic() - started
        self._record(
            "step",
            loss=loss if math.isfinite(loss) else None,
            learning_rate=learning_rate,
            examples=sum(len(window.branches) for window in windows),
            tokens=sum(window.tokens for window in windows),
            step_seconds=seconds,
            seconds_left=self.schedule.seconds_left(position.step, position.seconds + seconds),
            peak_memory=mx.get_peak_memory(),
        )
        return math.isfinite(loss)

    def _validate(self) -> None:
        position, settings = self.position, self.settings
        windows = self.data.valid.balanced_draw(settings.valid_windows, self.chat.marker[0], settings.seed)
        if not windows:
            return
        result = self.trainer.validate(windows)
        position.validations = int(self.progress * settings.validations)
        self._record("validation", **result)
        if position.best_loss is None or result["valid_loss"] < position.best_loss:
            position.best_loss = result["valid_loss"]
            if self.writes:
                self.trainer.checkpoint(position, self.identity).save(self.checkpoints.best)

    def _record(self, event: str, **values: float | None) -> None:
        position = self.position
        row = {"event": event, "step": position.step, "seconds": position.seconds, "progress": self.progress}
        if self.writes:
            self.metrics.append(row | values)
            self.report(row | values)

    def _finish(self) -> None:
        settings, provenance = self.settings, self.data.provenance
        if self.position.validations < settings.validations:
            self._validate()
        if not self.writes:
            return
        weights, steps = lora_weights(self.trainer.network), self.position.step
        # Within one pass nothing can be overfitted, so an earlier best would only be noise.
        if self.schedule.epochs_done(steps) > 1 and self.checkpoints.best.exists():
            best = load_checkpoint(self.checkpoints.best)
            weights, steps = best.weights, best.position.step
        self.metrics.plot()
        manifest = Manifest(
            base_model=settings.model,
            bits=settings.bits,
            lora=settings.lora,
            limits=provenance.limits,
            data_hash=self.identity["data"],
            train_conversations=provenance.train_conversations,
            valid_conversations=provenance.valid_conversations,
            steps=steps,
            method=settings.method,
            prompt_version=provenance.prompt_version,
            teaches_faults=provenance.teaches_faults,
            closes_thinking=self.chat.close_thinking,
            sources=provenance.sources,
            scope=provenance.scope,
        )
        write_card(self.out, manifest)
        # Half the size, and still far finer than the base's weights.
        save_adapter(self.out, {name: each.astype(mx.float16) for name, each in weights.items()}, manifest)
