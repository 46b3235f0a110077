"""Either trainer for a given time, with the same schedule by the clock and the same scorer."""

import sys
import time
from collections.abc import Callable
from contextlib import redirect_stdout, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import mlx.core as mx
import mlx.optimizers as optim
import numpy as np
from mlx_lm.tuner.callbacks import TrainingCallback
from mlx_lm.tuner.datasets import CacheDataset, ChatDataset
from mlx_lm.tuner.trainer import TrainingArgs, train

from ...inference.adapters import add_lora, lora_weights, set_lora_weights
from ...inference.chat_format import ChatFormat
from ...training.data import open_data
from ...training.rows import read_rows
from ...training.schedule import Schedule
from ...training.settings import Hyperparameters
from ...training.trainer import Trainer
from ..trainers import load_stock

_ENDLESS = 10**9


@dataclass(frozen=True)
class RunResult:
    seconds: float
    steps: int
    examples: int
    valid_loss: float


class _Timer:
    """It starts after the first step, which builds kernels."""

    def __init__(self, settings: Hyperparameters, cpu_time: bool) -> None:
        self.schedule = Schedule(replace(settings, steps=_ENDLESS), windows=1)
        self.clock: Callable[[], float] = time.process_time if cpu_time else time.monotonic
        self.steps, self.seconds, self.start = 0, 0.0, 0.0

    def tick(self) -> None:
        self.start = self.start if self.steps else self.clock()
        self.steps, self.seconds = self.steps + 1, self.clock() - self.start

    @property
    def learning_rate(self) -> float:
        return self.schedule.learning_rate(self.steps, self.seconds)

    @property
    def is_up(self) -> bool:
        return self.schedule.progress(self.steps, self.seconds) >= 1


def ours(settings: Hyperparameters, folder: Path, cpu_time: bool) -> RunResult:
    chat = ChatFormat(settings.model)
    data, timer, examples = open_data(folder, chat, settings), _Timer(settings, cpu_time), 0
    trainer = Trainer(settings, chat.marker[0] if data.has_faults else None)
    order = Schedule(settings, len(data.train))
    while not timer.is_up:
        windows = [data.train[index] for index in order.batch(timer.steps)]
        trainer.step(windows, timer.learning_rate)
        examples += sum(len(window.branches) for window in windows)
        timer.tick()
    return RunResult(
        timer.seconds, timer.steps, examples, _loss(settings, folder, lora_weights(trainer.network))
    )


def stock(settings: Hyperparameters, folder: Path, cpu_time: bool) -> RunResult:
    """mlx-lm's own loop, loss and Adam, with the prompt masked."""
    network, tokenizer = load_stock(settings.model)
    mx.random.seed(settings.seed)
    np.random.seed(settings.seed)
    network.freeze()
    add_lora(network, settings.lora)
    timer = _Timer(settings, cpu_time)
    optimizer = optim.Adam(timer.learning_rate)

    class FollowClock(TrainingCallback):
        def on_train_loss_report(self, report: dict[str, Any]) -> None:
            timer.tick()
            optimizer.learning_rate = timer.learning_rate
            if timer.is_up:
                raise TimeoutError

    rows = [row.record for row in read_rows(folder / "train.jsonl")]
    with TemporaryDirectory() as scratch, redirect_stdout(sys.stderr), suppress(TimeoutError):
        options = TrainingArgs(
            batch_size=settings.windows_per_step,
            iters=_ENDLESS,
            steps_per_report=1,
            steps_per_save=_ENDLESS,
            max_seq_length=settings.max_tokens,
            adapter_file=f"{scratch}/adapters.safetensors",
            grad_checkpoint=bool(settings.recompute),
        )
        examples = CacheDataset(ChatDataset(rows, tokenizer, mask_prompt=True))
        train(network, optimizer, examples, args=options, training_callback=FollowClock())
    loss = _loss(settings, folder, lora_weights(network))
    return RunResult(timer.seconds, timer.steps, timer.steps * settings.windows_per_step, loss)


def _loss(settings: Hyperparameters, folder: Path, weights: dict[str, mx.array]) -> float:
    """The mean cross-entropy of the replies' tokens. With faults, that is mlx-lm's objective and not ours."""
    scorer = Trainer(settings, marker=None)
    set_lora_weights(scorer.network, weights, folder)
    return scorer.validate(open_data(folder, ChatFormat(settings.model), settings).valid)["valid_loss"]
