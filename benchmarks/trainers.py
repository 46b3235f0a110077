"""Our trainer and the installed `mlx_lm.lora`, each run in a fresh process on given examples."""

import json
import multiprocessing
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import redirect_stdout
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from types import SimpleNamespace
from typing import Any, TypeVar

import mlx.core as mx
import mlx.nn as nn
import mlx_lm
from mlx_lm import lora
from mlx_lm.tuner.callbacks import TrainingCallback
from mlx_lm.tuner.datasets import ChatDataset

from ..inference import linux
from ..inference.chat_format import ChatFormat
from ..inference.loading import Network
from ..training.examples import Examples
from ..training.schedule import Schedule
from ..training.settings import Hyperparameters
from ..training.trainer import Trainer

Rows = Sequence[dict[str, Any]]
Result = TypeVar("Result")


@dataclass(frozen=True)
class Run:
    examples: int
    seconds: float
    cpu_seconds: float  # On one pinned core, far less than `seconds` means that the core was shared.
    peak_memory: int
    valid_loss: float | None

    @property
    def speed(self) -> float:
        return self.examples / self.seconds


def isolated(trainer: Callable[..., Result], *arguments: object) -> Result:
    """mlx-lm patches classes for the whole process, and peak memory is a process's too."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(trainer, *arguments).result()


def ours(settings: Hyperparameters, rows: Rows, valid: Rows = ()) -> Run:
    """One pass over `rows`, after one step on the first example to compile kernels."""
    chat = ChatFormat(settings.model)
    warm_up, windows = encode(rows[:1], chat, settings), encode(rows, chat, settings)
    trainer, schedule = Trainer(settings, chat.marker[0]), Schedule(settings, len(windows))
    mx.eval(trainer.objective.gradients(warm_up[0]))
    mx.reset_peak_memory()
    start = _clocks()
    for step, window in enumerate(windows):
        trainer.step([window], schedule.learning_rate(step, 0))
    return _finish(len(rows), start, trainer.network, chat, valid)


def stock(settings: Hyperparameters, rows: Rows, batch_size: int, valid: Rows = ()) -> Run:
    """One pass over `rows` with the prompt masked, after one batch to compile kernels."""
    network, tokenizer = load_stock(settings.model)
    steps, starts = len(rows) // batch_size, []

    class StartClock(TrainingCallback):
        def on_train_loss_report(self, report: dict[str, Any]) -> None:
            if report["iteration"] == 1:
                mx.reset_peak_memory()
                starts.append(_clocks())

    with tempfile.TemporaryDirectory() as scratch, redirect_stdout(sys.stderr):
        options = {
            "adapter_path": scratch,
            "batch_size": batch_size,
            "grad_checkpoint": bool(settings.recompute),
            "iters": steps + 1,
            "lr_schedule": {"name": "linear_schedule", "arguments": [settings.learning_rate, 0.0, steps + 1]},
            "lora_parameters": {"rank": settings.lora.rank, "scale": settings.lora.scale, "dropout": 0.0},
            "max_seq_length": settings.max_tokens,
            "num_layers": settings.lora.layers,
            "save_every": steps + 2,
            "steps_per_report": 1,
        }
        examples = ChatDataset(list(rows), tokenizer, mask_prompt=True)
        lora.train_model(
            SimpleNamespace(**lora.CONFIG_DEFAULTS | options), network, examples, [], StartClock()
        )
    return _finish(steps * batch_size, starts[0], network, ChatFormat(settings.model), valid)


def load_stock(model: str) -> tuple[Network, Any]:
    """mlx-lm's model and tokenizer, with every Linux shortcut that ours has."""
    network, tokenizer = mlx_lm.load(model)
    linux.accelerate(network)
    if linux.ACTIVE:
        nn.losses.cross_entropy = _cross_entropy
    return network, tokenizer


def encode(rows: Rows, chat: ChatFormat, settings: Hyperparameters) -> Examples:
    with tempfile.NamedTemporaryFile("w", suffix=".jsonl") as file:
        print("\n".join(map(json.dumps, rows)), file=file, flush=True)
        return Examples(Path(file.name), chat, settings.max_tokens)


def _cross_entropy(logits: mx.array, targets: mx.array) -> mx.array:
    return linux.logsumexp(logits) - mx.take_along_axis(logits, targets[..., None], axis=-1)[..., 0]


def _clocks() -> tuple[float, float]:
    return time.monotonic(), time.process_time()


def _finish(
    examples: int, start: tuple[float, float], network: Network, chat: ChatFormat, valid: Rows
) -> Run:
    (wall, cpu), peak = _clocks(), mx.get_peak_memory()
    loss = fmean(loss for row in valid for loss in _token_losses(network, chat, row)) if valid else None
    return Run(examples, wall - start[0], cpu - start[1], peak, loss)


def _token_losses(network: Network, chat: ChatFormat, row: dict[str, Any]) -> list[float]:
    """Plain cross-entropy of the reply's tokens, which is the stock trainer's objective, not ours."""
    prompt, reply = (
        chat.encode_prompt(row["messages"][:-1]),
        chat.encode_reply(row["messages"][-1]["content"]),
    )
    logits = network(mx.array([prompt + reply[:-1]]))[0, -len(reply) :].astype(mx.float32)
    return [float(loss) for loss in _cross_entropy(logits, mx.array(reply))]
